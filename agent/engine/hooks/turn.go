package hooks

import (
	"slices"

	"bowout/agent/engine/pass"
)

// A turn's drained hooks may be installing an update, and only a hard deadline cuts that short.

// rejoin waits for a turn's hook that an earlier process started, whatever has become of the drain since.
func (h *Plan) rejoin(p *pass.Pass, view pass.View) {
	i := slices.IndexFunc(h.hooks, func(hook pass.Hook) bool { return hook.Result == "" && !hook.Started.IsZero() })
	if i >= 0 && h.running == nil && h.drain.turn.Name != "" {
		h.start(p, i, pass.RunHook{Node: view.Name, Cause: h.drain.turn, Limit: h.timeoutOf(i)})
	}
}

// finishUpdate follows the hooks of a turn whose drain has been called off. Once one drained hook has begun, the rest run too.
func (h *Plan) finishUpdate(p *pass.Pass, demand pass.Demand, view pass.View) {
	d := h.drain
	if d.turn.Name == "" {
		return
	}
	h.awaitList(p, demand)
	h.awaitAnswer(p)
	if d.updating && h.failedUpdate() == "" {
		h.runPoint(p, pass.PointDrained, pass.RunHook{Node: view.Name, Cause: d.turn}, schedule{due: true})
	}
}

func (h *Plan) failedUpdate() string {
	i := slices.IndexFunc(h.hooks, func(hook pass.Hook) bool { return hook.Point == pass.PointDrained && hook.Failed() })
	if i < 0 || !h.drain.updating {
		return ""
	}
	return h.hooks[i].String()
}

func (h *Plan) turnResults() pass.HookResults {
	results := pass.HookResults{UpdateFailed: h.failedUpdate()}
	next := h.next(pass.PointDrained)
	if d := h.drain; d.turn.Name != "" && h.listAsked.IsZero() {
		results.Preparing, results.Updated = h.next(pass.PointBefore) >= 0, next < 0
		if next >= 0 && (d.updating || d.updateDue) {
			results.Updating = h.hooks[next].Title()
		}
	}
	switch {
	case h.drain.turn.Name == "":
	case !h.listAsked.IsZero():
		results.HookBusy = "a list of the hooks"
	case h.running != nil:
		hook := h.hooks[h.running.index]
		results.HookBusy, results.HookEnds = hook.Title(), hook.Started.Add(h.running.limit+answerTimeout)
	case h.drain.updating && results.UpdateFailed == "" && next >= 0:
		results.HookBusy = h.hooks[next].Title()
	}
	return results
}
