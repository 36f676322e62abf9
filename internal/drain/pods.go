package drain

import (
	"slices"
	"time"

	"bowout/agent/plan"
	"bowout/internal/pass"
	"bowout/internal/when"
)

// podSet is the pods on the node as observed, in the order in which they were first seen.
type podSet struct {
	// byUID also holds the pods that have exited during the present drain.
	byUID map[string]*pod
	live  []*pod
	// facts is live as the planner takes it.
	facts  []*plan.Pod
	exited []*pod
	// evicted holds the UIDs of the owners that have had a pod evicted in the present drain.
	evicted map[string]bool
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
	s.exited = nil
	clear(s.evicted)
	for _, pod := range s.live {
		pod.forgetDrain()
	}
}

// list takes in every pod on the node.
func (s *podSet) list(p *pass.Pass, pods []*plan.Pod) {
	listed := make(map[string]bool, len(pods))
	var arrived []*plan.Pod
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
		} else if pod.status.Answer == pass.Unreachable {
			pod.requests.retry.At = time.Time{} // the server is back
		}
	}
	// Arrivals come last, when it is known whose pods they replace.
	for _, seen := range arrived {
		s.see(p, seen, true)
	}
}

// see takes in a pod from a watch, or from a list, whose news may be old.
func (s *podSet) see(p *pass.Pass, seen *plan.Pod, listed bool) {
	known := s.byUID[seen.UID]
	if known == nil {
		// Every pass compacts, but there are none while the Node is another machine's.
		if len(s.live) > 2*len(s.byUID) {
			s.compact()
		}
		known = &pod{Pod: plan.Pod{Replacement: s.evicted[seen.Owner.UID]}}
		s.byUID[seen.UID], s.live = known, append(s.live, known)
	}
	if known.state == gone {
		return
	}
	before := known.Pod
	known.Pod = *seen
	// The answer to an eviction can be ahead of the watch, so terminating is never undone.
	known.Replacement, known.GraceEnds, known.Granted = before.Replacement, before.GraceEnds, before.Granted
	if seen.Ready && !before.Ready {
		known.volumes.retry()
	}
	if seen.Terminating() {
		// Our own clock is safer than the server's, if the news is fresh.
		ends := p.Now.Add(seen.Granted)
		if listed {
			ends = when.Earlier(ends, when.Monotonic(seen.GraceEnds, p.Now))
		}
		s.terminating(p, known, seen.Granted, ends)
	}
	if seen.Finalizing {
		known.toExited(p)
	}
}

// terminating takes in that a pod has been asked to stop, by bowout or by anyone.
func (s *podSet) terminating(p *pass.Pass, pod *pod, grace time.Duration, ends time.Time) {
	if pod.toStopping(p, grace, ends) && !pod.Unmanaged() {
		s.evicted[pod.Owner.UID] = true
	}
}

// remove takes in that a pod's object is gone.
func (s *podSet) remove(p *pass.Pass, pod *pod) {
	if pod.state == gone {
		return
	}
	if r := pod.requests; pod.mayHaveBeenAsked() {
		s.terminating(p, pod, r.grace, r.sent.Add(r.grace))
	}
	pod.toExited(p)
	pod.state = gone
	if pod.status.Exited.IsZero() {
		delete(s.byUID, pod.UID)
	} else {
		s.exited = append(s.exited, pod)
	}
}

// spotReplacements finds the pods that replace those which an earlier process
// evicted. That process began at started, and its per-node pods at sealed.
func (s *podSet) spotReplacements(started, sealed time.Time) {
	for _, pod := range s.live {
		since := started
		if pod.PerNode() {
			since = sealed
		}
		comesBack := pod.PerNode() || pod.IgnoresCordon && !pod.Unmanaged()
		if pod.state == running && comesBack && !since.IsZero() && pod.Created.After(since) {
			pod.Replacement = true
		}
	}
}
