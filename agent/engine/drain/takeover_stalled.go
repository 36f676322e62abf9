package drain

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// ackTimeout is how long a kubelet may show no sign of life while it owes an answer to an eviction.
	ackTimeout = 4 * time.Second
	// overdueAfter is how long past its grace a running pod shows that no kubelet enforces that.
	overdueAfter = 5 * time.Second
	// longestAway keeps a notice from stopping the kubelet so early that Kubernetes would evict the node's pods.
	longestAway = 4 * time.Minute
)

// termination is what is known of the kubelet's work on a terminating pod. It outlives a run.
type termination struct {
	// began is when the kubelet showed that it knows.
	began time.Time
	// stopped is true once the host has shown that its containers have exited.
	stopped bool
	// goingDown is true if the pod was to be evicted from a node that is going down, and interrupted if it is a Job's that then still ran.
	goingDown, interrupted bool
}

// seeKubelet takes in what a change to a terminating pod shows of the kubelet. before is the pod as last seen.
func (s *podSet) seeKubelet(p *pass.Pass, pod *pod, before *model.Pod, listed bool) {
	if pod.Finished && !before.Finished {
		s.kubeletSeenAt = p.Now
	}
	if !pod.termination.began.IsZero() || pod.ObservedGeneration == 0 || pod.ObservedGeneration < pod.Generation || pod.host.asked {
		return
	}
	if !listed {
		// A grace runs from when the kubelet hears of it.
		pod.GraceEnds = when.Later(pod.GraceEnds, p.Now.Add(pod.Granted))
	}
	pod.termination.began, s.kubeletSeenAt = pod.GraceEnds.Add(-pod.Granted), p.Now
}

// seeStopped takes in that terminating pods have exited, perhaps before the kubelet said that it knows of them.
// One that may have been killed is left to the kubelet to report, which can remove its containers at any moment.
func (s *podSet) seeStopped(p *pass.Pass, uids []string) {
	for _, uid := range uids {
		if pod := s.byUID[uid]; pod != nil && pod.awaited() && p.Now.Before(pod.status.Asked.Add(pod.Granted)) {
			pod.termination.stopped = true
			pod.termination.began = when.Soonest(pod.termination.began, when.Soonest(pod.requests.sent, pod.status.Asked))
		}
	}
}

// beganAt is when the kubelet began to stop a terminating pod, or zero if it has not. A kubelet
// that acknowledges nothing is taken at its word, for as long as it runs and the grace does.
func (t *takeover) beganAt(pod *pod, view pass.View, now time.Time) time.Time {
	asked := pod.GraceEnds.Add(-pod.Granted)
	silentByNature := pod.ObservedGeneration == 0 && (view.Node == nil || view.Node.Ready())
	if pod.termination.began.IsZero() && silentByNature && !pod.overdue(now) && (!t.kubeletStopped() || asked.Before(t.askedAt)) {
		return asked
	}
	return pod.termination.began
}

func (pod *pod) overdue(now time.Time) bool { return !now.Before(pod.GraceEnds.Add(overdueAfter)) }

// kubeletStalled reports whether the agent should take the place of a kubelet that leaves a terminating pod running.
func (t *takeover) kubeletStalled(p *pass.Pass, in input) bool {
	r, view := t.run, in.view
	visible := view.Listed && view.SilentSince.IsZero() && t.handover.state == unpaused
	if !visible || !r.situation.MayStopKubelet(t.options.Policy) {
		return false
	}
	quietSince := when.Later(when.Later(r.start, view.Regained), when.Later(t.handover.endsAt(), t.pods.kubeletSeenAt))
	var stalledAt, connectionNeeded time.Time
	if t.costs.API && !t.evictBy.IsZero() {
		connectionNeeded = when.Soonest(t.evictBy, t.lastSafe) // a pod that is only overdue is not worth the other pods' budgets
	}
	for _, pod := range t.pods.live {
		switch {
		case !pod.awaited() || pod.Finished:
		case t.beganAt(pod, view, p.Now).IsZero() && !pod.overdue(p.Now):
			stalledAt = when.Soonest(stalledAt, when.Later(quietSince, pod.status.Asked).Add(ackTimeout))
		default:
			lastFullGrace := r.opened[pod.status.Tier].End.Add(-pod.Granted) // it may never have been signalled
			overdueAt := when.Later(quietSince, pod.GraceEnds).Add(overdueAfter)
			stalledAt = when.Soonest(stalledAt, when.Later(overdueAt, when.Earlier(connectionNeeded, lastFullGrace)))
		}
	}
	if stalledAt.IsZero() {
		return false
	}
	if r.signal.IsZero() {
		stalledAt = when.Later(stalledAt, r.deadline.Add(-longestAway))
	}
	if hooksEnd := t.preStopHooksEnd(view, p.Now); !hooksEnd.IsZero() {
		stalledAt = when.Later(stalledAt, when.Soonest(hooksEnd, t.lastSafe))
	}
	return p.DueOrWake(stalledAt)
}

// preStopHooksEnd is when the kubelet is surely done with the hooks that it has begun, or zero. Its stop would abort them.
func (t *takeover) preStopHooksEnd(view pass.View, now time.Time) (end time.Time) {
	for _, pod := range t.pods.live {
		if pod.awaited() && pod.HasPreStop && !pod.Finished && !t.kubeletStopped() && !t.beganAt(pod, view, now).IsZero() {
			end = when.Later(end, when.Earlier(pod.GraceEnds, t.run.opened[pod.status.Tier].End))
		}
	}
	return end
}
