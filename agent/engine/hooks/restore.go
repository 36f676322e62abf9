package hooks

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

const (
	// The wait before a failed after hook runs again grows between these two.
	firstRetry, longestRetry = 2 * time.Second, time.Minute
	// quickList is how long the Node is left alone for a list, so that a host with no hooks is restored in one write.
	quickList = time.Second
)

// restore is the point after, from the end of the last cause until all its hooks have succeeded.
type restore struct {
	// listed is true once a list has come, and current while no wait or failure has followed it.
	listed, current bool
	// ready is true while the node lacks nothing else to be put back into service.
	ready bool
	// failure is the last one, and retry paces the tries since.
	failure pass.Hook
	retry   pass.Retry
}

// fail warns only of a change, since the tries go on for as long as the fault does.
func (r *restore) fail(p *pass.Pass, hook pass.Hook) {
	if hook.Title() != r.failure.Title() || hook.Result != r.failure.Result {
		r.retry = pass.Retry{}
		p.Warn(pass.NoteHook, problem.Warn(problem.HostHookFailed, hook.String(), "it is tried again until it succeeds or is removed, and bowout lifts no cordon before then"))
	}
	r.failure, r.current = hook, false
	r.retry.Fail(p, firstRetry, longestRetry)
}

// Restore runs the after hooks once no cause is left and the network is back, and says what the Node's marks must wait for.
func (h *Plan) Restore(p *pass.Pass, demand pass.Demand, view pass.View, awaitsNetwork bool) (wait pass.RestoreWait) {
	wait.Network = awaitsNetwork
	// With no record, only the host can tell a process that has just started whether a shutdown is under way.
	causesKnown := view.Record != nil || demand.HostKnown
	if h.options.Timeout == 0 || !causesKnown || len(demand.Active)+len(demand.Passive) > 0 {
		return wait
	}
	if h.drain != nil { // a turn's hook outlasts its drain
		return pass.RestoreWait{Hooks: view.Node.Marks.Cordoned}
	}
	h.afresh = true
	if h.owed.Name == "" {
		// Until the record is gone, a process that took over would run the after hooks again without their results.
		if h.remembered && view.Record == nil {
			h.remembered = false
			p.Do(pass.RememberHooks{})
		}
		return wait
	}
	if h.restore == nil {
		h.restore, h.remembered = &restore{}, true
	}
	h.restore.ready = view.Node.Ready() && view.Node.BootID == h.options.BootID && !awaitsNetwork
	h.runAfter(p, view)
	if !h.listAsked.IsZero() {
		slow := p.DueOrWake(h.listAsked.Add(quickList))
		wait.Listing = !slow && h.restore.failure.Result == ""
	}
	// An operator's uncordon stands, and the hooks are still tried.
	wait.Hooks = h.restore != nil && (h.nextAfter() >= 0 || !h.listAsked.IsZero()) && view.Node.Marks.Cordoned
	return wait
}

func (h *Plan) runAfter(p *pass.Pass, view pass.View) {
	r := h.restore
	h.awaitAnswer(p)
	listOverdue := p.DueOrWake(h.listAsked.Add(h.options.Timeout))
	if !h.listAsked.IsZero() && listOverdue {
		failure := unlisted(pass.PointAfter, h.options.Timeout)
		h.listedForRestore([]pass.Hook{failure})
		r.fail(p, failure)
	}
	switch next := h.nextAfter(); {
	case h.running != nil || !h.listAsked.IsZero():
	case !r.listed:
		h.list(p, pass.ListHooks{Restore: true})
	case !r.ready:
		r.current = false // a host that is still booting may yet be given its hooks
	case !r.current:
		if p.DueOrWake(r.retry.At) {
			h.list(p, pass.ListHooks{Restore: true})
			p.WakeAt(p.Now.Add(h.options.Timeout))
		}
	case next >= 0:
		h.start(p, next, pass.RunHook{Node: view.Name, Cause: h.owed, Limit: h.timeoutOf(next)})
	default:
		h.restore, h.owed = nil, pass.HookCause{}
		p.WakeAt(p.Now.Add(time.Millisecond)) // with no record to remove, no other pass may come
	}
}

func (h *Plan) listedForRestore(hooks []pass.Hook) {
	h.hooks = append(slices.DeleteFunc(h.hooks, func(hook pass.Hook) bool { return hook.Point == pass.PointAfter }), hooks...)
	h.listAsked, h.restore.listed, h.restore.current = time.Time{}, true, true
}

// nextAfter is the index of the first after hook that has not succeeded, or -1.
func (h *Plan) nextAfter() int {
	return slices.IndexFunc(h.hooks, func(hook pass.Hook) bool { return hook.Point == pass.PointAfter && hook.Result != pass.HookRan })
}

// restoreWaitsFor completes "waiting for ...", if it is a hook that the restore waits for.
func (h *Plan) restoreWaitsFor() string {
	next := h.nextAfter()
	if h.restore == nil || !h.restore.ready || next < 0 {
		return ""
	}
	title, failure := h.hooks[next].Title(), h.restore.failure
	if title != failure.Title() {
		return title
	}
	return title + " to succeed (" + failure.Detail + ")"
}
