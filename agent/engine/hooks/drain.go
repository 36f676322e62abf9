package hooks

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

const (
	// listTimeout is the longest that a hard deadline waits for the list of hooks.
	listTimeout = 2 * time.Second
	// leftForEachLater is what a hook that hangs leaves to each later one of its point, out of at most half of the time.
	leftForEachLater = 2 * time.Second
)

// drain is the points before and drained. It lasts until the last cause has ended, so a
// shutdown that joins a reboot's turn, or a condition's drain, runs no hook a second time.
type drain struct {
	// finishedEarlier is true if an earlier process, perhaps of an earlier boot, saw the drain to its end.
	finishedEarlier bool
	drainedSince    time.Time
	// undone is true once a failure has been told to the sources.
	undone bool
	// turn has a name once the drain has been a turn's. updating is true once that turn has reached its drained hooks.
	turn     pass.HookCause
	updating bool
	// updateDue is true while they wait only for the Node to say so.
	updateDue bool
}

// Holds begins a drain's hooks if that is demanded, and says what the drain must wait for.
func (h *Plan) Holds(p *pass.Pass, demand pass.Demand) (holds pass.HookHolds) {
	if h.options.Timeout == 0 || len(demand.Active) == 0 {
		return holds
	}
	if h.drain == nil {
		h.beginDrain(p, demand)
	}
	if cause := causeOf(demand); cause.Name == string(model.Reboot) {
		h.drain.turn = cause
	}
	holds.Listing = h.awaitList(p, demand)
	h.awaitAnswer(p)
	holds.DrainedSince = h.drain.drainedSince
	if h.undoing(demand) != "" {
		holds.Before = "the drain to be undone"
		return holds
	}
	if next := h.next(pass.PointBefore); next >= 0 {
		holds.Before = h.hooks[next].Title()
	}
	if next := h.next(pass.PointDrained); next >= 0 {
		holds.Drained = h.hooks[next].Title()
	}
	return holds
}

func (h *Plan) beginDrain(p *pass.Pass, demand pass.Demand) {
	h.restore = nil
	h.stop(p, pass.HookFailed, "killed, since another drain began")
	if h.afresh || h.owed.Name == "" {
		h.owed = causeOf(demand)
	}
	h.drain, h.hooks = &drain{}, nil
	h.list(p, pass.ListHooks{Afresh: h.afresh})
	p.Do(pass.RememberHooks{Owed: h.owed})
}

// awaitList reports whether the list of hooks is still to come.
func (h *Plan) awaitList(p *pass.Pass, demand pass.Demand) bool {
	if h.listAsked.IsZero() {
		return false
	}
	timeout := h.options.Timeout
	if !demand.Deadline.IsZero() {
		timeout = max(0, min(listTimeout, demand.Deadline.Sub(h.listAsked)/6))
	}
	if !p.DueOrWake(h.listAsked.Add(timeout)) {
		return true
	}
	h.listAsked, h.hooks = time.Time{}, []pass.Hook{unlisted(pass.PointBefore, timeout)}
	p.Warn(pass.NoteHook, problem.Warn(problem.HostHookFailed, h.hooks[0].String(), ""))
	return false
}

func (h *Plan) listedForDrain(p *pass.Pass, hooks []pass.Hook) {
	h.listAsked, h.hooks = time.Time{}, slices.Clone(hooks)
	if h.drain.finishedEarlier {
		h.hooks = slices.DeleteFunc(h.hooks, func(hook pass.Hook) bool { return hook.Result == "" })
	}
	for _, hook := range h.hooks {
		if hook.Point == pass.PointDrained && !hook.Started.IsZero() && h.drain.turn.Name != "" && !h.drain.finishedEarlier {
			h.drain.updating = true
		}
		if hook.Result != "" {
			p.Tell(pass.NoteHook, "%s is not run again: it ended before the agent's restart (%s)", hook.Title(), hook.Result)
		}
	}
}

// causeOf picks the most serious of the causes that have pods stopped. A hook must be able
// to tell that it runs in a turn, so only a host that is going down counts before that.
func causeOf(demand pass.Demand) pass.HookCause {
	if demand.PowerCut {
		return pass.HookCause{Name: pass.CausePoweroff}
	}
	if i := slices.IndexFunc(demand.Active, model.EndsInReboot); i >= 0 && !goesDown(demand) {
		return pass.HookCauseOf(demand.Active[i])
	}
	kinds := model.CauseKinds()
	return pass.HookCauseOf(slices.MinFunc(demand.Active, func(a, b model.Cause) int {
		return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind)
	}))
}

func goesDown(demand pass.Demand) bool {
	return slices.ContainsFunc(demand.Active, func(cause model.Cause) bool { return model.TraitsOf(cause.Kind).GoingDown })
}

// undoing names the failure for which the drain must be undone, if there is one. A host
// that will go down whatever bowout does is drained regardless, even if nobody knows when.
func (h *Plan) undoing(demand pass.Demand) string {
	i := slices.IndexFunc(h.hooks, pass.Hook.Failed)
	if i < 0 || h.drain.finishedEarlier || goesDown(demand) {
		return ""
	}
	return h.hooks[i].String()
}

// next is the index of a point's first hook that has not ended, or -1.
func (h *Plan) next(point pass.HookPoint) int {
	return slices.IndexFunc(h.hooks, func(hook pass.Hook) bool { return hook.Point == point && hook.Result == "" })
}

// Run starts or kills a drain's hook as is due.
func (h *Plan) Run(p *pass.Pass, demand pass.Demand, progress pass.Progress, view pass.View) pass.HookResults {
	d := h.drain
	if d == nil {
		return pass.HookResults{}
	}
	d.updateDue = false
	h.rejoin(p, view)
	if progress.HasDrain {
		failure := h.runDue(p, demand, progress, view)
		results := h.turnResults()
		results.HookFailed = failure
		return results
	}
	h.finishUpdate(p, demand, view)
	results := h.turnResults()
	if results.HookBusy == "" && (d.undone || results.UpdateFailed != "" || len(demand.Passive) == 0) {
		h.stop(p, pass.HookFailed, "killed, since the drain was called off")
		h.drain, h.listAsked, h.afresh = nil, time.Time{}, true
	}
	return results
}

// runDue returns the failure for which the drain must be undone, if any.
func (h *Plan) runDue(p *pass.Pass, demand pass.Demand, progress pass.Progress, view pass.View) (failure string) {
	d := h.drain
	if !h.listAsked.IsZero() {
		d.finishedEarlier = progress.Outcome == pass.OutcomeDrained
		return ""
	}
	if failure = h.undoing(demand); failure != "" {
		if !d.undone && !d.updating {
			p.Warn(pass.NoteCause, problem.Warn(problem.HostHookFailed, "the drain is undone, and will be tried again later, because of "+failure, ""))
			p.WakeAt(p.Now.Add(time.Millisecond)) // the sources withdraw their causes in the next pass
		}
		d.undone = true
		return failure
	}
	d.undone = false

	over := progress.Outcome != "" || !demand.Released.IsZero()
	run := pass.RunHook{Node: view.Name, Cause: causeOf(demand), Deadline: progress.Deadline}
	due := progress.Hooks
	if h.runPoint(p, pass.PointBefore, run, schedule{due.Before, over, due.BeforeBy}) {
		if due.Drained && run.Cause == d.turn && !d.updating {
			d.updateDue = demand.UpdateUnrecorded && h.next(pass.PointDrained) >= 0
			d.updating, due.Drained = !d.updateDue, !d.updateDue
		}
		if due.Drained && d.drainedSince.IsZero() {
			d.drainedSince = p.Now
		}
		h.runPoint(p, pass.PointDrained, run, schedule{due.Drained, over, due.DrainedBy})
	}
	return ""
}

// schedule is whether a point's hooks may run.
type schedule struct {
	// due is true once the drain has reached the point, and over once it has ended.
	due, over bool
	// by is when the drain goes on regardless, or zero.
	by time.Time
}

// runPoint takes a point one step on, and reports whether all its hooks have ended.
func (h *Plan) runPoint(p *pass.Pass, point pass.HookPoint, run pass.RunHook, at schedule) (ended bool) {
	next := h.next(point)
	if next < 0 {
		return true
	}
	outOfTime := p.DueOrWake(at.by)
	switch {
	case at.over, outOfTime && !at.by.IsZero():
		h.stop(p, pass.HookTimedOut, "killed, since the drain had no more time for it")
		for next = h.next(point); next >= 0; next = h.next(point) {
			h.end(p, next, pass.Hook{Result: pass.HookSkipped, Detail: "not run: the drain had no time left for it"})
		}
		return true
	case h.running == nil && at.due:
		run.Limit = h.limit(next, at.by, p.Now)
		h.start(p, next, run)
	}
	return false
}

// limit is how long a hook that starts now may take.
func (h *Plan) limit(index int, by, now time.Time) time.Duration {
	end := now.Add(h.timeoutOf(index))
	if !by.IsZero() {
		var later time.Duration
		for _, hook := range h.hooks[index+1:] {
			if hook.Point == h.hooks[index].Point {
				later += leftForEachLater
			}
		}
		end = when.Earlier(end, by.Add(-min(later, by.Sub(now)/2)))
	}
	return end.Sub(now)
}
