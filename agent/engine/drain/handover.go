package drain

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

const (
	// restTime is how long the kubelet runs between pauses, to signal pods and renew its Lease.
	restTime = 2 * time.Second
	// signalTime is how long it gets to signal the pods that need no handover, before a pause.
	signalTime = time.Second
	// guardTime is how long after a pause's limit systemd has surely ended it.
	guardTime = 2 * time.Second
)

// handover pauses the kubelet so that evicted pods go on serving, and knows their Services. Of a pod it owns traffic.
type handover struct {
	*shared
	pause
	// The rest is of the present run. off is true once the kubelet could not be paused, or must not be.
	off             bool
	servicesFailure problem.Problem
}

func (h *handover) endRun() { h.off, h.servicesFailure = false, problem.Problem{} }

// holdsKubelet reports whether the kubelet may be paused.
func (h *handover) holdsKubelet(p *pass.Pass) bool {
	if h.state == unpaused {
		return false
	}
	return !h.leftToSystemd(p)
}

// sending takes in that a pod's request is about to be sent.
func (h *handover) sending(p *pass.Pass, pod *pod) {
	if h.awaits(pod) {
		pod.traffic.sentIn = h.since
	} else if pod.requests.sent.IsZero() {
		h.letSignal(p)
	}
}

type pauseState int

const (
	unpaused pauseState = iota
	pausing
	paused
	// mustResume has no request under way, and a kubelet that may still be paused.
	mustResume
	resuming
)

// pause is one pause of the kubelet, in which evicted pods go on serving. It
// outlives the run that began it, since the kubelet must always be resumed.
type pause struct {
	state pauseState
	// owner is the run that began the pause, and members are the pods that it is for.
	owner        *run
	members      []*pod
	since, limit time.Time
	// deadline is the run's, from which the limit was worked out.
	deadline time.Time
	// resumedAt is when the last pause ended.
	resumedAt time.Time
	// readyAt is when each Service was seen to have an endpoint elsewhere.
	readyAt map[pass.AwaitEndpoint]time.Time
	// notBefore is the earliest time for the next pause.
	notBefore time.Time
	retry     pass.Retry
	failure   problem.Problem
}

// begin asks for a pause, if the kubelet has run for long enough.
func (h *pause) begin(p *pass.Pass, r *run, pods []due, limit time.Time) {
	if !p.DueOrWake(h.notBefore) {
		return
	}
	*h = pause{state: pausing, owner: r, limit: limit, deadline: r.deadline, resumedAt: h.resumedAt, readyAt: map[pass.AwaitEndpoint]time.Time{}}
	for _, pod := range pods {
		h.members = append(h.members, pod.pod)
	}
	p.Do(pass.PauseKubelet{Until: limit})
}

// letSignal gives the kubelet time to signal a pod that has just been asked to stop.
func (h *pause) letSignal(p *pass.Pass) { h.notBefore = when.Later(h.notBefore, p.Now.Add(signalTime)) }

func (h *handover) began(p *pass.Pass, e pass.KubeletPaused) {
	if failure := e.Failure; failure.Code != "" {
		h.state, h.off, failure.Text = unpaused, h.off || h.owner == h.run, "pods are evicted with no handover: "+failure.Text
		p.Warn(pass.NoteCause, failure)
		return
	}
	h.state, h.since = paused, p.Now
	p.Tell(pass.NoteWaiting, "paused the kubelet for at most %s, so that %s can hand over", text.Brief(h.limit.Sub(p.Now)), text.Count(len(h.members), "pod"))
}

func (h *pause) awaitEndpoints(p *pass.Pass) {
	for _, pod := range h.members {
		for _, service := range pod.awaitedServices() {
			if _, asked := h.readyAt[service]; !asked {
				h.readyAt[service] = time.Time{}
				p.Do(service)
			}
		}
	}
}

func (h *pause) endpointReady(p *pass.Pass, e pass.EndpointReady) {
	if h.state == paused {
		h.readyAt[pass.AwaitEndpoint(e)] = p.Now
	}
}

// awaits reports whether a pod is still to be evicted in this pause.
func (h *pause) awaits(pod *pod) bool {
	return h.state == paused && slices.Contains(h.members, pod) && pod.inDrain() && !pod.traffic.sentIn.Equal(h.since)
}

// leftToSystemd reports whether the kubelet runs again although no resume has worked.
func (h *pause) leftToSystemd(p *pass.Pass) bool {
	if h.state != mustResume && h.state != resuming {
		return false
	}
	return p.DueOrWake(h.limit.Add(guardTime))
}

// endsAt is when the kubelet was last resumed, or will be at the latest.
func (h *pause) endsAt() time.Time {
	if h.state == unpaused {
		return h.resumedAt
	}
	return h.limit
}

// wanted reports whether the run still has the use, and the time, for the pause.
func (h *handover) wanted() bool {
	r := h.run
	return r == h.owner && !r.suspended && r.outcome == "" && !h.off && r.deadline.Equal(h.deadline)
}

// follow ends the pause once it has done its work, its time is up, or it is not wanted any more.
func (h *handover) follow(p *pass.Pass, demand pass.Demand, kubeletStopped bool) {
	if h.run != nil {
		// A power cut has no time for it, and from the unit's stop systemd would start nothing to end a pause.
		unresumable := h.leftToSystemd(p)
		h.off = h.off || demand.PowerCut || demand.Bypass || kubeletStopped || unresumable
	}
	if h.state == paused {
		h.awaitEndpoints(p)
		heardAt := h.limit
		timeUp, done := p.DueOrWake(h.limit), h.done(p)
		if !h.wanted() || timeUp || done {
			heardAt = p.Now
			h.end(p)
		}
		for _, pod := range h.pods.live {
			pod.putOffGrace(h.since, heardAt)
		}
	}
	retryDue := p.DueOrWake(h.retry.At)
	if h.state == mustResume && retryDue {
		h.state = resuming
		p.Do(pass.ResumeKubelet{})
	}
}

func (h *pause) done(p *pass.Pass) bool {
	return !slices.ContainsFunc(h.members, func(pod *pod) bool {
		if !pod.state.granted() {
			return h.awaits(pod) || pod.state == requested
		}
		return !h.handedOver(p, pod)
	})
}

// handedOver reports whether no node routes to an evicted pod any more, and its Services have somewhere else to go.
func (h *pause) handedOver(p *pass.Pass, pod *pod) bool {
	last := when.Later(pod.requests.sent, pod.requests.acceptedAt)
	for _, service := range pod.awaitedServices() {
		if h.readyAt[service].IsZero() {
			return false
		}
		last = when.Later(last, h.readyAt[service])
	}
	if pod.traffic.lookUp != servicesKnown {
		return false
	}
	return p.DueOrWake(last.Add(pod.traffic.lag))
}

func (h *pause) end(p *pass.Pass) {
	h.state = mustResume
	var outOfTime []string
	cutShort := p.Now.Before(h.limit)
	for _, pod := range h.members {
		if !pod.state.granted() || !pod.inDrain() {
			continue
		}
		end := pass.HandoverReplaced
		if !h.handedOver(p, pod) {
			end, outOfTime = pass.HandoverLimit, append(outOfTime, pod.ID())
		} else if pod.traffic.noReplacement != "" {
			end = pass.HandoverRouted
		}
		pod.status.Handover, pod.status.HandoverEnd = p.Now.Sub(h.since), end
		pod.tell(p, pass.NoteHandedOver, "served for "+text.Brief(pod.status.Handover).String()+" after its eviction, "+pod.explainHandover())
	}
	switch {
	case len(outOfTime) == 0:
	case cutShort:
		p.Warn(pass.NoteWaiting, problem.Warn(problem.HandoverTimedOut, "requests may fail, since the handover was cut short for "+text.Few(outOfTime), ""))
	default:
		p.Warn(pass.NoteWaiting, problem.Warn(problem.HandoverTimedOut, "requests may fail, since the handover ran out of time for "+text.Few(outOfTime),
			"give such a workload a second replica, or raise handover"))
	}
}

func (h *pause) resumed(p *pass.Pass, e pass.KubeletResumed) {
	if e.Failure.Code == "" {
		*h = pause{resumedAt: p.Now, notBefore: p.Now.Add(restTime)}
		return
	}
	h.state = mustResume
	h.retry.Fail(p, 100*time.Millisecond, time.Second)
	p.WarnOnce(pass.NoteCause, &h.failure, e.Failure)
}

// putOffGrace moves a grace that began in a pause to when the kubelet hears of it.
func (pod *pod) putOffGrace(pausedAt, heardAt time.Time) {
	if !pod.requests.acceptedAt.Before(pausedAt) {
		pod.traffic.heardAt = heardAt
	}
	if pod.state == stopping && !pod.GraceEnds.Before(pausedAt.Add(pod.Granted)) {
		pod.GraceEnds = heardAt.Add(pod.Granted)
	}
}

func (pod *pod) explainHandover() string {
	switch pod.status.HandoverEnd {
	case pass.HandoverReplaced:
		return "until its Services had a ready endpoint elsewhere"
	case pass.HandoverRouted:
		return "until it had left the routes; " + pod.traffic.noReplacement
	default:
		return "until the time was up"
	}
}

// wantsHandover reports whether a pod's eviction should come in a pause, as far as is known.
func (h *handover) wantsHandover(pod due, now time.Time) bool {
	r := h.run
	possible := h.options.Policy.Handover > 0 && !h.off && !r.situation.KubeletShutdown && !pod.entry.StopsKubelet
	serves := pod.Ready && (pod.traffic.lookUp != servicesKnown || len(pod.traffic.services) > 0)
	// A dry run cannot tell when these would pass.
	opaque := slices.Contains([]pass.AnswerKind{pass.Forbidden, pass.Deferred, pass.TwoBudgets, pass.NotStopping}, pod.status.Answer)
	hasTime := !r.hard() || pod.entry.LastFullGrace.Sub(now) >= pass.ShortestPause
	return possible && serves && !opaque && hasTime
}

// handOver pauses the kubelet for pods whose eviction is due. others are all the pods whose turn has come.
func (h *handover) handOver(p *pass.Pass, pods, others []due) {
	if len(pods) == 0 {
		return
	}
	limit := p.Now.Add(h.options.Policy.Handover)
	for _, pod := range pods {
		if h.run.hard() {
			limit = when.Earlier(limit, pod.entry.LastFullGrace.Add(-pass.ResumeTime))
			p.WakeAt(pod.entry.LastFullGrace.Add(time.Millisecond - pass.ShortestPause)) // from then it is evicted with none
		}
	}
	// No other request goes during the pause, so it ends before any is overdue.
	for _, pod := range others {
		lastSafe := pod.entry.LastSafe
		if pod.state.granted() || !lastSafe.After(p.Now) || h.wantsHandover(pod, p.Now) && pod.requests.budget == nil {
			continue
		}
		if lastSafe.Sub(p.Now) < pass.ShortestPause {
			p.WakeAt(lastSafe.Add(time.Millisecond))
			return
		}
		limit = when.Earlier(limit, lastSafe)
	}
	if p.DueOrWake(h.quietAt(pods, others)) {
		h.begin(p, h.run, pods, limit)
	}
}

// quietAt is when a pause for pods has waited long enough for all that should come before it.
func (h *handover) quietAt(pods, others []due) (at time.Time) {
	for _, pod := range pods {
		if pod.traffic.lookUp == servicesAsked {
			at = when.Later(at, pod.traffic.askedAt.Add(servicesTimeout))
		}
	}
	// One pause serves all the pods whose dry runs pass together, and the kubelet must hear of any other request first.
	for _, pod := range others {
		if pod.state == requested {
			at = when.Later(at, pod.requests.sent.Add(burstTime))
		}
	}
	// Such a pod has signals still to come, and the kubelet would take their delay out of its grace.
	// The wait has a limit, or one slow pod would use up the time that others' budgets need.
	for _, pod := range h.pods.live {
		if pod.state == stopping && (pod.HasPreStop || len(pod.Sidecars) > 0) {
			at = when.Later(at, pod.GraceEnds.Add(-max(0, pod.Granted-h.options.Policy.Handover)))
		}
	}
	return at
}
