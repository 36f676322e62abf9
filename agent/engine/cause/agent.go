package cause

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// abandonAfter is how long past its time-out a manual drain is left to undo
// itself before the agent takes its command for dead.
const abandonAfter = 10 * time.Second

// Options are the settings of the agent's sources.
type Options struct {
	BootID string
	// Window is the lead of a notice whose feed states none.
	Window     time.Duration
	Conditions []ConditionRule
	// Slots is how many nodes may be out for a condition at once.
	Slots int
	// DryRun is true if no slot may be taken, and none is waited for.
	DryRun bool
	// Reboots is nil if the agent takes no turns.
	Reboots Reboots
}

// Agent is the causes of the node's agent.
type Agent struct {
	bootID   string
	shutdown shutdown
	all      []source
	// demand is that of the last pass.
	demand pass.Demand
	// handled are the causes that must not drain again until they have ended.
	// Those in unwritten are still to be written to bowout.dev/handled.
	handled, unwritten []model.CauseKey
}

// NewAgent returns an agent's causes, of which there are none yet.
func NewAgent(options Options) *Agent {
	a := &Agent{bootID: options.BootID}
	a.all = a.sources(options)
	if options.Reboots != nil {
		a.all = append(a.all, reboots{Reboots: options.Reboots})
	}
	return a
}

// owner returns the source of a cause, or nil if the cause is another writer's.
func (a *Agent) owner(cause model.Cause) source {
	for _, s := range a.all {
		if s.owns(cause) {
			return s
		}
	}
	return nil
}

func (a *Agent) owns(cause model.Cause) bool { return a.owner(cause) != nil }

func (a *Agent) causes() []model.Cause { return slices.Concat(a.demand.Active, a.demand.Passive) }

// Apply implements Set.
func (a *Agent) Apply(p *pass.Pass, event pass.Event) {
	if inherited, ok := event.(pass.RecordInherited); ok {
		a.inherit(p, inherited.Record)
	}
	for _, s := range a.all {
		s.apply(p, event)
	}
}

// inherit takes over the causes that an earlier agent left on the Node.
func (a *Agent) inherit(p *pass.Pass, record *model.Record) {
	// A cause that the boot has dealt with may still be listed by its source.
	dismiss := func(cause model.Cause) {
		a.unwritten, a.handled = append(a.unwritten, model.KeyOf(cause)), append(a.handled, model.KeyOf(cause))
	}
	for _, cause := range record.Causes {
		cause.Since, cause.Deadline = when.Monotonic(cause.Since, p.Now), when.Monotonic(cause.Deadline, p.Now)
		switch source, traits := a.owner(cause), model.TraitsOf(cause.Kind); {
		case source == nil:
		case record.BootID == a.bootID || traits.SurvivesBoot:
			a.demand.Sealed = when.Later(a.demand.Sealed, cause.Sealed)
			source.resume(cause)
		case traits.DismissedByUncordon:
			if feeds, ok := source.(*notices); ok {
				feeds.resumeAfterBoot(cause, p.Now, dismiss)
			} else {
				dismiss(cause)
			}
		}
	}
}

// Demand implements Set.
func (a *Agent) Demand(p *pass.Pass, view pass.View) pass.Demand {
	a.reconcileHandled(p, view)
	before := a.causes()
	a.demand = pass.Demand{DownSince: a.demand.DownSince, Sealed: a.demand.Sealed}
	for _, s := range a.all {
		s.demand(p, input{view, a.handled}, &a.demand)
	}
	causes := a.causes()
	for _, cause := range without(causes, func(c model.Cause) bool { return model.HasCause(before, c) }) {
		p.Tell(pass.NoteCause, "the node must leave service: %s", cause)
	}
	for _, cause := range without(before, func(c model.Cause) bool { return model.HasCause(causes, c) }) {
		p.Tell(pass.NoteCause, "no longer a reason to drain: %s", cause)
	}
	a.applyTraits()
	a.followGoingDown(causes, p.Now)
	return a.demand
}

// applyTraits sets the deadline, and whether per-node pods are stopped.
func (a *Agent) applyTraits() {
	d := &a.demand
	for _, cause := range without(d.Active, func(c model.Cause) bool { return !c.GoingDown }) {
		traits := model.TraitsOf(cause.Kind)
		// A host that outlived a notice's time gets a whole window for its shutdown.
		outlived := !traits.HoldsHost && !d.Signal.Before(cause.Deadline.Add(-model.ReleaseMargin))
		if traits.HardDeadline && !outlived {
			d.Deadline = when.Soonest(d.Deadline, cause.Deadline)
		}
		d.Daemons = d.Daemons || traits.PerNodePods
	}
}

// followGoingDown keeps DownSince and Sealed for as long as the node is going down, which can span drains.
func (a *Agent) followGoingDown(causes []model.Cause, now time.Time) {
	d := &a.demand
	down := without(causes, func(c model.Cause) bool { return !c.GoingDown })
	switch {
	case len(down) == 0:
		d.DownSince, d.Sealed = time.Time{}, time.Time{}
	case d.DownSince.IsZero():
		d.DownSince = now
		for _, cause := range down {
			d.DownSince = when.Earlier(d.DownSince, cause.Since)
		}
	}
}

// Desired implements Set.
func (a *Agent) Desired(p *pass.Pass, progress pass.Progress, view pass.View) *model.DesiredMarks {
	a.demand.Sealed = sealTime(a.demand.Sealed, progress, p.Now)
	if view.Node == nil || progress.Offline {
		return nil
	}
	desired := &model.DesiredMarks{Handled: a.handled, Uncordon: true, PerNode: progress.PerNode}
	for _, cause := range a.causes() {
		cause.Sealed = time.Time{}
		if cause.GoingDown {
			cause.Sealed = a.demand.Sealed
		}
		desired.Causes, desired.BootID = append(desired.Causes, cause), a.bootID
	}
	// An uncordon ends the causes of other writers, unless the host is going down.
	if !view.CordonLifted() || slices.ContainsFunc(desired.Causes, model.TakesHostDown) {
		others := without(view.Recorded(), func(c model.Cause) bool { return a.owns(c) || abandoned(c, p.Now) })
		for _, cause := range others {
			p.WakeAt(abandonedAt(cause))
		}
		desired.Causes = append(desired.Causes, others...)
	}
	if progress.HasDrain {
		desired.Times = &model.DrainTimes{Deadline: progress.Deadline, Ended: progress.Ended, Outcome: progress.Reported}
	}
	return desired
}

// abandonedAt is when a cause counts as that of a command which died before it could undo its drain, or zero.
func abandonedAt(cause model.Cause) time.Time {
	underWay := model.TraitsOf(cause.Kind).Writer == model.ByCommand && !cause.Done
	if !underWay || cause.Deadline.IsZero() {
		return time.Time{}
	}
	return cause.Deadline.Add(abandonAfter)
}

func abandoned(cause model.Cause, now time.Time) bool { return reached(abandonedAt(cause), now) }

// reached reports whether a time is set and has come.
func reached(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }

// Finish implements Set.
func (a *Agent) Finish(p *pass.Pass, results pass.Results, view pass.View) time.Time {
	for _, s := range a.all {
		s.finish(p, results, view)
	}
	return a.shutdown.released
}

// ReleaseWithoutDrain implements Set.
func (a *Agent) ReleaseWithoutDrain(p *pass.Pass, view pass.View) {
	a.shutdown.releaseWithoutDrain(p, view.Name)
}

// Describe implements Set.
func (a *Agent) Describe(status *pass.Status, view pass.View) {
	status.Causes = slices.Concat(a.causes(), without(view.Recorded(), a.owns))
	for _, s := range a.all {
		s.describe(status)
	}
}
