package drain

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// requests is what one drain has asked of a pod, and been told.
type requests struct {
	// method, grace, sent, dryRun and asksRoom are those of the latest request.
	method           model.Method
	grace            time.Duration
	sent             time.Time
	dryRun, asksRoom bool
	// acceptedAt is when that request was accepted.
	acceptedAt time.Time
	// failures holds each way in which a request has failed, once.
	failures []pass.AnswerKind
	retry    pass.Retry
	// forbiddenSince is when the present run of Forbidden answers began.
	forbiddenSince time.Time
	// budget is set while a refusal that is unlikely to pass soon holds the pod.
	budget *budget
	// pacedBy is the last budget that did, or that refused another pod of its controller before it was tried.
	pacedBy *budget
	// refused is true if the last answer was not an acceptance, so that only a dry run can show that a pause is of use.
	refused bool
	// surgeAsked stays true until the surge is undone, or fails in a way that may pass.
	surgeAsked bool
	// probed is the budget that waits for the answer to this pod's eviction.
	probed *budget
}

func methodOf(stop pass.Stop) model.Method {
	if stop.Delete {
		return model.Deletion
	}
	return model.Eviction
}

// acceptedGraceEnds is when the grace of an accepted eviction ends.
func (pod *pod) acceptedGraceEnds() time.Time {
	return when.Later(pod.requests.acceptedAt, pod.traffic.heardAt).Add(pod.requests.grace)
}

// refusalIsOpaque reports whether the pod has been refused in a way of which a dry run cannot tell the end.
func (pod *pod) refusalIsOpaque() bool {
	return slices.Contains([]pass.AnswerKind{pass.Forbidden, pass.Deferred, pass.TwoBudgets, pass.NotStopping}, pod.status.Answer)
}

// surgeUndone lets the next refusal ask for another.
func (r *requests) surgeUndone() { r.surgeAsked = false }

func (r *requests) failed(kind pass.AnswerKind) {
	if !slices.Contains(r.failures, kind) {
		r.failures = append(r.failures, kind)
	}
}

// everRefused reports whether the server has turned a request down, for any reason.
func (r *requests) everRefused() bool {
	return slices.ContainsFunc(r.failures, func(kind pass.AnswerKind) bool { return !pass.NotHeard(kind) })
}

// mayHaveBeenAsked reports whether a request of this drain could have taken effect unseen.
func (pod *pod) mayHaveBeenAsked() bool {
	r := &pod.requests
	answerLost := !r.asksRoom && (slices.Contains(r.failures, pass.Unreachable) || slices.Contains(r.failures, pass.ServerError))
	return pod.state == requested && !r.dryRun || pod.awaitsProof() || answerLost
}

// awaitsProof reports whether the pod's eviction was accepted, and is not known to have taken effect.
func (pod *pod) awaitsProof() bool { return pod.state == accepted || pod.state == confirming }

// probablyStopping is true of such a pod unless an earlier eviction of it had no effect.
func (pod *pod) probablyStopping() bool {
	return pod.awaitsProof() && !slices.Contains(pod.requests.failures, pass.NotStopping)
}

// toRequested sends a request, in place of any that is under way.
func (pod *pod) toRequested(p *pass.Pass, how model.Method, grace time.Duration, dryRun, asksRoom bool) {
	r := &pod.requests
	if pod.state == requested && !r.dryRun {
		r.failed(pass.Unreachable) // it has had no answer, and may yet work
	}
	pod.state, r.method, r.grace, r.sent, r.dryRun, r.asksRoom = requested, how, grace, p.Now, dryRun, asksRoom
	p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: grace, Delete: how == model.Deletion, DryRun: dryRun, AsksRoom: asksRoom})
}

func (pod *pod) toConfirming(p *pass.Pass) {
	pod.state = confirming
	p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: pod.requests.grace, Confirm: true})
}

// giveUpOnProof reports a pod as unconfirmed, and leaves its state as it is: the
// eviction may have been a dry run, so the next drain must ask again.
func (pod *pod) giveUpOnProof(p *pass.Pass) {
	r, status := &pod.requests, &pod.status
	status.Asked, status.Grace, status.Answer, status.Method = r.acceptedAt, r.grace, pass.Accepted, r.method
	status.Unconfirmed, status.Blocker = true, "its eviction was accepted, but it has not been seen terminating"
	pod.tell(p, pass.NoteUnconfirmed, "is unconfirmed: "+status.Blocker)
}

// awaitAnswer reports whether a request under way has had no answer for a time, and otherwise wakes the engine then.
func (pod *pod) awaitAnswer(p *pass.Pass, timeout time.Duration) (overdue bool) {
	if pod.state != requested {
		return false
	}
	return p.DueOrWake(pod.requests.sent.Add(timeout))
}
