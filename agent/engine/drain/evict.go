package drain

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// A larger burst drains no faster. Only unanswered requests of the last burstTime
	// count towards it, so a slow server still gets them all.
	burst        = 32
	burstTime    = 100 * time.Millisecond
	mostUnderWay = 256

	// evictionTimeout is how long a request may go unanswered past the pod's last safe moment.
	evictionTimeout = 2 * time.Second

	// How long an accepted eviction may go unseen before the pod is read.
	quietWatchTimeout = time.Second
	busyWatchTimeout  = 5 * time.Second
	leastWatchTimeout = 200 * time.Millisecond
)

// evictor asks the API server to stop pods, and their budgets whether they may. Of a pod it owns requests and permit.
type evictor struct {
	*shared
	handover *handover
	// The rest is of the present run.
	budgets budgets
	// forbidden is true once an eviction has been forbidden for too long.
	forbidden bool
}

func (ev *evictor) endRun(p *pass.Pass) {
	ev.budgets.stopWatching(p)
	ev.budgets, ev.forbidden = budgets{}, false
}

// request asks the API server to stop pods, at the pace that it, their budgets and the kubelet's pauses allow.
func (ev *evictor) request(p *pass.Pass, pods []due) {
	h, room := ev.handover, ev.room(p.Now)
	h.findServices(p, pods, false)
	send := func(pod due, how model.Method) {
		if room == 0 {
			p.WakeAt(p.Now.Add(burstTime))
			return
		}
		room--
		h.sending(p, pod)
		pod.send(p, how)
	}
	paused := h.holdsKubelet(p)
	var behindBudgets, handingOver, hooked []due
	for _, pod := range pods {
		how, ok := pod.nextRequest(p)
		inPause, r := h.awaits(pod.pod), &pod.requests
		wantsPause := how == model.Eviction && !inPause && h.wants(pod, p.Now)
		// In a pause, dry runs show when a budget opens.
		pod.dryRun = wantsPause || paused && how == model.Eviction && !inPause && !pod.refusalIsOpaque()
		switch {
		case !ok && pod.state == accepted && ev.proofOverdue(p, pod):
			pod.toConfirming(p)
		case !ok:
		case inPause:
			send(pod, how)
		case how == model.Eviction && r.budget != nil && (pod.dryRun || !paused):
			behindBudgets = append(behindBudgets, pod)
		case paused:
			// The kubelet would not hear of it, and the wait would come out of its grace.
		case wantsPause && !r.refused:
			handingOver = append(handingOver, pod)
		case r.sent.IsZero() && (pod.SignalledLate() || pod.LocalVolume) && h.longest() > 0:
			hooked = append(hooked, pod)
		default:
			send(pod, how)
		}
	}
	ev.budgets.probe(p, behindBudgets)
	if h.handOver(p, handingOver, hooked) {
		return
	}
	for _, pod := range hooked {
		how, _ := pod.nextRequest(p)
		send(pod, how)
	}
}

// room is how many more requests may be sent now.
func (ev *evictor) room(now time.Time) int {
	var recent, all int
	for _, pod := range ev.pods.live {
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

// nextRequest returns the method of the request that the pod needs now, if it needs one.
func (pod due) nextRequest(p *pass.Pass) (model.Method, bool) {
	r, underWay := &pod.requests, pod.state == requested
	retryDue := r.retry.DueOrWake(p, pod.hard)
	if r.method == model.Deletion || pod.entry.Method == model.Deletion {
		return model.Deletion, !underWay && retryDue
	}
	late := pod.pastLastSafeMoment(p.Now)
	if pod.awaitsProof() {
		return model.Deletion, !pod.probablyStopping() && late
	}
	if late {
		if unanswered := pod.awaitAnswer(p, evictionTimeout); unanswered || r.everRefused() {
			return model.Deletion, true
		}
	}
	if pod.status.Answer == pass.NamespaceTerminating {
		return model.Deletion, true
	}
	// A budget paces the retries of its own pods.
	return model.Eviction, !underWay && (r.budget != nil || retryDue)
}

// proofOverdue reports whether the watch should have shown an evicted pod terminating by
// now. A watch that is delivering other changes may only be behind, and gets longer.
// Neither wait runs past the last safe moment, when a pod that is not stopping must be deleted.
func (ev *evictor) proofOverdue(p *pass.Pass, pod due) bool {
	r := &pod.requests
	quiet := when.Later(r.acceptedAt, ev.pods.changedAt).Add(quietWatchTimeout)
	overdue := when.Earlier(quiet, r.acceptedAt.Add(busyWatchTimeout))
	if pod.hard {
		overdue = when.Earlier(overdue, when.Later(pod.entry.LastSafe, r.acceptedAt.Add(leastWatchTimeout)))
	}
	if !p.DueOrWake(overdue) {
		return false
	}
	return r.retry.DueOrWake(p, pod.hard)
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

// markUndeletable finds the pods that need not wait for the API server any longer, since the agent can stop them itself.
func (ev *evictor) markUndeletable(p *pass.Pass, kubeletStopped bool) {
	for _, pod := range ev.pods.live {
		pod.Undeletable = false
		if kubeletStopped && pod.requests.method == model.Deletion {
			unanswered := pod.awaitAnswer(p, evictionTimeout)
			pod.Undeletable = unanswered || pod.state == retrying
		}
	}
}
