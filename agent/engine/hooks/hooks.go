// Package hooks owns the host's hooks from when the node leaves service until it is
// back: which runs next, for how long, and what its failure means. It tells the drain what
// to wait for and holds the restore. It reads no file, and undoes no drain itself.
package hooks

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// answerTimeout is how long past its limit a hook's result is waited for.
const answerTimeout = 5 * time.Second

// Options are the settings of a Plan.
type Options struct {
	// Timeout is the limit for each hook that has none of its own. With zero, the Plan does nothing.
	Timeout time.Duration
	BootID  string
}

// Plan is the state of the hooks. A pass calls Holds, Run and Restore, in that order.
type Plan struct {
	options Options
	// At most one of drain and restore is set.
	drain   *drain
	restore *restore
	// owed is the cause for which the after hooks are still to succeed. It has no name if there is none.
	owed pass.HookCause
	// remembered is true while the host may keep that, or results, for a restore that is over.
	remembered bool
	// afresh is true once the results that the host has kept are known to be of a drain that is over.
	afresh bool

	// hooks are those listed since the node last left service, in the order in which they run.
	hooks []pass.Hook
	// listAsked is zero unless a list is awaited.
	listAsked time.Time
	// running is nil unless a hook's result is awaited.
	running *running
}

type running struct {
	// index is the hook's in Plan.hooks.
	index int
	limit time.Duration
}

// New returns a Plan that knows of no hook.
func New(options Options) *Plan { return &Plan{options: options} }

// Apply takes in an event.
func (h *Plan) Apply(p *pass.Pass, event pass.Event) {
	if h.options.Timeout == 0 {
		return
	}
	switch e := event.(type) {
	case pass.HooksRecalled:
		h.owed = cmp.Or(e.Owed, h.owed)
	case pass.RecordInherited:
		h.owed = cmp.Or(h.owed, recordedCause(e.Record))
	case pass.HooksListed:
		switch {
		case h.listAsked.IsZero():
		case e.Restore && h.restore != nil:
			h.listedForRestore(e.Hooks)
		case !e.Restore && h.drain != nil:
			h.listedForDrain(p, e.Hooks)
		}
	case pass.HookEnded:
		if h.running != nil && h.hooks[h.running.index].Title() == e.Hook.Title() {
			h.end(p, h.running.index, e.Hook)
		}
	}
}

// recordedCause is the cause in a record for which an agent drained, if there is one.
func recordedCause(record *model.Record) pass.HookCause {
	var found pass.HookCause
	for _, cause := range append([]model.Cause{{Kind: record.After}}, record.Causes...) {
		switch named := pass.HookCauseOf(cause); {
		case model.EndsInReboot(cause):
			return named
		case model.TraitsOf(cause.Kind).Writer == model.ByAgent:
			found = named
		}
	}
	return found
}

func (h *Plan) list(p *pass.Pass, list pass.ListHooks) {
	h.listAsked = p.Now
	p.Do(list)
}

// unlisted stands for the hooks of a point whose list has not come.
func unlisted(point pass.HookPoint, timeout time.Duration) pass.Hook {
	return pass.Hook{Point: point, Result: pass.HookSkipped, Detail: "not run: their directory could not be read in " + text.Brief(timeout).String()}
}

func (h *Plan) timeoutOf(index int) time.Duration {
	return cmp.Or(h.hooks[index].Timeout, h.options.Timeout)
}

func (h *Plan) start(p *pass.Pass, index int, run pass.RunHook) {
	hook := &h.hooks[index]
	*hook = pass.Hook{Point: hook.Point, Name: hook.Name, Started: p.Now, Timeout: hook.Timeout}
	run.Point, run.Name = hook.Point, hook.Name
	h.running = &running{index, run.Limit}
	p.Do(run)
	h.awaitAnswer(p)
}

// awaitAnswer gives up on a hook whose result is long overdue, as on a host whose disk hangs.
func (h *Plan) awaitAnswer(p *pass.Pass) {
	r := h.running
	if r == nil {
		return
	}
	if p.DueOrWake(h.hooks[r.index].Started.Add(r.limit + answerTimeout)) {
		h.stop(p, pass.HookTimedOut, "no result came within its limit of "+text.Brief(r.limit).String())
	}
}

// stop kills the hook that runs, if one does.
func (h *Plan) stop(p *pass.Pass, result pass.HookResult, detail string) {
	if h.running != nil {
		p.Do(pass.StopHook{})
		h.end(p, h.running.index, pass.Hook{Result: result, Detail: detail})
	}
}

// end records a hook's result, and tells of it.
func (h *Plan) end(p *pass.Pass, index int, ended pass.Hook) {
	hook := &h.hooks[index]
	hook.Result, hook.Detail, hook.Ended = ended.Result, ended.Detail, p.Now
	if ended.Result == pass.HookSkipped || ended.Result == pass.HookRefused {
		hook.Started = time.Time{}
	} else {
		hook.Started = cmp.Or(ended.Started, hook.Started) // an earlier process may have started it
	}
	h.running = nil
	switch {
	case !hook.Failed():
		p.Tell(pass.NoteHook, "%s succeeded in %s", hook.Title(), text.Brief(hook.Ended.Sub(hook.Started)))
	case h.restore != nil:
		h.restore.fail(p, *hook)
	default:
		p.Warn(pass.NoteHook, problem.Warn(problem.HostHookFailed, hook.String(), ""))
	}
}

// Describe adds the hooks to a status whose phase is settled.
func (h *Plan) Describe(status *pass.Status) {
	status.Hooks = slices.DeleteFunc(slices.Clone(h.hooks), func(hook pass.Hook) bool { return hook.Result == "" && hook.Started.IsZero() })
	if waiting := h.restoreWaitsFor(); waiting != "" && (status.Phase == pass.PhaseRestoring || status.Phase == pass.PhaseCordoned) {
		status.Waiting = waiting
	}
}
