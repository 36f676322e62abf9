// Package cause owns the reasons to drain: which there are, what they demand and
// by when, and what is owed to each once the node is empty. The agent has one
// source for each sort of reason, and a command has one cause of its own. Nothing
// here stops a pod or writes to the Node.
package cause

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// Set is the causes of one process: an *Agent or a *Command. A pass calls Demand,
// Desired and Finish, in that order.
type Set interface {
	// Apply takes in an event.
	Apply(p *pass.Pass, event pass.Event)
	// Demand settles which causes there are.
	Demand(p *pass.Pass, view pass.View) pass.Demand
	// Desired is what the causes need of the Node, or nil if it must be left alone.
	Desired(p *pass.Pass, progress pass.Progress, view pass.View) *model.DesiredMarks
	// Finish does what is owed once pods and marks are dealt with, and says when the host was let go, or zero.
	Finish(p *pass.Pass, results pass.Results, view pass.View) (released time.Time)
	// ReleaseWithoutDrain stands in for a pass if the Node is another machine's.
	ReleaseWithoutDrain(p *pass.Pass, view pass.View)
	// Describe adds the causes to a status whose phase is otherwise settled.
	Describe(status *pass.Status, view pass.View)
}

// sealTime returns when the seal was first needed.
func sealTime(sealed time.Time, progress pass.Progress, now time.Time) time.Time {
	if sealed.IsZero() && progress.NeedsSeal {
		return now
	}
	return sealed
}

// without returns a copy of causes that lacks those which match.
func without(causes []model.Cause, match func(model.Cause) bool) []model.Cause {
	return slices.DeleteFunc(slices.Clone(causes), match)
}
