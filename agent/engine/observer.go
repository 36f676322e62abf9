package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/text"
)

// DryRunPrefix begins each note of what an agent with dry-run on does not do.
const DryRunPrefix = "dry run: "

// Observer is the engine of an agent with dry-run on. It finds causes with the parts that an Engine
// uses, but has none that stops a pod or marks the Node. Its only effects are CountNodes and SaveMissedDrain.
type Observer struct {
	policy plan.Policy
	// nodeName stands in for the Node's name until that is known.
	nodeName string
	pass     *pass.Pass
	cluster  *cluster
	causes   *cause.Agent
	health   *health
	reboot   rebootNeed

	pods     map[string]*model.Pod
	onlyNode bool
	// told are the causes that stand and have had their forecast.
	told   []model.Cause
	missed MissedDrain
}

// MissedDrain is a drain that would have begun.
type MissedDrain struct {
	At       time.Time
	Causes   []model.Cause
	Facts    forecast.Facts
	Forecast model.Forecast
}

// NewObserver returns an observer that knows nothing yet.
func NewObserver(options Options, nodeName string, now time.Time) *Observer {
	return &Observer{
		policy:   options.Policy,
		nodeName: nodeName,
		pass:     pass.New(options.Seed, now),
		cluster:  newCluster(clusterOptions{BootID: options.BootID}, now),
		causes:   cause.NewAgent(cause.Options{BootID: options.BootID, Window: options.Window, Conditions: options.Conditions, DryRun: true}),
		health:   &health{dryRun: true, podBootID: options.podBootID()},
		reboot:   rebootNeed{settings: options.Reboots},
		pods:     map[string]*model.Pod{},
	}
}

// Apply takes in a fact.
func (o *Observer) Apply(event pass.Event, now time.Time) {
	p := o.pass
	p.Now = now
	follows := o.cluster.Apply(p, event)
	o.health.Apply(p, event)
	o.causes.Apply(p, event)
	switch e := event.(type) {
	case pass.PodsListed:
		clear(o.pods)
		for _, pod := range e.Pods {
			o.pods[pod.UID] = pod
		}
		p.Do(pass.CountNodes{}) // A shutdown may leave no time to ask.
	case pass.PodSeen:
		o.pods[e.Pod.UID] = e.Pod
	case pass.PodGone:
		delete(o.pods, e.UID)
	case pass.NodesCounted:
		o.onlyNode = e.Only
	case pass.SentinelSeen:
		o.reboot.sentinel = e
	}
	// A drain that an earlier agent recorded is not the observer's to resume.
	if _, inherited := follows.(pass.RecordInherited); follows != nil && !inherited {
		o.Apply(follows, now)
	}
}

// Decide makes a pass over the facts.
func (o *Observer) Decide(now time.Time) pass.Decision {
	p, view := o.pass, o.cluster.View()
	p.Now = now
	o.health.Judge(p, view)
	var demand pass.Demand
	if !view.Foreign {
		demand = o.causes.Demand(p, unmarked(view))
		o.reboot.demand(p, view.Node, &demand)
	}
	o.forecastNewCauses(p, demand, view)
	decision := p.End(cmp.Or(view.Name, o.nodeName))
	for i, note := range decision.Notes {
		if note.Kind == pass.NoteCause || note.Kind == pass.NoteDryRun || note.Kind == pass.NoteWould {
			decision.Notes[i].Text = DryRunPrefix + note.Text
		}
	}
	return decision
}

// MissedDrain returns the drain that the last SaveMissedDrain is about.
func (o *Observer) MissedDrain() MissedDrain { return o.missed }

// forecastNewCauses forecasts one drain for all the causes that stand, each time that one arises.
func (o *Observer) forecastNewCauses(p *pass.Pass, demand pass.Demand, view pass.View) {
	awaitsPods := !view.EverListed && view.Lost.Code == ""
	if awaitsPods && demand.Signal.IsZero() {
		return
	}
	arose := slices.ContainsFunc(demand.Active, func(c model.Cause) bool {
		told, ok := model.FindCause(o.told, c)
		return !ok || !told.Since.Equal(c.Since)
	})
	o.told = demand.Active
	if !arose {
		return
	}
	facts := o.facts(demand, view, p.Now)
	o.missed = MissedDrain{At: p.Now, Causes: demand.Active, Facts: facts, Forecast: forecast.Make(facts, p.Now)}
	if !view.EverListed {
		o.missed.Forecast.PodsUnknown = cmp.Or(view.Lost.Text, "the API server had not answered yet")
	}
	o.missed.tell(p)
	p.Do(pass.SaveMissedDrain{})
}

// facts are those that the agent follows, which budgets and Services are not.
func (o *Observer) facts(demand pass.Demand, view pass.View, now time.Time) forecast.Facts {
	const unread = "they could not be read in time"
	facts := forecast.Facts{
		Node: cmp.Or(view.Name, o.nodeName), ControlPlane: view.ControlPlane, OnlyNode: o.onlyNode, Pods: slices.Collect(maps.Values(o.pods)),
		Policy: o.policy, KubeletShutdown: demand.KubeletShutdown, PowerCut: demand.PowerCut, NoAPIServer: !view.Listed,
		ChecksKubelet: view.Node.ChecksKubelet(), Unprotected: true, Observed: true, BudgetsUnknown: unread, ServicesUnknown: unread,
	}
	if demand.Bypass {
		facts.NoHandover = "the shutdown skipped logind"
	}
	if demand.Signal.IsZero() {
		facts.HostUp = &forecast.HostUp{
			GoingDown: slices.ContainsFunc(demand.Active, func(c model.Cause) bool { return c.GoingDown }),
			Daemons:   demand.Daemons, DaemonsLate: demand.DaemonsLate, Reboot: slices.ContainsFunc(demand.Active, model.EndsInReboot),
		}
	}
	if !demand.Deadline.IsZero() {
		facts.Window = max(demand.Deadline.Sub(now).Round(time.Second), time.Second)
	}
	return facts
}

func (d MissedDrain) tell(p *pass.Pass) {
	stops := d.Forecast.Stops()
	summary := fmt.Sprintf("would stop %s and leave %d", text.Count(stops, "pod"), len(d.Forecast.Pods)-stops)
	if d.Forecast.PodsUnknown != "" {
		summary = "would not know the pods: " + d.Forecast.PodsUnknown
	}
	p.Tell(pass.NoteDryRun, "a drain for %s %s; nothing is done, and bowout report on the host has the details", model.DescribeCauses(d.Causes), summary)
	for _, pod := range d.Forecast.Pods {
		status := &pass.PodStatus{Namespace: pod.Namespace, Name: pod.Name, Tier: pod.Tier}
		p.Add(pass.Note{Kind: pass.NoteWould, Pod: status, Text: status.ID() + ": would " + wouldDo(pod) + ": " + pod.Reason})
	}
}

func wouldDo(pod model.ForecastPod) string {
	switch {
	case pod.Verdict == model.Leave:
		return "leave it"
	case pod.Verdict != model.Evict:
		return "wait for it"
	case pod.Method == model.InPlace:
		return fmt.Sprintf("stop it in place with %gs of grace", pod.GraceSeconds)
	}
	return fmt.Sprintf("evict it with %gs of grace", pod.GraceSeconds)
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

// Status returns the state as of the last Decide.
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

// rebootNeed finds the moment at which the node would have asked for its turn. It
// claims none, so it cannot tell how long the node would have waited for others.
type rebootNeed struct {
	settings turn.Settings
	sentinel pass.SentinelSeen
	// need is the one last seen. due is true once it has become a cause, which it stays when the window closes.
	need model.Cause
	due  bool
}

// find returns the zero Cause if there is no need.
func (r *rebootNeed) find(n *model.Node) (need model.Cause, skipsWindow bool) {
	switch request := model.ParseRebootRequest(n.Turn.Request); {
	case r.settings.Mode.On() && !request.Since.IsZero():
		return model.RebootCause("requested", request.Since), request.Now
	case r.settings.Mode == turn.WhenNeeded && r.sentinel.Path != "":
		return model.RebootCause(r.sentinel.Path, r.sentinel.Modified), false
	}
	return model.Cause{}, false
}

// demand adds the reboot if it is due, and otherwise tells once what it waits for.
func (r *rebootNeed) demand(p *pass.Pass, n *model.Node, demand *pass.Demand) {
	if n == nil {
		return
	}
	need, skipsWindow := r.find(n)
	fresh := need.Detail != r.need.Detail || !need.Since.Equal(r.need.Since)
	if fresh {
		r.need, r.due = need, false
	}
	if need.Kind == "" {
		return
	}
	p.WakeAt(n.Turn.NextPauseEnd(p.Now))
	waiting := r.settings.StoppedBy(n, p.Now)
	if opens, _ := r.settings.Schedule.Next(p.Now); waiting == "" && !skipsWindow && opens.After(p.Now) {
		waiting = "its window, which opens at " + opens.UTC().Format(time.RFC3339)
		p.WakeAt(opens)
	}
	r.due = r.due || waiting == ""
	if r.due {
		demand.Active = append(demand.Active, need)
	} else if fresh {
		p.Tell(pass.NoteWould, "for %s the node would wait for %s", need, waiting)
	}
}
