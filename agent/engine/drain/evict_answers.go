package drain

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// refusalTimeout is how long a pod's eviction may be forbidden before waiting is taken to be no use.
const refusalTimeout = 5 * time.Second

// answered takes in the answer to a request, which an earlier drain may have sent.
func (ev *evictor) answered(p *pass.Pass, pod *pod, e pass.Answered) {
	how, answer := methodOf(e.Stop), e.Answer
	if e.Stop.Confirm {
		ev.confirmed(p, pod, answer)
		return
	}
	if e.Stop.AsksRoom {
		answer = ev.roomFor(p, pod, answer)
	}
	if how == model.Eviction && !pod.requests.sent.IsZero() {
		ev.budgets.answered(p, pod, answer, !ev.run.signal.IsZero())
		ev.timeBudget(p, pod, answer)
	}
	if answer.Code == problem.DisruptionUnmarked {
		p.Warn(pass.NoteCause, problem.Warn(answer.Code, pod.ID()+" is deleted with no DisruptionTarget condition, so a Job may count that as a failure: "+answer.Detail, ""))
	}
	if answer.Kind == pass.Accepted && !e.Stop.DryRun {
		ev.handover.evicted(p, pod)
	}
	switch {
	case pod.state != requested || how != pod.requests.method || e.Stop.DryRun != pod.requests.dryRun:
	case answer.Kind != pass.Accepted:
		ev.refused(p, pod, answer)
	case e.Stop.AsksRoom:
		ev.admit(p, pod, answer)
	case e.Stop.DryRun:
		pod.state, pod.requests.refused = retrying, false // with no budget in its way, it joins the next pause
		pod.requests.retry.SkipWait()
	case how == model.Eviction:
		pod.state, pod.requests.acceptedAt = accepted, p.Now
	default:
		// No webhook can make a delete a dry run.
		ev.pods.terminating(p, pod, e.Stop.Grace, p.Now.Add(e.Stop.Grace), time.Time{})
	}
}

// confirmed takes in whether an accepted eviction has taken effect.
func (ev *evictor) confirmed(p *pass.Pass, pod *pod, answer pass.Answer) {
	switch r := &pod.requests; {
	case pod.state != confirming:
	case answer.Kind == pass.NotStopping:
		ev.refused(p, pod, answer)
	case answer.Kind == pass.NotFound || answer.Kind == pass.Replaced:
		ev.pods.remove(p, pod)
	case answer.Kind == pass.Accepted:
		ev.pods.terminating(p, pod, r.grace, pod.acceptedGraceEnds(), time.Time{})
	default:
		pod.state = accepted
		r.retry.Fail(p, 200*time.Millisecond, pass.MaxBackoff)
		r.retry.Obey(p, answer.RetryAfter)
	}
}

// refused takes in that the request under way has not stopped the pod.
func (ev *evictor) refused(p *pass.Pass, pod *pod, answer pass.Answer) {
	status := &pod.status
	news := answer.Kind != status.Answer || answer.Budget != "" && answer.Budget != status.Budget
	pod.state, status.Answer, status.Budget = retrying, answer.Kind, cmp.Or(answer.Budget, status.Budget)
	if answer.Kind == pass.NotFound || answer.Kind == pass.Replaced {
		pod.tell(p, pass.NoteRefused, "needs no eviction: "+answer.Explain(pod.Ready))
		ev.pods.remove(p, pod)
		return
	}
	status.Blocker = answer.Explain(pod.Ready)
	if news {
		pod.tell(p, pass.NoteRefused, "cannot be stopped yet: "+status.Blocker)
	}
	pod.requests.backOff(p, answer)
	if answer.Kind == pass.BudgetClosed && !pod.requests.asksRoom {
		pod.surge(p)
	}

	r := ev.run
	if since := pod.requests.forbiddenSince; !since.IsZero() && p.Now.Sub(since) >= refusalTimeout {
		ev.forbidden = true
	}
	// On a cluster's only node no budget will open, so there is no point in waiting for one.
	waitsForBudget := pod.requests.budget != nil && r.hard() && ev.options.Policy.Budgets == model.UntilDeadline
	if waitsForBudget {
		r.countNodes(p)
	}
}

func (r *requests) backOff(p *pass.Pass, answer pass.Answer) {
	r.failed(answer.Kind)
	r.refused = true
	if answer.Kind == pass.BudgetClosed {
		r.retry = pass.Retry{Failures: r.retry.Failures + 1} // the budget does the backing off
	} else {
		r.retry.Fail(p, 200*time.Millisecond, pass.MaxBackoff)
	}
	r.retry.Obey(p, answer.RetryAfter)
	if answer.Kind == pass.Forbidden {
		r.forbiddenSince = cmp.Or(r.forbiddenSince, p.Now)
	} else {
		r.forbiddenSince = time.Time{}
	}
}
