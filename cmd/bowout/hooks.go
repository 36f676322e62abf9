package main

import (
	"cmp"
	"context"

	"bowout/agent/config"
	"bowout/agent/engine/pass"
	"bowout/agent/host/hook"
	"bowout/agent/host/state"
	"bowout/agent/kube"
	"bowout/systemd"
)

func newHooks(cfg config.Config, hostname string, note func(pass.Note)) *hook.Runner {
	return hook.New(hook.Options{
		System: systemd.System{UnitDir: state.Overflow(cfg.RunDir)},
		Dir:    hook.Dir{Root: cfg.HostRoot, Path: cfg.HooksDir}, RunDir: cfg.RunDir, StateDir: cfg.StateDir,
		NodeName: cmp.Or(cfg.NodeName, hostname), Timeout: cfg.HookTimeout, Note: note,
	})
}

func checkHooks(hooks *hook.Runner, cluster *kube.Client) func(context.Context, pass.RunCheckHooks) pass.CheckHooksRan {
	return func(ctx context.Context, check pass.RunCheckHooks) pass.CheckHooksRan {
		identity, _ := cluster.Identity(ctx) // an agent that seeks a turn has read its Node, so this is known
		return hooks.Check(ctx, identity.Node, check)
	}
}
