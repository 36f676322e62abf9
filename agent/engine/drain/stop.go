package drain

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

// longestCordonTimeout is how long the cordon may go unanswered before a hard deadline goes on without it.
const longestCordonTimeout = 2 * time.Second

// stopDue sends each pod whose turn has come the request that it needs now, if any.
func (d *Drainer) stopDue(p *pass.Pass, in input) {
	r := d.run
	r.requestsWaiting = ""
	if d.takeover.kubeletStopped() && r.outcome == "" {
		d.takeover.finishEvictions(p, in.view)
		d.takeover.removeObjects(p)
	}
	facts := r.gates
	if r.needsSeal && sealUnderWay(in) {
		facts.SealAsked = cmp.Or(in.demand.Sealed, p.Now)
	}
	var behindBudgets, behindKubelet, inPlace, byAPI []due
	for _, pod := range r.due {
		switch {
		case pod.state.begun() || pod.awaitHold(p) || !r.awaitGates(p, facts, pod):
		case pod.awaitsBudget(r.situation.NoAPI):
			behindBudgets = append(behindBudgets, pod)
		case pod.entry.Method == "":
			pod.overrideHold(p)
			pod.pass(p)
		case pod.entry.StopsKubelet && !d.takeover.kubeletStopped():
			behindKubelet = append(behindKubelet, pod)
		case pod.byAPI():
			pod.noteEviction(in.demand)
			byAPI = append(byAPI, pod)
		default:
			inPlace = append(inPlace, pod)
		}
	}
	d.takeover.takeOverFor(p, in, behindKubelet, behindBudgets)
	d.takeover.stopInPlace(p, inPlace)
	d.takeover.moveStopped(p, in)
	// A kubelet that is being stopped might begin a preStop hook, and could not end it.
	if len(byAPI) > 0 && d.takeover.rest != takeoverRequested && d.awaitCordon(p, in) {
		d.evictor.request(p, byAPI)
	}
	d.handover.findServices(p, byAPI, true)
	d.evictor.askBudgets(p, behindBudgets)
}

// awaitCordon reports whether the node is cordoned, or a hard deadline makes the run go on without that.
func (d *Drainer) awaitCordon(p *pass.Pass, in input) bool {
	r, view, marks := d.run, in.view, in.marks
	switch {
	case marks.Cordoned, in.demand.PowerCut && d.takeover.kubeletStopped():
		return true
	case !r.hard() || !view.Heard:
		return false
	case r.cordonWaived || view.Node == nil || marks.Refused:
		return true
	case view.Lost.Code != "" && marks.Unanswered:
		return false // after an outage the cordon gets its head start again
	}
	waived := p.DueOrWake(when.Later(r.start, view.Regained).Add(r.cordonTimeout()))
	r.cordonWaived = waived && view.Listed
	return waived
}

func (r *run) cordonTimeout() time.Duration {
	return min(longestCordonTimeout, r.release().Sub(r.start)/6)
}

// sealUnderWay reports whether the Node lacks the seal, and a write may yet bring it.
func sealUnderWay(in input) bool {
	n := in.view.Node
	// A seal with another boot's ID has lapsed.
	return n != nil && (n.Marks.Seal == "" || n.Marks.Seal != n.BootID) && !in.marks.Settled && !in.marks.Refused
}

// awaitGates reports whether the gates let a pod's request go.
func (r *run) awaitGates(p *pass.Pass, facts plan.GateFacts, pod due) bool {
	step := plan.Step{Point: plan.BeforeRequest, Tier: pod.entry.Tier, PerNode: pod.PerNode() && pod.byAPI(), Proxy: pod.ServiceProxy()}
	if window := r.opened[step.Tier]; r.hard() {
		step.Start, step.End, step.LastSafe = window.Start, window.End, pod.entry.LastFullGrace
	}
	result := plan.CheckGates(facts, step, p.Now)
	p.WakeAt(result.Next)
	r.requestsWaiting = cmp.Or(r.requestsWaiting, result.Waiting)
	return result.Waiting == ""
}

// pastLastSafeMoment reports whether a budget or a hold no longer counts.
func (pod due) pastLastSafeMoment(now time.Time) bool {
	return !pod.entry.Override.IsZero() && !now.Before(pod.entry.Override)
}

// awaitHold reports whether the pod is left to finish by itself, and says so once.
func (pod due) awaitHold(p *pass.Pass) bool {
	held := pod.entry.Verdict == model.Hold && !pod.entry.AsksBudget && !pod.pastLastSafeMoment(p.Now)
	if held && pod.status.Blocker == "" {
		pod.status.Blocker = "left to finish: " + pod.entry.Reason
		pod.tell(p, pass.NoteWaiting, "is "+pod.status.Blocker)
	}
	return held
}

// override records that a blocker no longer counts. what follows the pod's name.
func (pod due) override(p *pass.Pass, blocker, what string) {
	pod.status.Override = blocker + "; " + pod.entry.OverrideReason
	pod.tell(p, pass.NoteOverridden, what+": "+pod.status.Override)
}

func (pod due) overrideHold(p *pass.Pass) {
	if pod.entry.Verdict == model.Hold && !pod.entry.AsksBudget && pod.status.Override == "" {
		pod.status.Blocker = ""
		pod.override(p, pod.entry.Reason, "is no longer left to finish")
	}
}
