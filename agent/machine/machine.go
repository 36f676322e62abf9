// Package machine wires the parts of the engine that drains one node. It is
// pure: facts and the time go in, effects come out, and it touches no clock,
// cluster or host. The parts own all the state, and none of them knows another.
//
// Apply only stores a fact. Decide makes one pass over all the facts and asks
// for whatever is missing, so no outcome depends on the order of events, and a
// machine that starts from nothing but the Node picks up where the last one died.
package machine

import (
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger/condition"
	"bowout/internal/cause"
	"bowout/internal/cluster"
	"bowout/internal/drain"
	"bowout/internal/health"
	"bowout/internal/hookplan"
	"bowout/internal/marks"
	"bowout/internal/pass"
	"bowout/internal/recovery"
	"bowout/internal/turn"
)

// Options are a machine's settings.
type Options struct {
	Policy plan.Policy
	// Window is the lead of a notice whose feed states none.
	Window time.Duration
	// BootID is the host's.
	BootID        string
	Conditions    []condition.Rule
	ClearDeadPods bool
	Reboots       turn.Settings
	// HookTimeout is the limit for each of the host's hooks. With zero, none is looked for.
	HookTimeout time.Duration
	// Manual, if set, makes this the machine of one manual drain instead of the
	// node's agent. It then leaves every other cause alone.
	Manual *ManualDrain
	// Seed feeds the jitter of retries.
	Seed uint64
}

// Machine is the state of one node. It is not safe for concurrent use.
type Machine struct {
	// Options are those that New was given.
	Options
	pass *pass.Pass

	cluster  *cluster.Cluster
	causes   cause.Set
	drain    *drain.Drainer
	hooks    *hookplan.Plan
	marks    *marks.Reconciler
	recovery *recovery.Recovery
	health   *health.Health

	// progress and written are as the last pass left them.
	progress pass.Progress
	written  pass.Marks
}

// New returns a machine that knows nothing yet.
func New(options Options, now time.Time) *Machine {
	command := options.Manual != nil
	m := &Machine{
		Options:  options,
		pass:     pass.New(options.Seed, now),
		cluster:  cluster.New(cluster.Options{BootID: options.BootID, Command: command}, now),
		drain:    drain.New(drain.Options{Policy: options.Policy, Command: command}),
		hooks:    hookplan.New(hookplan.Options{Timeout: options.HookTimeout, BootID: options.BootID}),
		marks:    marks.NewReconciler(marks.Options{BootID: options.BootID, Command: command}),
		recovery: &recovery.Recovery{ClearDeadPods: options.ClearDeadPods, Policy: options.Policy},
		health:   health.New(command),
	}
	if command {
		m.causes = cause.NewCommand(*options.Manual)
	} else {
		m.recovery.BootID = options.BootID
		m.causes = cause.NewAgent(cause.Options{BootID: options.BootID, Window: options.Window, Conditions: options.Conditions, Reboots: options.Reboots})
	}
	return m
}

// Apply takes in a fact.
func (m *Machine) Apply(event Event, now time.Time) {
	p := m.pass
	p.Now = now
	follows := m.cluster.Apply(p, event)
	m.health.Apply(p, event)
	m.causes.Apply(p, event)
	m.drain.Apply(p, event)
	m.hooks.Apply(p, event)
	m.marks.Apply(p, event)
	m.recovery.Apply(p, event)
	if follows != nil {
		m.Apply(follows, now)
	}
}

// Decide makes a pass over the facts.
func (m *Machine) Decide(now time.Time) Decision {
	p, view := m.pass, m.cluster.View()
	p.Now = now
	if view.Foreign {
		m.causes.ReleaseWithoutDrain(p, view)
	} else {
		m.reconcile(p, view)
	}
	if !m.progress.Offline { // the agent's own doing is no outage
		m.health.Judge(p, view)
	}
	return p.End(view.Name)
}

func (m *Machine) reconcile(p *pass.Pass, view pass.View) {
	demand := m.causes.Demand(p, view)
	demand.Hooks = m.hooks.Holds(p, demand)
	written := m.marks.State(demand, view)
	progress := m.drain.Plan(p, demand, view, written)
	progress.HookFailed = m.hooks.Run(p, demand, progress, view)
	view = m.cluster.Hurry(p, demand, progress, written)
	desired := m.causes.Desired(p, progress, view)
	m.recovery.AwaitNetwork(p, desired, progress, view)
	desired = m.hooks.HoldRestore(p, desired, demand, view)
	written = m.marks.Write(p, desired, demand, view)
	m.drain.Stop(p, demand, view, written)
	demand = m.causes.Finish(p, progress, written, view) // release, acknowledge, take or free a slot
	m.drain.Released(demand)
	m.recovery.Check(p, progress, written, view)
	m.progress, m.written = progress, written
}

// Status returns the state as of the last Decide.
func (m *Machine) Status() Status {
	status, view := Status{Phase: PhaseInService}, m.cluster.View()
	m.cluster.Describe(&status)
	m.health.Describe(&status)
	m.marks.Describe(&status, view)
	m.drain.Describe(&status, m.written) // a drain's phase replaces that of the marks
	m.recovery.Describe(&status)
	m.hooks.Describe(&status)
	m.causes.Describe(&status, view)
	return status
}

// AtRest reports whether no drain is under way and the Node's marks are settled.
func (m *Machine) AtRest() bool { return m.written.Settled && !m.progress.UnderWay() }
