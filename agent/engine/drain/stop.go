package drain

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// A larger burst drains no faster. Only unanswered requests of the last burstTime
	// count towards it, so a slow server still gets them all.
	burst        = 32
	burstTime    = 100 * time.Millisecond
	mostUnderWay = 256

	// How long the cordon, or an eviction past its last safe moment, may go
	// unanswered before the drain goes on without it.
	longestCordonTimeout = 2 * time.Second
	evictionTimeout      = 2 * time.Second

	// How long an accepted eviction may go unseen before the pod is read.
	quietWatchTimeout = time.Second
	busyWatchTimeout  = 5 * time.Second
	leastWatchTimeout = 200 * time.Millisecond
)

// stopDue sends each pod whose turn has come the request that it needs now, if any.
func (d *Drainer) stopDue(p *pass.Pass, in input) {
	r := d.run
	r.requestsWaiting = ""
	if r.takeover.kubeletStopped() && r.outcome == "" {
		d.finishEvictions(p, in.view)
		d.removeObjects(p)
	}
	facts := r.gates
	if sealUnderWay(in) {
		facts.SealAsked = cmp.Or(in.demand.Sealed, p.Now)
	}
	var behindBudgets, behindKubelet, inPlace, byAPI []due
	for _, pod := range r.due {
		switch {
		case pod.state >= stopping || pod.awaitHold(p) || !r.awaitGates(p, facts, pod):
		case pod.awaitsBudget(r.situation.NoAPI):
			behindBudgets = append(behindBudgets, pod)
		case pod.entry.Method == "":
			pod.overrideHold(p)
			pod.pass(p)
		case pod.entry.StopsKubelet && !r.takeover.kubeletStopped():
			behindKubelet = append(behindKubelet, pod)
		case pod.byAPI():
			pod.dueGoingDown = pod.dueGoingDown || !in.demand.DownSince.IsZero()
			byAPI = append(byAPI, pod)
		default:
			inPlace = append(inPlace, pod)
		}
	}
	d.takeOverFor(p, in, behindKubelet, behindBudgets)
	d.stopInPlace(p, inPlace)
	d.moveStopped(p, in)
	// A kubelet that is being stopped might begin a preStop hook, and could not end it.
	if len(byAPI) > 0 && r.takeover.rest != takeoverRequested && r.awaitCordon(p, in) {
		d.request(p, byAPI)
	}
	d.askBudgets(p, behindBudgets)
}

// request asks the API server to stop pods, at the pace that it, their budgets and the kubelet's pauses allow.
func (d *Drainer) request(p *pass.Pass, pods []due) {
	d.findServices(p, pods)
	room := d.room(p.Now)
	kubeletPaused := d.pause.state != unpaused && !d.pause.leftToSystemd(p)
	var behindBudgets, handingOver []due
	for _, pod := range pods {
		how, ok := pod.nextRequest(p)
		inPause := d.pause.awaits(pod.pod)
		pod.dryRun = how == model.Eviction && !inPause && d.wantsHandover(pod, p.Now)
		switch {
		case !ok && pod.state == accepted && d.proofOverdue(p, pod):
			pod.toConfirming(p)
		case !ok:
		case kubeletPaused && !inPause:
			// A paused kubelet would not hear of it, and the wait would come out of its grace.
		case how == model.Eviction && pod.requests.budget != nil && !inPause:
			behindBudgets = append(behindBudgets, pod)
		case pod.dryRun:
			handingOver = append(handingOver, pod)
		case room == 0:
			p.WakeAt(p.Now.Add(burstTime))
		default:
			room--
			if inPause {
				pod.traffic.sentIn = d.pause.since
			} else if pod.requests.sent.IsZero() {
				d.pause.letSignal(p)
			}
			pod.send(p, how)
		}
	}
	d.run.budgets.probe(p, behindBudgets)
	d.handOver(p, handingOver, pods)
}

// awaitCordon reports whether the node is cordoned, or a hard deadline makes the run go on without that.
func (r *run) awaitCordon(p *pass.Pass, in input) bool {
	view, marks := in.view, in.marks
	switch {
	case marks.Cordoned, in.demand.PowerCut && r.takeover.kubeletStopped():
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

// room is how many more requests may be sent now.
func (d *Drainer) room(now time.Time) int {
	var recent, all int
	for _, pod := range d.pods.live {
		if pod.state != requested {
			continue
		}
		all++
		if now.Sub(pod.requests.sent) < burstTime {
			recent++
		}
	}
	return max(0, min(burst-recent, mostUnderWay-all))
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

// nextRequest returns the method of the request that the pod needs now, if it needs one.
func (pod due) nextRequest(p *pass.Pass) (model.Method, bool) {
	r, underWay := &pod.requests, pod.state == requested
	if r.method == model.Deletion || pod.entry.Method == model.Deletion {
		return model.Deletion, !underWay && r.retry.Due(p, pod.hard)
	}
	if pod.awaitsProof() {
		return model.Deletion, !pod.probablyStopping() && pod.pastLastSafeMoment(p.Now)
	}
	overridden := pod.pastLastSafeMoment(p.Now) && (r.everRefused() || underWay && p.DueOrWake(r.sent.Add(evictionTimeout)))
	if overridden || pod.status.Answer == pass.NamespaceTerminating {
		return model.Deletion, true
	}
	// A budget paces the retries of its own pods.
	return model.Eviction, !underWay && (r.budget != nil || r.retry.Due(p, pod.hard))
}

// proofOverdue reports whether the watch should have shown an evicted pod terminating by
// now. A watch that is delivering other changes may only be behind, and gets longer.
// Neither wait runs past the last safe moment, when a pod that is not stopping must be deleted.
func (d *Drainer) proofOverdue(p *pass.Pass, pod due) bool {
	r := &pod.requests
	quiet := when.Later(r.acceptedAt, d.pods.changedAt).Add(quietWatchTimeout)
	overdue := when.Earlier(quiet, r.acceptedAt.Add(busyWatchTimeout))
	if pod.hard {
		overdue = when.Earlier(overdue, when.Later(pod.entry.LastSafe, r.acceptedAt.Add(leastWatchTimeout)))
	}
	return p.DueOrWake(overdue) && r.retry.Due(p, pod.hard)
}

func (pod due) send(p *pass.Pass, how model.Method) {
	// An override is told before it is tried, since its answer may never come.
	switch status := &pod.status; {
	case pod.entry.Method == model.Deletion: // the operator asked for it
	case how == model.Deletion && pod.requests.method != how && status.Answer != pass.NamespaceTerminating:
		pod.override(p, cmp.Or(status.Blocker, "its eviction has had no answer"), "is deleted gracefully, overriding what holds it")
	default:
		pod.overrideHold(p)
	}
	if pod.pastLastSafeMoment(p.Now) {
		p.WakeAt(p.Now.Add(evictionTimeout))
	}
	pod.toRequested(p, how, pod.entry.Grace, pod.dryRun, pod.entry.AsksBudget)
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
