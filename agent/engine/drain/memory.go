package drain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/when"
)

// graceOf times the grace of a pod that is seen terminating. The API server's
// clock is the last resort, since this host's may disagree with it.
func (s *podSet) graceOf(p *pass.Pass, known *pod, seen *model.Pod, listed bool) (time.Duration, time.Time) {
	grant, recalled := s.recalled[seen.UID]
	switch r := known.requests; {
	case recalled:
		return grant.Grace, grant.Ends
	case known.probablyStopping():
		return r.grace, known.acceptedGraceEnds()
	case !listed:
		return seen.Granted, p.Now.Add(seen.Granted)
	}
	ends := when.Earlier(p.Now.Add(seen.Granted), when.Monotonic(seen.GraceEnds, p.Now))
	ends = when.Later(ends, known.runningAt.Add(seen.Granted))
	if known.mayHaveBeenAsked() {
		ends = when.Later(ends, known.requests.sent.Add(seen.Granted))
	}
	return seen.Granted, ends
}

// grants lists the graces that are running, or probably are.
func (s *podSet) grants(now time.Time) []pass.Grant {
	grants := sorting.Collect(maps.Values(s.recalled), func(a, b pass.Grant) int { return cmp.Compare(a.UID, b.UID) })
	for _, pod := range s.live {
		switch r := pod.requests; {
		case pod.awaited():
			grants = append(grants, pass.Grant{UID: pod.UID, Grace: pod.Granted, Ends: pod.GraceEnds})
		case pod.probablyStopping():
			grants = append(grants, pass.Grant{UID: pod.UID, Grace: r.grace, Ends: pod.acceptedGraceEnds(), Unproven: true})
		}
	}
	return slices.DeleteFunc(grants, func(grant pass.Grant) bool { return !grant.Ends.After(now) })
}

// rememberGraces has the host keep the graces, since a process that takes over may
// have no API server to ask, or a clock that disagrees with it.
func (d *Drainer) rememberGraces(p *pass.Pass) {
	if d.options.Command {
		return
	}
	grants := d.pods.grants(p.Now)
	for _, pod := range d.pods.live {
		switch r := pod.requests; {
		case pod.state == requested && !r.dryRun && !pass.NotHeard(pod.status.Answer):
			// A crash can come between a request and its answer.
			grants = append(grants, pass.Grant{UID: pod.UID, Grace: r.grace, Ends: r.sent.Add(r.grace), Unproven: true})
		case pod.state == stopping && !pod.inDrain() && pod.GraceEnds.After(p.Now):
			// The next drain waits for this grace too, whoever granted it.
			grants = append(grants, pass.Grant{UID: pod.UID, Grace: pod.Granted, Ends: pod.GraceEnds})
		}
	}
	if !slices.Equal(grants, d.remembered) {
		d.remembered = grants
		p.Do(pass.RememberGraces{Grants: grants})
	}
}

// recall takes in the graces of an earlier process, before or after its pods are seen.
func (s *podSet) recall(grants []pass.Grant) {
	s.recalled = map[string]pass.Grant{}
	for _, grant := range grants {
		if pod := s.byUID[grant.UID]; pod != nil && pod.Terminating() {
			pod.GraceEnds = when.Later(pod.GraceEnds, grant.Ends)
		} else if s.changedAt.IsZero() {
			s.recalled[grant.UID] = grant
		}
	}
}

// doubtRecalled takes in that the kubelet may have restarted the pods that an earlier process was stopping in place.
func (s *podSet) doubtRecalled() {
	for uid, grant := range s.recalled {
		grant.Unproven = true
		s.recalled[uid] = grant
	}
}

// rememberEvery spaces the writes of the pods' facts on a node where pods come and go.
const rememberEvery = 2 * time.Second

// rememberPods has the host keep the pods' facts whenever they have changed.
func (d *Drainer) rememberPods(p *pass.Pass) {
	s := &d.pods
	// A shutdown has no time for it.
	inShutdown := d.run != nil && !d.run.signal.IsZero()
	if d.options.Policy.InPlace == "" || d.options.Command || !s.unsaved || inShutdown {
		return
	}
	if !p.DueOrWake(s.savedAt.Add(rememberEvery)) {
		return
	}
	pods := make([]model.Pod, len(s.live))
	for i, pod := range s.live {
		pods[i] = pod.Pod
	}
	s.unsaved, s.savedAt = false, p.Now
	p.Do(pass.RememberPods{Pods: pods})
}

func (s *podSet) recallPods(pods []model.Pod) {
	if !s.changedAt.IsZero() {
		return // the API server has been quicker
	}
	s.recalledPods = map[string]model.Pod{}
	for _, facts := range pods {
		s.recalledPods[facts.UID] = facts
	}
}
