package cause

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

type commandState int

const (
	// commandStarting waits for the Node and its pods.
	commandStarting commandState = iota
	// commandUnrecorded has a cause that has not yet been seen on the Node.
	commandUnrecorded
	commandRecorded
	// commandUndoing has been withdrawn, or has lost its cause to someone else.
	commandUndoing
	// commandWithdrawn was withdrawn before it had a cause.
	commandWithdrawn
)

// Command is the one cause of `bowout drain`. It leaves every other cause alone.
type Command struct {
	drain ManualDrain
	state commandState
	cause model.Cause
	// demand is that of the last pass.
	demand pass.Demand
	// wentDown is true once the record has told of a shutdown or a notice. Only
	// the agent can then tell when the node may be uncordoned.
	wentDown bool
}

// NewCommand returns the cause of a manual drain that has not begun.
func NewCommand(drain ManualDrain) *Command { return &Command{drain: drain} }

// Apply implements Set.
func (c *Command) Apply(_ *pass.Pass, event pass.Event) {
	if _, ok := event.(pass.Withdrawn); !ok {
		return
	}
	switch c.state {
	case commandStarting, commandWithdrawn:
		c.state = commandWithdrawn
	default:
		c.state = commandUndoing
	}
}

func (c *Command) active() bool { return c.state == commandUnrecorded || c.state == commandRecorded }

// Demand implements Set.
func (c *Command) Demand(p *pass.Pass, view pass.View) pass.Demand {
	c.advance(p, view)
	c.demand = pass.Demand{Sealed: c.demand.Sealed, Unrecorded: c.state != commandRecorded}
	if !c.active() {
		return c.demand
	}
	situation := c.drain.Situation(view.Node)
	c.demand.Active = []model.Cause{c.cause}
	c.demand.Daemons, c.demand.Force, c.demand.Blind = situation.Daemons, situation.Force, situation.Blind
	if c.cause.GoingDown {
		c.demand.DownSince = c.cause.Since
	}
	return c.demand
}

func (c *Command) advance(p *pass.Pass, view pass.View) {
	if c.state == commandStarting && view.Node != nil && view.Listed {
		c.state, c.cause = commandUnrecorded, c.newCause(p.Now, view.Recorded())
	}
	if c.state == commandStarting {
		return
	}
	c.wentDown = c.wentDown || model.Involves(view.Record, func(t model.Traits) bool { return t.GoingDown })
	recorded := model.HasCause(view.Recorded(), c.cause)
	if c.state == commandUnrecorded && recorded {
		c.state = commandRecorded
	}
	undone := c.state == commandRecorded && (!recorded || view.CordonLifted())
	if undone || c.active() && view.Node == nil {
		c.state = commandUndoing
	}
}

func (c *Command) newCause(now time.Time, recorded []model.Cause) model.Cause {
	// The ID keeps two commands, and an earlier drain that stands, out of each other's way.
	cause := model.Cause{Kind: model.Manual, ID: strconv.FormatInt(now.UnixMicro(), 36), Detail: "bowout drain",
		Since: now, Deadline: c.drain.Deadline, GoingDown: c.drain.Remove, Reason: c.drain.Reason, By: c.drain.By}
	// This drain may supersede an earlier one, whose reason still stands.
	for _, earlier := range recorded {
		cause.Reason = cmp.Or(cause.Reason, earlier.Reason)
	}
	if c.drain.Remove {
		cause.Detail += " --remove"
	}
	if c.drain.Partial {
		cause.Detail += " --pod-selector"
	}
	return cause
}

// Desired implements Set.
func (c *Command) Desired(p *pass.Pass, progress pass.Progress, view pass.View) *model.DesiredMarks {
	c.demand.Sealed = sealTime(c.demand.Sealed, progress, p.Now)
	if view.Node == nil || !c.active() && c.state != commandUndoing {
		return nil
	}
	done := !c.drain.Remove && progress.Outcome == pass.OutcomeDrained
	desired := &model.DesiredMarks{
		Causes: c.others(view, done), Handled: model.Handled(view.Node), PerNode: progress.PerNode,
		Uncordon: !c.wentDown, AsCommand: true, LeaveTaint: c.demand.Sealed.IsZero(),
	}
	if !c.active() {
		return desired
	}
	own := c.cause
	own.Sealed, own.Done, own.Unconfirmed = c.demand.Sealed, done, done && progress.Reported != pass.OutcomeDrained
	desired.Causes, desired.Reseal = append(desired.Causes, own), !own.Sealed.IsZero()
	// A command gives the times only if no other drain is under way to dispute them.
	if !slices.ContainsFunc(desired.Causes, func(cause model.Cause) bool { return !cause.Done }) {
		desired.Times = &model.DrainTimes{Ended: progress.Ended}
	}
	return desired
}

// others returns the causes of other writers that stay in the record.
func (c *Command) others(view pass.View, done bool) []model.Cause {
	uncordoned := view.CordonLifted() && !slices.ContainsFunc(view.Recorded(), model.TakesHostDown)
	return without(view.Recorded(), func(cause model.Cause) bool {
		writer := model.TraitsOf(cause.Kind).Writer
		// The agent must see the uncordon to dismiss its own causes, which it cannot once this command has cordoned.
		endedByUncordon := uncordoned && (writer != model.ByAgent || c.active())
		superseded := done && writer == model.ByCommand && cause.Done && (cause.Sealed.IsZero() || c.drain.Daemons)
		return endedByUncordon || superseded || model.KeyOf(cause) == model.KeyOf(c.cause)
	})
}

// Finish implements Set. Whoever runs the command finishes it.
func (c *Command) Finish(*pass.Pass, pass.Results, pass.View) time.Time { return time.Time{} }

// ReleaseWithoutDrain implements Set. A command holds no host.
func (c *Command) ReleaseWithoutDrain(*pass.Pass, pass.View) {}

// Describe implements Set.
func (c *Command) Describe(status *pass.Status, _ pass.View) {
	status.Causes = slices.Clone(c.demand.Active)
}
