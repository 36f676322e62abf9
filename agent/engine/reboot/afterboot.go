package reboot

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/text"
)

// survived reports whether the sentinel file that a turn was for is still there after the boot.
func (s *Source) survived(state model.RebootState) bool {
	return state.Need != requested && s.sentinel.Path != ""
}

// restartTimeout gives a whole reboot-timeout for its return to a node that someone else has rebooted or mended.
func (s *Source) restartTimeout(p *pass.Pass, f facts, state model.RebootState) change {
	state.Due = p.Now.Add(s.settings.Timeout)
	return s.awaitReturn(p, f, state)
}

func (s *Source) awaitMend(p *pass.Pass, f facts, state model.RebootState) change {
	if s.survived(state) {
		return s.awaitReturn(p, f, state)
	}
	return s.restartTimeout(p, f, state)
}

// awaitReturn ends the turn once the node has been well for long enough.
func (s *Source) awaitReturn(p *pass.Pass, f facts, state model.RebootState) change {
	c := &s.claim
	if s.survived(state) {
		s.status.Waiting, s.status.Halted, c.wellSince = survivedText(s.sentinel.Path), true, time.Time{}
		state.Step, state.Waiting = model.StepFailed, s.status.Waiting
		return change{state, haltNote(s.sentinel.Path+" is still there after the reboot", f.Node.Name)}
	}
	state.Step, state.Waiting = model.StepReturning, s.unwell(f)
	if state.Waiting != "" {
		c.wellSince = time.Time{}
	} else {
		c.wellSince, state.Waiting = cmp.Or(c.wellSince, p.Now), "reboot-soak to pass"
		if p.DueOrWake(c.wellSince.Add(s.settings.Soak)) {
			return change{note: rebootNote("the node is back from its reboot, and its turn has ended after " + text.Brief(p.Now.Sub(state.Began)).String())}
		}
	}
	s.status.Waiting = state.Waiting
	if p.DueOrWake(state.Due) {
		s.halt(p, f, "the node is not back within reboot-timeout, and waits for "+state.Waiting)
	}
	return change{state: state}
}

// afterRelease keeps a need that survived the boot on the Node, so that it causes no second reboot.
func (s *Source) afterRelease(p *pass.Pass, f facts) change {
	next, survived := change{}, s.survived(f.state)
	if f.state.Token != "" {
		next.note = releasedNote()
	}
	switch askedAgain := !f.request.Since.IsZero() && !s.requestMet(f); {
	case survived && askedAgain:
		next.state, _ = s.withNeed(p, f, model.RebootState{Step: model.StepWaiting, Survived: true})
	case survived:
		next.state = s.failed(f.state)
		s.status.Waiting = next.state.Waiting
	}
	return next
}

// failed is the state of a need that has survived a boot, and halts nothing.
func (s *Source) failed(state model.RebootState) model.RebootState {
	state = withoutClaim(state)
	state.Step, state.Waiting = model.StepFailed, survivedText(s.sentinel.Path)
	state.Opens, state.Expires = time.Time{}, time.Time{}
	return state
}

func survivedText(path string) string { return path + " to be removed, which a reboot did not do" }

// unwell completes "waiting for ...", if the node is not yet as it was before its reboot.
func (s *Source) unwell(f facts) string {
	ready := readyPerNode(f.Pods)
	missing := slices.DeleteFunc(slices.Clone(f.state.PerNode), func(name string) bool { return slices.Contains(ready, name) })
	switch {
	case !f.Node.Ready() || s.goingDown:
		return "the node to be Ready"
	case !f.Listed:
		return "a list of the node's pods"
	case f.Marks.Restoring || !f.Marks.Settled:
		return "the node to be restored"
	case len(missing) > 0:
		return text.Few(missing) + " to be Ready"
	}
	return ""
}

// readyPerNode names the DaemonSets and static pods that are Ready on the node, which must be so again after a reboot.
func readyPerNode(pods []*model.Pod) []string {
	var names []string
	for _, pod := range pods {
		switch {
		case !pod.Ready || pod.Terminating():
		case pod.Mirror():
			names = append(names, pod.ID())
		case pod.Owner.Kind == "DaemonSet":
			names = append(names, pod.Namespace+"/"+pod.Owner.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
