package engine

import (
	"time"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// Observer is the machine of an agent with dry-run on. It finds causes with the parts that
// a Machine uses, but has none that stops a pod or marks the Node, and returns no effect.
type Observer struct {
	pass    *pass.Pass
	cluster *cluster
	causes  *cause.Agent
	health  *health
}

// NewObserver returns an observer that knows nothing yet.
func NewObserver(options Options, now time.Time) *Observer {
	return &Observer{
		pass:    pass.New(options.Seed, now),
		cluster: newCluster(clusterOptions{BootID: options.BootID}, now),
		causes:  cause.NewAgent(cause.Options{BootID: options.BootID, Window: options.Window, Conditions: options.Conditions}),
		health:  newDryRunHealth(),
	}
}

// Apply takes in a fact.
func (o *Observer) Apply(event pass.Event, now time.Time) {
	p := o.pass
	p.Now = now
	follows := o.cluster.Apply(p, event)
	o.health.Apply(p, event)
	o.causes.Apply(p, event)
	// A drain that an earlier agent recorded is not the observer's to resume.
	if _, inherited := follows.(pass.RecordInherited); follows != nil && !inherited {
		o.Apply(follows, now)
	}
}

// Observe makes a pass over the facts.
func (o *Observer) Observe(now time.Time) pass.Observation {
	p, seen := o.pass, pass.Observation{View: o.cluster.View()}
	p.Now = now
	if !seen.View.Foreign {
		// It takes no slot, so it tells of the drain that would follow once one is free.
		o.causes.Apply(p, pass.SlotAnswered{Held: true})
		seen.Demand = o.causes.Demand(p, unmarked(seen.View))
	}
	o.health.Judge(p, seen.View)
	decision := p.End(seen.View.Name)
	seen.Notes, seen.Wake = decision.Notes, decision.Wake
	for i := range seen.Notes {
		if note := &seen.Notes[i]; note.Kind == pass.NoteCause {
			note.Text = "dry run: " + note.Text
		}
	}
	return seen
}

// unmarked hides from the sources what an earlier agent left on the Node, which they would go on with.
func unmarked(view pass.View) pass.View {
	view.Record = nil
	if view.Node != nil {
		view.Node = new(*view.Node)
		view.Node.Turn = model.TurnMarks{}
	}
	return view
}

// Status returns the state as of the last Observe.
func (o *Observer) Status() pass.Status {
	status, view := pass.Status{Phase: pass.PhaseInService}, o.cluster.View()
	o.cluster.Describe(&status)
	o.health.Describe(&status)
	var sources pass.Status
	o.causes.Describe(&sources, pass.View{})
	status.Feeds, status.Observed = sources.Feeds, sources.Causes
	// A command, or an earlier agent, may have the node out of service. Like all else, that is told once the start is over.
	if view.Record != nil && len(status.Problems) > 0 {
		status.Phase, status.Causes = pass.PhaseCordoned, view.Recorded()
	}
	return status
}
