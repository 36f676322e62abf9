package cause

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/text"
)

// afterBoot ends the turn once the node has been well for long enough.
func (s *reboot) afterBoot(p *pass.Pass, f rebootFacts) change {
	state, t := f.state, &s.turn
	survived := state.Need != requested && s.sentinel.Path != ""
	if !holdsTurn(f.Node, state) {
		return s.afterRelease(p, f, survived)
	}
	rebootedByOthers := state.Step == model.StepClaimed || state.Step == model.StepDraining
	mended := state.Step == model.StepFailed && !survived
	if rebootedByOthers || mended {
		state.Due = p.Now.Add(s.settings.Timeout)
	}
	if survived {
		s.status.Waiting, s.status.Halted, t.wellSince = survivedText(s.sentinel.Path), true, time.Time{}
		state.Step, state.Waiting = model.StepFailed, s.status.Waiting
		return change{state, haltNote(s.sentinel.Path+" is still there after the reboot", f.Node.Name)}
	}
	state.Step, state.Waiting = model.StepReturning, s.unwell(f)
	if state.Waiting != "" {
		t.wellSince = time.Time{}
	} else if t.wellSince = cmp.Or(t.wellSince, p.Now); p.DueOrWake(t.wellSince.Add(s.settings.Soak)) {
		return change{note: rebootNote("the node is back from its reboot, and its turn has ended after " + text.Brief(p.Now.Sub(state.Began)).String())}
	} else {
		state.Waiting = "reboot-soak to pass"
	}
	s.status.Waiting = state.Waiting
	if p.DueOrWake(state.Due) {
		s.halt(p, f, "the node is not back within reboot-timeout, and waits for "+state.Waiting)
	}
	return change{state: state}
}

// afterRelease keeps a need that survived the boot on the Node, so that it causes no second reboot.
func (s *reboot) afterRelease(p *pass.Pass, f rebootFacts, survived bool) change {
	next := change{}
	if f.state.Token != "" {
		next.note = pass.Note{Kind: pass.NoteHalt, Text: "an operator has ended this node's turn"}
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
func (s *reboot) failed(state model.RebootState) model.RebootState {
	state = withoutClaim(state)
	state.Step, state.Waiting = model.StepFailed, survivedText(s.sentinel.Path)
	state.Opens, state.Expires = time.Time{}, time.Time{}
	return state
}

func survivedText(path string) string { return path + " to be removed, which a reboot did not do" }

// unwell completes "waiting for ...", if the node is not yet as it was before its reboot.
func (s *reboot) unwell(f rebootFacts) string {
	ready := readyPerNode(f.progress.Pods)
	missing := slices.DeleteFunc(slices.Clone(f.state.PerNode), func(name string) bool { return slices.Contains(ready, name) })
	switch {
	case !f.Node.Ready() || s.goingDown:
		return "the node to be Ready"
	case !f.Listed:
		return "a list of the node's pods"
	case f.marks.Restoring || !f.marks.Settled:
		return "the node to be restored"
	case len(missing) > 0:
		return text.Few(missing) + " to be Ready"
	}
	return ""
}
