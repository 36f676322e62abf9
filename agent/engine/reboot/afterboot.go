package reboot

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/text"
)

// survived reports whether the sentinel file that a turn was for is still there after the boot.
// One that was gone and is back is a new need, which counts as a repeat once the turn has ended.
func (s *Source) survived(state model.RebootState) bool {
	wasGone := state.Step == model.StepReturning || s.sawNoSentinel && state.Step != model.StepFailed
	return state.Need != requested && s.sentinel.Path != "" && !wasGone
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

// awaitReturn ends the turn once the node, and all that its turn disturbed, has been well for long enough.
func (s *Source) awaitReturn(p *pass.Pass, f facts, state model.RebootState) change {
	r := &s.claim.recovery
	if s.survived(state) {
		*r = recovery{}
		state.Step, state.Waiting = model.StepFailed, survivedText(s.sentinel.Path)
		s.status.Waiting, s.status.Halted = state.Waiting, true
		return change{state, haltNote(s.sentinel.Path+" is still there after the reboot", f.Node.Name)}
	}
	absent, over := r.awaitDaemonSets(p, f)
	waiting := s.awaitRecovery(p, f, s.unwell(f), s.settings.Soak)
	if waiting == "" && over {
		return s.endTurn(p, state, absent)
	}
	if waiting == "" {
		waiting = text.Few(absent) + " to have a pod here"
	}
	if state.Step != model.StepReturning {
		state.Step, state.Waiting = model.StepReturning, clip(waiting)
	}
	if p.DueOrWake(state.Due) {
		s.halt(p, f, "the node is not back within reboot-timeout, and waits for "+waiting)
	}
	return change{state: s.waitingFor(p, state, waiting)}
}

func (s *Source) endTurn(p *pass.Pass, state model.RebootState, absent []string) change {
	if state.Need != requested && s.last.BootID != s.bootID {
		s.last = pass.LastTurn{BootID: s.bootID, Ended: p.Now, Repeats: state.Repeats}
		p.Do(pass.RememberTurn{LastTurn: s.last})
	}
	ended := "the node is back from its reboot, and its turn has ended after " + text.Brief(p.Now.Sub(state.Began)).String()
	if len(absent) > 0 {
		ended += "; these DaemonSets have no pod here any more: " + text.Few(absent)
	}
	return change{note: rebootNote(ended)}
}

// repeats counts the reboots in a row that a need which arises now has followed soon.
func (s *Source) repeats(now time.Time) int {
	const soon = time.Hour
	if s.sentinel.Path == "" || s.last.BootID != s.bootID || now.Sub(s.last.Ended) > soon {
		return 0
	}
	return s.last.Repeats + 1
}

// haltForRepeats claims a turn that is a halt from the start. It disturbs nothing, so no rule need allow it.
func (s *Source) haltForRepeats(p *pass.Pass, f facts, state model.RebootState) change {
	state = s.failed(state)
	state.Token, state.Began = turn.NewToken(p.Now), p.Now
	return change{state, haltNote(state.Failure(), f.Node.Name)}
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

func survivedText(path string) string { return path + " to be removed, since a reboot did not cure it" }
