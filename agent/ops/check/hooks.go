package check

import (
	"path/filepath"
	"slices"
	"strings"

	"bowout/agent/config"
	"bowout/agent/engine/pass"
	"bowout/agent/host/hook"
	"bowout/agent/problem"
)

// Hooks is what the hooks' directory has.
type Hooks struct {
	Dir   string
	Files []hook.File
	// Strays are in the directory itself, where no hook is looked for.
	Strays []string
	// AgentApart is true if the agent runs in a pod and this command does not, so that each sees other files.
	AgentApart bool
}

func readHooks(cfg config.Config, h Host) Hooks {
	if cfg.HooksDir == "" {
		return Hooks{}
	}
	dir := hook.Dir{Root: cfg.HostRoot, Path: cfg.HooksDir}
	hooks := Hooks{Dir: dir.Path, Strays: dir.Strays(), AgentApart: agentApart(h)}
	for _, point := range hook.Points() {
		hooks.Files = append(hooks.Files, dir.Files(point)...)
	}
	return hooks
}

// hooks never fails a check: a shutdown drains whatever its hooks do.
func (j *judge) hooks(h Hooks) {
	const name = "hooks"
	for _, point := range hook.Points() {
		var names []string
		for _, file := range h.Files {
			if file.Point == point && file.Ignored == "" && file.Refusal.Code == "" {
				names = append(names, file.Name)
			}
		}
		if len(names) > 0 {
			j.findings = append(j.findings, Finding{Check: name, Level: OK, Text: string(point) + ": " + strings.Join(names, ", "), Listing: true})
		}
	}
	for _, file := range h.Files {
		switch path := filepath.Join(h.Dir, string(file.Point), file.Name); {
		case file.Refusal.Code != "":
			j.add(name, Warning, file.Refusal.Code, path+" is refused, so "+costOfRefusal(file.Point)+": "+file.Refusal.Text, file.Refusal.Fix)
		case file.Ignored != "":
			j.add(name, Note, problem.HostHookIgnored, path+" is not run: "+file.Ignored, "if it is meant to be a hook, make it an executable file with a plain name")
		}
	}
	for _, stray := range h.Strays {
		j.add(name, Warning, problem.HostHookIgnored, "nothing is run from "+filepath.Join(h.Dir, stray), "put hooks in the directory check, before, drained or after")
	}
	if h.AgentApart && slices.ContainsFunc(h.Files, func(file hook.File) bool { return file.Ignored == "" }) {
		j.add(name, Note, problem.NotAUnit, "this command sees these hooks, but the agent's pod does only if the chart's hooks is true", "run bowout check in that pod")
	}
}

func costOfRefusal(point pass.HookPoint) string {
	switch point {
	case pass.PointCheck:
		return "no reboot's turn can begin"
	case pass.PointAfter:
		return "the node would stay cordoned after a drain"
	default:
		return "a drain with no deadline would be undone"
	}
}
