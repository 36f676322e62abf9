package drain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// host is what is known of a pod on the host itself, from when the kubelet is stopped.
type host struct {
	// found is true if the pod had a container then, running or not.
	found bool
	// present is true if one was running or a volume was mounted, and mounted if the latter.
	present, mounted bool
	// asked is true once the host has been asked to stop it.
	asked  bool
	mounts mounts
	move   move
}

// mounts is the state of a stopped pod's volumes, which no kubelet will unmount.
type mounts int

const (
	mountsNone mounts = iota
	mountsLeaving
	mountsStuck
)

// move is the state of the eviction that follows a stop in place.
type move int

const (
	moveNeedless move = iota
	moveWanted
	moveUnderWay
)

// findOnHost takes in the pods that the runtime has. Of those that are not known, it adds the ones that adopt picks.
func (s *podSet) findOnHost(p *pass.Pass, found []*model.Pod, adopt func(*model.Pod) bool) {
	s.unlisted = map[string]host{}
	for _, seen := range found {
		known, present := s.byUID[seen.UID], !seen.Finished || seen.HasVolumes()
		// A forced delete removes the object and leaves the containers.
		if adopt(seen) && present && (known == nil || known.state == gone) {
			s.exited = slices.DeleteFunc(s.exited, func(pod *pod) bool { return pod == known })
			known = s.adopt(p, seen)
		}
		if known != nil {
			known.host.found, known.host.present, known.host.mounted = true, present, seen.HasVolumes()
		} else {
			s.unlisted[seen.UID] = host{found: true, present: present, mounted: seen.HasVolumes()}
		}
	}
}

// adopt prefers what an earlier process knew of a pod, since the runtime knows no owners or priorities.
func (s *podSet) adopt(p *pass.Pass, seen *model.Pod) *pod {
	adopted := &pod{Pod: *seen, objectless: true}
	if facts, ok := s.recalledPods[seen.UID]; ok {
		adopted.Pod = facts
	}
	adopted.Finished, adopted.Finalizing, adopted.GraceEnds = false, false, time.Time{}
	if grant, ok := s.recalled[seen.UID]; ok && !grant.Unproven {
		adopted.toStopping(p, grant.Grace, grant.Ends)
		adopted.deleted = false // the grace may be that of a stop in place
	}
	delete(s.recalled, seen.UID)
	s.byUID[seen.UID], s.live = adopted, append(s.live, adopted)
	return adopted
}

// showHost puts what the host and the look-ups have said into the planner's facts, which the watch may have overwritten.
func (s *podSet) showHost(node string, kubeletStopped bool) {
	for _, pod := range s.live {
		inPlace := pod.host.asked
		neverStarted := kubeletStopped && pod.Pending && !pod.host.found && !pod.deleted
		pod.Stopped = neverStarted || inPlace && pod.state == exited
		pod.InlineCSI = pod.InlineCSI || pod.host.mounted // as an NFS volume with no claim is
		pod.Unconfirmed, pod.GivenUp = inPlace && pod.state == unconfirmed, pod.state == unconfirmed
		pod.BudgetPassed, pod.LocalVolume = pod.permit.passed, pod.volumes.local
		if pod.objectless {
			pod.Node = node
		}
	}
}

// withMounts names the volumes, of pods that were stopped through the host, that are in a state.
func (s *podSet) withMounts(state mounts) (names []string) {
	for _, pod := range s.live {
		stillStopping := state == mountsLeaving && pod.state == stopping && pod.HasVolumes() && pod.inDrain()
		if pod.host.mounts == state || stillStopping {
			names = append(names, cmp.Or(strings.Join(pod.Claims, " or "), "a volume")+" of "+pod.ID())
		}
	}
	return names
}
