// Package engine wires the parts that drain one node. It is pure, as is all below it: facts and the
// time go in, effects come out. The parts own all the state, and speak in the values of package pass.
//
// Apply takes in one event, and may note it. Decide makes one pass over all that is known and asks
// for whatever is missing, so an engine that starts from the Node alone picks up where the last one died.
package engine

import (
	"time"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/drain"
	"bowout/agent/engine/hooks"
	"bowout/agent/engine/marks"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/reboot"
	"bowout/agent/engine/recovery"
	"bowout/agent/engine/turn"
)

// Options are an engine's settings.
type Options struct {
	Policy plan.Policy
	// Window is the lead of a notice whose feed states none.
	Window time.Duration
	// BootID is the host's.
	BootID string
	// InPod is true if the Node's kubelet started this agent, and so runs in this boot.
	InPod bool
	// NoTaint is for credentials that may be lost for the kubelet's, which could not lift the taint.
	NoTaint       bool
	Conditions    []cause.ConditionRule
	Slots         int
	ClearDeadPods bool
	Reboots       turn.Settings
	// HookTimeout is the limit for each of the host's hooks. With zero, none is looked for.
	HookTimeout time.Duration
	// Manual, if set, makes this the engine of one manual drain instead of the
	// node's agent. It then leaves every other cause alone.
	Manual *cause.ManualDrain
	// Seed feeds the jitter of retries.
	Seed uint64
}

func (o Options) podBootID() string {
	if o.InPod {
		return o.BootID
	}
	return ""
}

// Engine is the state of one node. It is not safe for concurrent use.
type Engine struct {
	// Options are those that New was given.
	Options
	pass *pass.Pass

	cluster  *cluster
	causes   cause.Set
	drain    *drain.Drainer
	hooks    *hooks.Plan
	marks    *marks.Reconciler
	recovery *recovery.Recovery
	health   *health

	// progress and written are as the last pass left them.
	progress pass.Progress
	written  pass.Marks
}

// New returns an engine that knows nothing yet.
func New(options Options, now time.Time) *Engine {
	command := options.Manual != nil
	e := &Engine{
		Options:  options,
		pass:     pass.New(options.Seed, now),
		cluster:  newCluster(clusterOptions{BootID: options.BootID, Command: command}, now),
		drain:    drain.New(drain.Options{Policy: options.Policy, Command: command}),
		hooks:    hooks.New(hooks.Options{Timeout: options.HookTimeout, BootID: options.BootID}),
		marks:    marks.NewReconciler(marks.Options{BootID: options.BootID, NoTaint: options.NoTaint, Command: command}),
		recovery: &recovery.Recovery{ClearDeadPods: options.ClearDeadPods, Policy: options.Policy},
		health:   &health{command: command, podBootID: options.podBootID()},
	}
	if command {
		e.causes = cause.NewCommand(*options.Manual)
	} else {
		e.recovery.BootID = options.BootID
		e.causes = cause.NewAgent(cause.Options{BootID: options.BootID, Window: options.Window, Conditions: options.Conditions, Slots: options.Slots, Reboots: reboot.New(options.Reboots, options.Policy, options.BootID)})
	}
	return e
}

// Apply takes in a fact.
func (e *Engine) Apply(event pass.Event, now time.Time) {
	p := e.pass
	p.Now = now
	follows := e.cluster.Apply(p, event)
	e.health.Apply(p, event)
	e.causes.Apply(p, event)
	e.drain.Apply(p, event)
	e.hooks.Apply(p, event)
	e.marks.Apply(p, event)
	e.recovery.Apply(p, event)
	if follows != nil {
		e.Apply(follows, now)
	}
}

// Decide makes a pass over the facts.
func (e *Engine) Decide(now time.Time) pass.Decision {
	p, view := e.pass, e.cluster.View()
	p.Now = now
	if view.Foreign {
		e.causes.ReleaseWithoutDrain(p, view)
	} else {
		e.reconcile(p, view)
	}
	if !e.progress.Offline { // the agent's own doing is no outage
		e.health.Judge(p, view)
	}
	return p.End(view.Name)
}

// reconcile runs the parts in three steps. Each value has one author, and no part changes another's.
func (e *Engine) reconcile(p *pass.Pass, view pass.View) {
	// Decide what is wanted, and how far the drain has come.
	demand := e.causes.Demand(p, view)
	before := e.marks.State(demand, view)
	progress := e.drain.Plan(p, demand, e.hooks.Holds(p, demand), view, before)
	hookResults := e.hooks.Run(p, demand, progress, view)
	e.cluster.Reconnect(p, demand, progress, before)

	// Act. The Node comes first, since pods wait for its cordon, and the view afresh, since a relist distrusts the pods.
	view = e.cluster.View()
	written := e.writeMarks(p, demand, progress, view)
	e.drain.Stop(p, demand, view, written)

	// Settle what is owed: the host's release, a cloud's acknowledgement, a slot, a turn's next step.
	released := e.causes.Finish(p, pass.Results{Progress: progress, Marks: written, HookResults: hookResults}, view)
	e.drain.Released(released)
	e.recovery.Check(p, progress, written, view)
	e.progress, e.written = progress, written
}

func (e *Engine) writeMarks(p *pass.Pass, demand pass.Demand, progress pass.Progress, view pass.View) pass.Marks {
	var wait pass.RestoreWait
	desired := e.causes.Desired(p, progress, view)
	if desired != nil {
		wait = e.hooks.Restore(p, demand, view, e.recovery.AwaitNetwork(p, progress, view))
	}
	return e.marks.Write(p, desired, wait, demand, view)
}

// Status returns the state as of the last Decide.
func (e *Engine) Status() pass.Status {
	status, view := pass.Status{Phase: pass.PhaseInService}, e.cluster.View()
	e.cluster.Describe(&status)
	e.health.Describe(&status)
	e.marks.Describe(&status, view)
	e.drain.Describe(&status, e.written) // a drain's phase replaces that of the marks
	e.recovery.Describe(&status)
	e.hooks.Describe(&status)
	e.causes.Describe(&status, view)
	return status
}

// AtRest reports whether no drain is under way and the Node's marks are settled.
func (e *Engine) AtRest() bool { return e.written.Settled && !e.progress.UnderWay() }
