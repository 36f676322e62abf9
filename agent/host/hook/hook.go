// Package hook finds the host's hooks, has systemd run one outside the agent's sandbox,
// and keeps the results for a process that takes over. It does not decide when a
// drain's hooks run, or what their failure means.
package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/problem"
	"bowout/systemd"
)

// System is the part of [systemd.System] that runs hooks.
type System interface {
	StartScript(ctx context.Context, script systemd.Script) error
	ScriptRuns(ctx context.Context, name string) (bool, error)
	StopScripts(ctx context.Context, name string) error
}

// Options say where hooks are, and how they are run.
type Options struct {
	System System
	Dir    Dir
	// RunDir must have the same path on the host.
	RunDir, StateDir string
	// NodeName stands in for the Node's name until the API server has confirmed one.
	NodeName string
	// Timeout is the limit for each check hook that has none of its own. Any other is given its own.
	Timeout time.Duration
	// Note is told of output, and of files that are no hooks. It must not block.
	Note func(pass.Note)
}

// Runner runs hooks. It is safe for concurrent use.
type Runner struct {
	Options
	// A reboot's checks may overlap a drain, so each has a lane of its own.
	checks, drain lane
	// owed guards the file in the state directory, so that a dead disk stalls no hook.
	owed sync.Mutex
}

// lane runs one hook at a time.
type lane struct {
	// name is that of its units, and of its part of the run directory.
	name string
	mu   sync.Mutex
	// told is the result last logged for each file, by its title. Hooks that repeat log only a change.
	told map[string]string
}

// changed reports whether a file's result is not the one last logged, and makes it that.
func (l *lane) changed(hook pass.Hook, result string) bool {
	if l.told == nil {
		l.told = map[string]string{}
	}
	last := l.told[hook.Title()]
	l.told[hook.Title()] = result
	return last != result
}

// New returns a Runner, which touches no file yet.
func New(options Options) *Runner {
	return &Runner{Options: options, checks: lane{name: "check"}, drain: lane{name: "drain"}}
}

// Check runs the check hooks, up to the first that does not succeed.
func (r *Runner) Check(ctx context.Context, node string, check pass.RunCheckHooks) pass.CheckHooksRan {
	r.checks.mu.Lock()
	defer r.checks.mu.Unlock()
	for _, hook := range r.hooks(&r.checks, pass.PointCheck) {
		_ = state.Remove(r.dirOf(&r.checks, hook)) // an answer that an earlier process waited for is out of date
		run := pass.RunHook{Point: hook.Point, Name: hook.Name, Node: node, Cause: pass.HookCauseOf(check.Cause), Limit: cmp.Or(hook.Timeout, r.Timeout)}
		if hook = r.run(ctx, &r.checks, run, func() bool { return true }); hook.Result != pass.HookRan {
			return pass.CheckHooksRan{Refusal: hook.String()}
		}
	}
	return pass.CheckHooksRan{}
}

// List names the hooks of a drain or of a restore, with the results that they have had.
func (r *Runner) List(ctx context.Context, list pass.ListHooks) pass.HooksListed {
	r.drain.mu.Lock()
	defer r.drain.mu.Unlock()
	listed := pass.HooksListed{Restore: list.Restore}
	if ctx.Err() != nil {
		return listed
	}
	points := []pass.HookPoint{pass.PointAfter}
	if !list.Restore {
		points = []pass.HookPoint{pass.PointBefore, pass.PointDrained}
		// Once an after hook has begun to undo what the others did, they must run again.
		if _, err := os.Stat(r.dirOf(&r.drain, pass.Hook{Point: pass.PointAfter})); list.Afresh || err == nil {
			r.forgetResults()
		}
	}
	for _, point := range points {
		for _, hook := range r.hooks(&r.drain, point) {
			listed.Hooks = append(listed.Hooks, attemptIn(r.dirOf(&r.drain, hook)).outcome(hook))
		}
	}
	return listed
}

// Run returns when a hook has ended, or ctx has. The hook is then killed, unless the
// agent is exiting: it runs on to its limit, and the next agent takes its result.
func (r *Runner) Run(ctx context.Context, run pass.RunHook, exiting func() bool) pass.HookEnded {
	r.drain.mu.Lock()
	defer r.drain.mu.Unlock()
	return pass.HookEnded{Hook: r.run(ctx, &r.drain, run, func() bool { return !exiting() })}
}

// owedHooks is <state-dir>/hooks.json.
type owedHooks struct {
	Cause pass.HookCause `json:"cause"`
}

func (r *Runner) owedPath() string { return filepath.Join(r.StateDir, "hooks.json") }

// Recall returns what was last remembered.
func (r *Runner) Recall() pass.HooksRecalled {
	owed, _ := state.ReadJSON[owedHooks](r.owedPath()) // With no file, nothing is owed.
	return pass.HooksRecalled{Owed: owed.Cause}
}

// Remember does nothing once ctx has ended, so a call that was replaced cannot undo a later one.
func (r *Runner) Remember(ctx context.Context, remember pass.RememberHooks) {
	if remember.Owed.Name == "" {
		r.drain.mu.Lock()
		if ctx.Err() == nil {
			r.forgetResults()
		}
		r.drain.mu.Unlock()
	}
	r.owed.Lock()
	defer r.owed.Unlock()
	var err error
	switch {
	case ctx.Err() != nil:
	case remember.Owed.Name == "":
		err = state.Remove(r.owedPath())
	case r.anyAfterHook():
		err = state.WriteJSON(r.owedPath(), owedHooks{remember.Owed})
	}
	if err != nil {
		r.warn(problem.DeadlineUnsaved, "cannot keep track of whether the after hooks are to run after a boot: %v", err)
	}
}

func (r *Runner) anyAfterHook() bool { return len(r.Dir.Files(pass.PointAfter)) > 0 }

func (r *Runner) forgetResults() {
	r.drain.told = nil
	if err := state.Remove(r.dirOf(&r.drain, pass.Hook{})); err != nil {
		r.warn(problem.DeadlineUnsaved, "cannot remove the results of earlier hooks, which may keep them from running again: %v", err)
	}
}

// dirOf is where a hook's attempt is kept. With no name, or no point, it is the directory of all such.
func (r *Runner) dirOf(l *lane, hook pass.Hook) string {
	return filepath.Join(r.RunDir, "hooks", l.name, string(hook.Point), hook.Name)
}

// hooks lists a point's hooks, and logs what else its directory has.
func (r *Runner) hooks(l *lane, point pass.HookPoint) (hooks []pass.Hook) {
	for _, file := range r.Dir.Files(point) {
		switch hook := (pass.Hook{Point: point, Name: file.Name, Timeout: file.Timeout}); {
		case file.Ignored == "":
			hooks = append(hooks, hook)
		case l.changed(hook, file.Ignored):
			r.tell("%s is not run: %s", r.Dir.pathOf(point, file.Name), file.Ignored)
		}
	}
	return hooks
}

func (r *Runner) tell(format string, args ...any) {
	r.Note(pass.Note{At: time.Now(), Kind: pass.NoteHook, Text: fmt.Sprintf(format, args...)})
}

func (r *Runner) warn(code problem.Code, format string, args ...any) {
	r.Note(pass.Note{At: time.Now(), Kind: pass.NoteHook, Warning: true, Code: code, Text: fmt.Sprintf(format, args...)})
}
