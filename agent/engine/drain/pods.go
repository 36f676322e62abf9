package drain

import (
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// podSet is the pods on the node as observed, in the order in which they were first seen.
type podSet struct {
	// byUID also holds the pods that have exited during the present drain.
	byUID map[string]*pod
	live  []*pod
	// facts is live as the planner takes it.
	facts  []*model.Pod
	exited []*pod
	// evicted holds the UIDs of the owners that have had a pod evicted in the present
	// drain, each with the time of that on the API server's clock, or zero.
	evicted map[string]time.Time
	// recalled are the graces that an earlier process granted, until the pods are listed.
	recalled map[string]pass.Grant
	// recalledPods are the facts that it knew, likewise.
	recalledPods map[string]model.Pod
	// unlisted are the pods that the runtime had before the API server had listed them.
	unlisted map[string]host
	// unsaved is true if facts have changed since the host was asked, at savedAt, to keep them.
	unsaved bool
	savedAt time.Time
	// changedAt is when the pods were last listed, or one was seen to change.
	changedAt time.Time
	// kubeletSeenAt is when the kubelet was last seen to act on a terminating pod.
	kubeletSeenAt time.Time
}

// compact takes the pods that are gone out of live, and makes facts match it.
func (s *podSet) compact() {
	s.live = slices.DeleteFunc(s.live, func(pod *pod) bool { return pod.state == gone })
	clear(s.facts)
	s.facts = s.facts[:0]
	for _, pod := range s.live {
		s.facts = append(s.facts, &pod.Pod)
	}
}

func (s *podSet) forgetDrain() {
	for _, pod := range s.exited {
		delete(s.byUID, pod.UID)
	}
	s.exited, s.unlisted = nil, nil
	clear(s.evicted)
	for _, pod := range s.live {
		if pod.objectless {
			delete(s.byUID, pod.UID)
			pod.state = gone
		} else {
			pod.forgetDrain()
		}
	}
	s.compact()
}

// list takes in every pod on the node.
func (s *podSet) list(p *pass.Pass, pods []*model.Pod) {
	listed := make(map[string]bool, len(pods))
	var arrived []*model.Pod
	for _, seen := range pods {
		listed[seen.UID] = true
		if s.byUID[seen.UID] == nil {
			arrived = append(arrived, seen)
		} else {
			s.see(p, seen, true)
		}
	}
	for _, pod := range s.live {
		if !listed[pod.UID] {
			s.remove(p, pod)
		} else if pass.NotHeard(pod.status.Answer) {
			pod.requests.retry.SkipWait() // the server is back
		}
	}
	// Arrivals come last, when it is known whose pods they replace.
	for _, seen := range arrived {
		s.see(p, seen, true)
	}
	s.recalled, s.recalledPods, s.changedAt = nil, nil, p.Now
}

// see takes in a pod from a watch, or from a list, whose news may be old.
func (s *podSet) see(p *pass.Pass, seen *model.Pod, listed bool) {
	s.changedAt = p.Now
	known := s.byUID[seen.UID]
	if known == nil {
		// Every pass compacts, but there are none while the Node is another machine's.
		if len(s.live) > 2*len(s.byUID) {
			s.compact()
		}
		// A pod that was created before the eviction, and only bound after it, replaces nothing.
		evictedAt, evicted := s.evicted[seen.Owner.UID]
		known = &pod{host: s.unlisted[seen.UID], successor: evicted && (seen.PerNode() || !seen.Created.Before(evictedAt))}
		s.byUID[seen.UID], s.live = known, append(s.live, known)
	}
	if known.state == gone {
		return
	}
	before := known.Pod
	known.Pod, known.objectless = *seen, false
	s.unsaved = s.unsaved || before.UID == "" || !maps.Equal(before.Labels, seen.Labels) || !maps.Equal(before.Annotations, seen.Annotations)
	// The answer to a request can be ahead of the watch, so terminating is never undone.
	known.Replacement, known.GraceEnds, known.Granted = before.Replacement, before.GraceEnds, before.Granted
	if before.Surging && !seen.Surging {
		known.requests.surgeUndone()
	}
	if seen.Ready && !before.Ready {
		known.volumes.retry()
	}
	if seen.Terminating() {
		grace, ends := s.graceOf(p, known, seen, listed)
		s.terminating(p, known, grace, ends, seen.GraceEnds.Add(-seen.Granted))
		s.seeKubelet(p, known, &before, listed)
	} else {
		known.runningAt = p.Now
	}
	if seen.Finalizing && !known.host.asked {
		known.toExited(p)
	}
}

// terminating takes in that a pod has been asked to stop, by bowout or by anyone.
// since is when, on the API server's clock, or zero.
func (s *podSet) terminating(p *pass.Pass, pod *pod, grace time.Duration, ends, since time.Time) {
	if !pod.toStopping(p, grace, ends) || pod.Unmanaged() {
		return
	}
	if _, known := s.evicted[pod.Owner.UID]; !known {
		s.evicted[pod.Owner.UID] = since
	}
}

// remove takes in that a pod's object is gone.
func (s *podSet) remove(p *pass.Pass, pod *pod) {
	if pod.state == gone {
		return
	}
	if done := pod.host.asked && pod.state == exited && pod.host.mounts == mountsNone; pod.host.present && !done {
		// With the kubelet stopped, the object's end says nothing of the containers or their volumes.
		pod.objectless = true
		return
	}
	if r := pod.requests; pod.mayHaveBeenAsked() {
		s.terminating(p, pod, r.grace, r.sent.Add(r.grace), time.Time{})
	}
	pod.toExited(p)
	pod.state = gone
	if pod.status.Exited.IsZero() {
		delete(s.byUID, pod.UID)
	} else {
		s.exited = append(s.exited, pod)
	}
}

// markReplacements finds the pods that it would be no use to evict: each took the
// place of an evicted one, and nothing would keep its own successor off the node.
func (d *Drainer) markReplacements(in input) {
	for _, pod := range d.pods.live {
		if pod.state != running {
			continue
		}
		ignoresCordon := pod.PerNode() || pod.IgnoresCordon && !pod.Unmanaged()
		pod.Replacement = pod.successor && (ignoresCordon || !in.marks.Cordoned) || ignoresCordon && d.followsEarlierProcess(pod, in)
	}
}

// followsEarlierProcess reports whether a pod was created after an earlier process began to evict its like.
func (d *Drainer) followsEarlierProcess(pod *pod, in input) bool {
	since := d.run.started
	if pod.PerNode() {
		since = in.demand.Sealed
	}
	return d.run.resumed && !since.IsZero() && pod.Created.After(since)
}
