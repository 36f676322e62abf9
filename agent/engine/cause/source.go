package cause

import (
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

// sources lists the agent's sources. Each sees what those before it have demanded.
func (a *Agent) sources(options Options) []source {
	return []source{
		&a.shutdown,
		&notices{window: options.Window},
		&conditions{rules: options.Conditions, slot: turn.NewSlot(options.Slots), dryRun: options.DryRun},
	}
}

// Reboots is the source of the cause model.Reboot, which is a part of its own.
type Reboots interface {
	Apply(p *pass.Pass, event pass.Event)
	Demand(p *pass.Pass, view pass.View, demand *pass.Demand)
	Finish(p *pass.Pass, results pass.Results, view pass.View)
	Describe(status *pass.Status)
}

// reboots makes a source of Reboots.
type reboots struct {
	defaults
	Reboots
}

func (reboots) owns(cause model.Cause) bool                          { return cause.Kind == model.Reboot }
func (r reboots) apply(p *pass.Pass, event pass.Event)               { r.Apply(p, event) }
func (r reboots) demand(p *pass.Pass, in input, demand *pass.Demand) { r.Demand(p, in.View, demand) }
func (r reboots) describe(status *pass.Status)                       { r.Describe(status) }

func (r reboots) finish(p *pass.Pass, results pass.Results, view pass.View) {
	r.Finish(p, results, view)
}

// source is one sort of reason for the agent to drain. One that embeds defaults needs only the first two methods.
type source interface {
	// owns reports whether a cause is this source's, by its kind and ID alone.
	owns(cause model.Cause) bool
	// demand adds the causes that stand now.
	demand(p *pass.Pass, in input, demand *pass.Demand)
	optional
}

// optional is the part of a source that defaults supplies.
type optional interface {
	// apply takes in an event.
	apply(p *pass.Pass, event pass.Event)
	// resume takes over one of its causes from the record of an earlier process.
	resume(cause model.Cause)
	// ended reports whether one of its causes is known to be over, so that a dismissal of it can be forgotten.
	ended(cause model.Cause, view pass.View) bool
	// takesHostDown reports whether it has a cause that an operator cannot dismiss by an uncordon.
	takesHostDown(p *pass.Pass, in input) bool
	// finish acts on how the drain and the marks stand.
	finish(p *pass.Pass, results pass.Results, view pass.View)
	// describe adds to a status.
	describe(status *pass.Status)
}

// input is what a source may go by.
type input struct {
	pass.View
	handled []model.CauseKey
}

// dismissed reports whether a cause has been dealt with, and has not ended since.
func (in input) dismissed(cause model.Cause) bool {
	return slices.Contains(in.handled, model.KeyOf(cause))
}

// defaults is a source that has no state and nothing to finish.
type defaults struct{}

func (defaults) apply(*pass.Pass, pass.Event)               {}
func (defaults) resume(model.Cause)                         {}
func (defaults) ended(model.Cause, pass.View) bool          { return false }
func (defaults) takesHostDown(*pass.Pass, input) bool       { return false }
func (defaults) finish(*pass.Pass, pass.Results, pass.View) {}
func (defaults) describe(*pass.Status)                      {}
