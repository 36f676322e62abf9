package drain

import (
	"cmp"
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
	// restartTime is that after a container has exited, for it to be started again.
	restartTime = 5 * time.Second
	// acceptTimeout is how long a pause waits for the answer to an eviction, which a busy server may be slow to give.
	acceptTimeout = shortPause
	// guardTime is how long after a pause's limit systemd has surely ended it.
	guardTime = 2 * time.Second
)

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
	// lingers is true once it may wait for more than the routes. lastSent is when a member's eviction last was.
	lingers  bool
	lastSent time.Time
	// exited names a container that has exited meanwhile.
	exited string
	// deadline is the run's, from which the limit was worked out.
	deadline time.Time
	// resumedAt is when the last pause ended.
	resumedAt time.Time
	// services are those of the members.
	services map[pass.FollowEndpoints]*endpoints
	// notBefore is the earliest time for the next pause.
	notBefore time.Time
	retry     pass.Retry
	failure   problem.Problem
}

// endpoints is what a pause has seen of a Service.
type endpoints struct {
	// servedSince is zero unless it has a ready endpoint elsewhere now.
	servedSince time.Time
	// here names the pods of this node that it has routed to since changedAt.
	here      []string
	changedAt time.Time
}

// holdsKubelet reports whether the kubelet may be paused.
func (h *pause) holdsKubelet(p *pass.Pass) bool {
	if h.state == unpaused {
		return false
	}
	return !h.leftToSystemd(p)
}

// begin asks for a pause, if the kubelet has run for long enough.
func (h *pause) begin(p *pass.Pass, r *run, members []*pod, limit time.Time) {
	if !p.DueOrWake(h.notBefore) {
		return
	}
	*h = pause{state: pausing, owner: r, members: members, limit: limit, deadline: r.deadline, resumedAt: h.resumedAt, services: map[pass.FollowEndpoints]*endpoints{}}
	p.Do(pass.PauseKubelet{Until: limit})
}

func (h *handover) began(p *pass.Pass, e pass.KubeletPaused) {
	if failure := e.Failure; failure.Code != "" {
		h.state, h.off, failure.Text = unpaused, h.off || h.owner == h.run, "pods are evicted with no handover: "+failure.Text
		p.Warn(pass.NoteCause, failure)
		return
	}
	h.state, h.since, h.lastSent, h.limit = paused, p.Now, p.Now, when.Soonest(h.limit, e.Until)
	h.supervised = e.Supervised
	p.Tell(pass.NoteWaiting, "paused the kubelet for at most %s, so that %s can hand over", text.Brief(h.limit.Sub(p.Now)), text.Count(len(h.members), "pod"))
	var await pass.AwaitExit
	for _, pod := range slices.Concat(h.pods.live, h.pods.exited) {
		if pod.state.granted() || pod.RestartPolicy == "Never" {
			await.Stopping = append(await.Stopping, pod.UID)
		}
	}
	p.Do(await)
}

// sending takes in that a pod's request is about to be sent.
func (h *handover) sending(p *pass.Pass, pod due) {
	if h.awaits(pod.pod) {
		pod.traffic.sentIn, h.lastSent = h.since, p.Now
	} else if pod.requests.sent.IsZero() {
		h.letSignal(p)
	}
}

// evicted takes in an accepted eviction, and says so if the pod has had to go without the pause that it waited for.
func (h *handover) evicted(p *pass.Pass, pod *pod) {
	h.letSignal(p)
	inPause := h.state != unpaused && slices.Contains(h.members, pod)
	if h.run != nil && !h.off && !inPause && !pod.traffic.waitsSince.IsZero() && len(pod.traffic.Services) > 0 && h.needs(pod) {
		pod.status.HandoverEnd = pass.HandoverCut
		p.WarnOnce(pass.NoteWaiting, &h.missed, problem.Warn(problem.HandoverTimedOut,
			"requests may fail, since other pods or the time left allowed no pause for "+pod.ID(), "give it a preStop sleep and a second replica"))
	}
}

// letSignal gives the kubelet time to signal a pod that has just been asked to stop.
func (h *pause) letSignal(p *pass.Pass) { h.notBefore = when.Later(h.notBefore, p.Now.Add(signalTime)) }

func (h *pause) followEndpoints(p *pass.Pass) {
	for _, pod := range h.members {
		for _, service := range pod.services() {
			if h.services[service] == nil {
				h.services[service] = &endpoints{}
				p.Do(service)
			}
		}
	}
}

func (h *pause) seeEndpoints(p *pass.Pass, e pass.EndpointsSeen) {
	seen := h.services[e.Service]
	if seen == nil {
		return
	}
	if seen.servedSince = cmp.Or(seen.servedSince, p.Now); !e.Elsewhere {
		seen.servedSince = time.Time{}
	}
	if !slices.Equal(seen.here, e.Here) {
		seen.here, seen.changedAt = e.Here, p.Now
	}
}

// awaits reports whether a pod is to be evicted in this pause, and has not been tried yet.
func (h *handover) awaits(pod *pod) bool {
	member := h.state == paused && slices.Contains(h.members, pod) && pod.inDrain()
	return member && !pod.traffic.sentIn.Equal(h.since) && (h.lingers || !h.lingersFor(pod))
}

// refusedIn reports whether the pod was tried in the pause that began at a time, and refused.
func (pod *pod) refusedIn(since time.Time) bool {
	return !since.IsZero() && pod.traffic.sentIn.Equal(since) && !pod.state.granted() && (pod.state != requested || pod.requests.dryRun)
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

// follow ends the pause once it has done its work, its time is up, or it would cost something.
func (h *handover) follow(p *pass.Pass, demand pass.Demand, kubeletStopped bool) {
	if h.run != nil {
		// A power cut has no time for it, and from the unit's stop systemd would start nothing to end a pause.
		unresumable := h.leftToSystemd(p)
		h.off = h.off || demand.PowerCut || demand.Bypass || kubeletStopped || unresumable
	}
	if h.state == paused {
		heardAt := h.limit
		if why, over := h.over(p); over {
			heardAt = p.Now
			h.end(p, why)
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

// over reports whether the pause must end now. why is empty unless that cuts it short.
func (h *handover) over(p *pass.Pass) (why string, over bool) {
	r := h.run
	if r != h.owner || r.suspended || r.outcome != "" || h.off || !r.deadline.Equal(h.deadline) {
		return "the drain has changed", true
	}
	h.lingers = h.lingers || h.mayLinger(p, h.members)
	h.followEndpoints(p)
	limit := h.lastSent.Add(shortPause)
	for _, pod := range h.members {
		limit = when.Later(limit, pod.requests.acceptedAt.Add(shortPause))
	}
	if h.lingers {
		limit = when.Soonest(h.limit, when.Later(limit, when.Soonest(h.limit, h.lingerLimit())))
	}
	timeUp, done, needed := p.DueOrWake(h.limit), h.done(p), p.DueOrWake(when.Soonest(limit, h.dueLimit(p)))
	stray := func(pod *pod) bool { return pod.requests.acceptedAt.After(h.since) && !slices.Contains(h.members, pod) }
	switch {
	case timeUp || done:
		return "", true
	case h.exited != "":
		return h.exited + " has exited, and needs the kubelet", true
	case needed || slices.ContainsFunc(h.pods.live, stray):
		return "other pods need the kubelet", true
	}
	return "", false
}

// done reports whether every evicted member has handed over, and no other is about to be evicted.
func (h *handover) done(p *pass.Pass) bool {
	unanswered := p.DueOrWake(h.lastSent.Add(acceptTimeout))
	return !slices.ContainsFunc(h.members, func(pod *pod) bool {
		if pod.state.granted() {
			return !h.handedOver(p, pod)
		}
		stillDue := slices.ContainsFunc(h.run.due, func(d due) bool { return d.pod == pod }) // its volume may have turned out to be local
		return !unanswered && (h.awaits(pod) && stillDue || pod.state == requested && !pod.requests.dryRun)
	})
}

// handedOver reports whether no node routes to an evicted pod any more, and its Services have somewhere else to go.
func (h *handover) handedOver(p *pass.Pass, pod *pod) bool {
	t, last := &pod.traffic, when.Later(pod.requests.sent, pod.requests.acceptedAt)
	if t.NoReplacement == "" && len(t.Services) == 0 && t.Unread {
		return false
	}
	for _, service := range pod.services() {
		seen := h.services[service]
		if seen == nil || slices.Contains(seen.here, pod.Name) || t.NoReplacement == "" && seen.servedSince.IsZero() {
			return false
		}
		if last = when.Later(last, seen.changedAt); t.NoReplacement == "" {
			last = when.Later(last, seen.servedSince)
		}
	}
	// An agent that hung past the limit has not seen the pod serve that long.
	at := last.Add(h.routeTime(pod))
	routed := p.DueOrWake(at)
	return routed && !at.After(h.limit)
}

// end takes the reason for cutting the pause short, if there is one.
func (h *handover) end(p *pass.Pass, why string) {
	h.state = mustResume
	if h.run != h.owner {
		return
	}
	var unfinished []string
	for _, pod := range h.members {
		if !pod.state.begun() || !pod.inDrain() || !pod.traffic.sentIn.Equal(h.since) {
			continue
		}
		end, until := pass.HandoverReplaced, "its Services had a ready endpoint elsewhere"
		switch handedOver := h.handedOver(p, pod); {
		case !handedOver && why != "":
			end, until, unfinished = pass.HandoverCut, "it was cut short", append(unfinished, pod.ID())
		case !handedOver:
			end, until, unfinished = pass.HandoverLimit, "the time was up", append(unfinished, pod.ID())
		case pod.traffic.NoReplacement != "":
			end, until = pass.HandoverRouted, "it had left the routes; "+pod.traffic.NoReplacement
		}
		pod.status.Handover, pod.status.HandoverEnd = when.Earlier(p.Now, h.limit).Sub(h.since), end
		pod.tell(p, pass.NoteHandedOver, "served for "+text.Brief(pod.status.Handover).String()+" after its eviction, until "+until)
	}
	switch {
	case len(unfinished) == 0:
	case why != "":
		p.Warn(pass.NoteWaiting, problem.Warn(problem.HandoverTimedOut, "requests may fail, since the handover was cut short for "+text.Few(unfinished)+": "+why, ""))
	default:
		p.Warn(pass.NoteWaiting, problem.Warn(problem.HandoverTimedOut, "requests may fail, since the handover ran out of time for "+text.Few(unfinished),
			"give such a workload a second replica on another node"))
	}
}

func (h *pause) seeExit(e pass.ContainerExited) {
	if h.state == paused {
		h.exited = cmp.Or(e.Name, "a container")
	}
}

func (h *pause) resumed(p *pass.Pass, e pass.KubeletResumed) {
	if e.Failure.Code == "" {
		rest := restTime
		if h.exited != "" {
			rest = restartTime
		}
		*h = pause{resumedAt: p.Now, notBefore: p.Now.Add(rest)}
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
