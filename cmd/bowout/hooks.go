package main

import (
	"cmp"

	"bowout/agent/config"
	"bowout/agent/engine/pass"
	"bowout/agent/host/hook"
	"bowout/agent/host/state"
	"bowout/systemd"
)

func newHooks(cfg config.Config, hostname string, note func(pass.Note)) *hook.Runner {
	return hook.New(hook.Options{
		System: systemd.System{UnitDir: state.Overflow(cfg.RunDir)},
		Dir:    hook.Dir{Root: cfg.HostRoot, Path: cfg.HooksDir}, RunDir: cfg.RunDir, StateDir: cfg.StateDir,
		NodeName: cmp.Or(cfg.NodeName, hostname), Timeout: cfg.HookTimeout, Note: note,
	})
}
