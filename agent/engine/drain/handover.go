package drain

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// This file says who gets a pause, and when. Its rule is that a pause costs nothing that a plain eviction would have kept.
// A short pause only takes pods out of the routes. One that lingers also waits for replacements, or for a load balancer.

const (
	// signalTime is how long the kubelet gets to signal a pod, before a pause.
	signalTime = time.Second
	// shortPause is the most that a pause which may not linger lasts past its last eviction.
	shortPause = 2 * pass.RouteTime
	// beginTimeout is how long a pod that may lose by it waits for a pause to begin.
	beginTimeout = 3 * time.Second
	// guessedPace stands for a budget's pace until one of its pods has been refused.
	guessedPace = 30 * time.Second
)

// handover pauses the kubelet so that evicted pods go on serving, and knows their Services. Of a pod it owns traffic.
type handover struct {
	*shared
	pause
	supervised bool

	// The rest is of the present run. off is true once the kubelet could not be paused, or must not be.
	off                     bool
	servicesFailure, missed problem.Problem
}

func (h *handover) endRun() {
	h.off, h.servicesFailure, h.missed = false, problem.Problem{}, problem.Problem{}
}

func (h *handover) longest() time.Duration { return h.run.situation.Handover(h.options.Policy) }

// wants reports whether a pod's eviction should come in a pause, as far as is known.
func (h *handover) wants(pod due, now time.Time) bool {
	situation := &h.run.situation
	// A kubelet that is already late with its Lease, or hangs, is not to be held up further.
	kubeletFit := !situation.KubeletShutdown && (situation.Object == nil || situation.Object.Ready())
	if h.longest() == 0 || h.off || !kubeletFit || pod.entry.StopsKubelet || !pod.Ready || pod.refusalIsOpaque() {
		return false
	}
	if pod.entry.NoTimeToHandOver || pod.hard && h.evictBy(pod).Sub(now) < pass.ShortestPause {
		return false
	}
	if pod.traffic.pending(now) {
		return pod.Annotations[model.HandoverKey] != "false"
	}
	until := h.waitUntried(pod)
	return h.needs(pod.pod) && (until.IsZero() || now.Before(until))
}

// needs reports whether the pod's requests would gain by a pause.
func (h *handover) needs(pod *pod) bool {
	return h.run.situation.JudgeHandover(h.options.Policy, &pod.Pod, pod.traffic.Backend) == plan.HandsOver
}

// evictBy is the latest time for a pod's eviction that keeps its grace, and leaves its budget the time for the pods behind it.
// It is zero with no hard deadline.
func (h *handover) evictBy(pod due) time.Time {
	by, budget := pod.entry.LastFullGrace, pod.requests.pacedBy
	if !pod.hard || budget == nil || budget.pace == 0 {
		return by
	}
	var needed time.Duration
	for _, other := range h.pods.live {
		if other != pod.pod && other.requests.pacedBy == budget && !other.state.granted() {
			needed += budget.pace * 5 / 4 // no two replacements take the same time
		}
	}
	return when.Earlier(by, h.lastEviction(pod).Add(-needed))
}

// lastEviction is how long the pod's budget can be waited for. No eviction works once a kept pod's stop has cut the connection.
func (h *handover) lastEviction(pod due) time.Time {
	last := pod.entry.LastSafe
	for _, other := range h.run.planned {
		if h.supervised && other.entry.StopsKubelet && other.entry.Tier == pod.entry.Tier {
			last = when.Earlier(last, other.entry.LastSafe)
		}
	}
	return last
}

// mayNeed is the time that a budget may need for the pods behind one that has not been tried. Until one is refused nothing shows
// their pace, and without the right to list budgets not even whether they have one.
func (h *handover) mayNeed(pod due) (needed time.Duration) {
	if !pod.hard || !pod.requests.sent.IsZero() || pod.traffic.Unbudgeted {
		return 0
	}
	behind := false
	for _, other := range h.run.planned {
		behind = behind || other.pod == pod.pod
		switch dueLater := other.entry.Queued || other.entry.Tier > pod.entry.Tier && !other.PerNode(); {
		case other.pod == pod.pod || !dueLater && (!behind || other.entry.Tier != pod.entry.Tier):
		case other.Namespace != pod.Namespace || !other.evictable() || other.state.granted() || other.traffic.Unbudgeted:
		case other.Owner != pod.Owner:
			needed += guessedPace / 4 // they seldom share one
		case other.replacedOnceGone():
			needed += guessedPace + other.Grace
		default:
			needed += guessedPace
		}
	}
	return needed
}

// waitUntried is when a pod stops waiting for a pause to begin, for the sake of the pods behind it, or zero.
func (h *handover) waitUntried(pod due) time.Time {
	if pod.traffic.waitsSince.IsZero() {
		return time.Time{}
	}
	needed := h.mayNeed(pod)
	if needed == 0 {
		return time.Time{}
	}
	return when.Later(pod.traffic.waitsSince.Add(beginTimeout), pod.entry.LastSafe.Add(-needed-pass.ShortestPause))
}

// handOver pauses the kubelet for the pods whose eviction awaits that. hooked are pods that need no handover, and whose
// stop would keep a pause from beginning for as long as it lasts, or that would be away for all of it. It reports whether those are to wait for this one.
func (h *handover) handOver(p *pass.Pass, pods, hooked []due) (hookedWait bool) {
	if len(pods) == 0 {
		return false
	}
	for _, pod := range slices.Concat(pods, hooked) {
		pod.traffic.waitsSince = cmp.Or(pod.traffic.waitsSince, p.Now)
		p.WakeAt(pod.traffic.waitsSince.Add(beginTimeout))
		p.WakeAt(h.waitUntried(pod))
	}
	members := make([]*pod, len(pods))
	for i, pod := range pods {
		members[i] = pod.pod
		p.WakeAt(h.evictBy(pod).Add(time.Millisecond - pass.ShortestPause)) // from then it is evicted with none
	}
	anyShort := slices.ContainsFunc(members, func(pod *pod) bool { return !h.lingersFor(pod) || pod.traffic.pending(p.Now) })
	limit, signalledAt := when.Soonest(p.Now.Add(h.longest()), h.dueLimit(p)), h.signalledAt()
	p.WakeAt(signalledAt)
	// Such a pod waits for one pause, and only if that begins soon.
	waitedEnough := func(pod due) bool {
		return h.resumedAt.After(pod.traffic.waitsSince) || !when.Later(p.Now, signalledAt).Before(pod.traffic.waitsSince.Add(beginTimeout))
	}
	if !anyShort && !h.mayLinger(p, members) || limit.Sub(p.Now) < min(pass.RouteTime, h.longest()) || slices.ContainsFunc(hooked, waitedEnough) {
		return false
	}
	if p.DueOrWake(when.Later(signalledAt, h.answeredAt(pods))) {
		h.begin(p, h.run, members, limit)
	}
	return true
}

// lingersFor reports whether a pod's handover may take much longer than the routes do.
func (h *handover) lingersFor(pod *pod) bool {
	return pod.traffic.AwaitsReplacement() || h.routeTime(pod) > pass.RouteTime
}

// mayLinger reports whether no other pod would lose by a long pause for these members.
func (h *handover) mayLinger(p *pass.Pass, members []*pod) bool {
	lingering := func(pod *pod) bool { return slices.Contains(members, pod) && h.lingersFor(pod) }
	// lastChance is when a whole pause must begin for the members that linger, and hurry is when some other pod must be signalled.
	var lastChance, hurry time.Time
	budgetWaits := map[string]bool{}
	for _, pod := range h.run.due {
		member, by := slices.Contains(members, pod.pod), h.evictBy(pod)
		switch r := &pod.requests; {
		case lingering(pod.pod):
			lastChance = when.Soonest(lastChance, by)
		case member && !pod.refusedIn(h.since):
			hurry = when.Soonest(hurry, by)
			budgetWaits[pod.Namespace] = budgetWaits[pod.Namespace] || !pod.state.granted()
		case pod.state.granted() || !pod.evictable():
		case !r.sent.IsZero():
			budgetWaits[pod.Namespace] = budgetWaits[pod.Namespace] || r.pacedBy != nil || pod.state == requested
		case pod.hard && h.mayNeed(pod) > 0 && pod.entry.LastSafe.Add(-h.mayNeed(pod)).Sub(p.Now) < h.longest()+pass.ShortestPause:
			return false
		default:
			hurry = when.Soonest(hurry, by)
		}
	}
	whole := h.longest() + pass.ShortestPause
	canWait := true
	if !lastChance.IsZero() {
		canWait = !p.DueOrWake(lastChance.Add(-whole))
	}
	if canWait && !hurry.IsZero() && hurry.Sub(p.Now) < whole {
		return false
	}
	// A pod that is replaced only once it is gone is away for as long as the pause lasts. Only a budget's pods are worth a whole handover.
	return !slices.ContainsFunc(h.pods.live, func(pod *pod) bool {
		leaving := pod.stillStopping() && pod.state != unconfirmed || pod.state == requested && !pod.requests.dryRun ||
			slices.Contains(members, pod) && !pod.refusedIn(h.since)
		return leaving && pod.replacedOnceGone() && !lingering(pod) && (canWait || budgetWaits[pod.Namespace])
	})
}

// replacedOnceGone reports whether the pod starts elsewhere only after the kubelet has stopped it.
func (pod *pod) replacedOnceGone() bool {
	moves := !pod.Pinned && !pod.LocalVolume && !pod.PerNode() && !pod.Unmanaged()
	return moves && (pod.Owner.Kind == "StatefulSet" || len(pod.Claims) > 0)
}

// evictable reports whether nothing but the API server's answer stands between the pod and its eviction.
func (pod due) evictable() bool { return pod.byAPI() && pod.entry.Verdict == model.Evict }

// dueLimit is when a pause must end for the pods that are due, since it holds their requests up. It is zero if it never must.
func (h *handover) dueLimit(p *pass.Pass) (limit time.Time) {
	for _, pod := range h.run.due {
		switch refused := pod.requests.budget != nil || pod.refusalIsOpaque(); {
		case !pod.hard || pod.state.granted():
		case pod.evictable() && !refused:
			limit = when.Soonest(limit, h.evictBy(pod).Add(-pass.ResumeTime))
		case pod.entry.LastSafe.After(p.Now) || pod.byAPI() && !pod.entry.Override.IsZero():
			limit = when.Soonest(limit, pod.entry.LastSafe.Add(-pass.ResumeTime))
			p.WakeAt(pod.entry.LastSafe)
		}
	}
	return limit
}

// lingerLimit is when a pause that lingers must end for the pods that are still to be signalled, or zero. It leaves the time to find
// that the kubelet hangs. A pod whose grace is longer than the time keeps its tier's share, as it does behind any slow pod.
func (h *handover) lingerLimit() (limit time.Time) {
	for _, pod := range h.run.planned {
		unsignalled := pod.entry.Unasked() && !pod.state.granted() || slices.Contains(h.members, pod.pod)
		if unsignalled && pod.entry.LastFullGrace.After(h.since) {
			limit = when.Soonest(limit, pod.entry.LastFullGrace.Add(-pass.ResumeTime-ackTimeout))
		}
	}
	return limit
}

// signalledAt is when the kubelet has surely sent every signal that it owes to a terminating pod.
// It takes any delay of one out of the pod's grace, and the pod meanwhile runs beside its replacement.
func (h *handover) signalledAt() (at time.Time) {
	for _, pod := range h.pods.live {
		graceEnds, grace := pod.GraceEnds, pod.Granted
		switch {
		case pod.awaitsProof():
			graceEnds, grace = pod.acceptedGraceEnds(), pod.requests.grace
		case pod.state != stopping || pod.Finished:
			continue
		}
		began := graceEnds.Add(-grace)
		switch {
		case len(pod.Sidecars) > 0 || pod.HasPreStop && pod.PreStopSleep == 0:
			at = when.Later(at, graceEnds.Add(signalTime))
		case pod.HasPreStop:
			at = when.Later(at, began.Add(min(pod.PreStopSleep, grace)+signalTime))
		}
		if pod.ObservedGeneration > 0 && pod.termination.began.IsZero() {
			at = when.Later(at, began.Add(ackTimeout))
		}
	}
	return at
}

// answeredAt is when a pause for pods has waited long enough for the answers that are on their way.
func (h *handover) answeredAt(pods []due) (at time.Time) {
	for _, pod := range pods {
		if pod.traffic.lookUp == servicesAsked {
			at = when.Later(at, pod.traffic.askedAt.Add(servicesTimeout))
		}
	}
	for _, pod := range h.run.due {
		switch r := &pod.requests; {
		case pod.state != requested:
		case r.dryRun: // one pause serves all the pods whose dry runs pass together
			at = when.Later(at, r.sent.Add(burstTime))
		default:
			at = when.Later(at, r.sent.Add(evictionTimeout))
		}
	}
	return at
}
