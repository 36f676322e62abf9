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
	ev.handover.findServices(p, pods)
	room := ev.room(p.Now)
	kubeletPaused := ev.handover.holdsKubelet(p)
	var behindBudgets, handingOver []due
	for _, pod := range pods {
		how, ok := pod.nextRequest(p)
		inPause := ev.handover.awaits(pod.pod)
		pod.dryRun = how == model.Eviction && !inPause && ev.handover.wantsHandover(pod, p.Now)
		switch {
		case !ok && pod.state == accepted && ev.proofOverdue(p, pod):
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
			ev.handover.sending(p, pod.pod)
			pod.send(p, how)
		}
	}
	ev.budgets.probe(p, behindBudgets)
	ev.handover.handOver(p, handingOver, pods)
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
