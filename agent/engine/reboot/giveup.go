package reboot

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	// The wait after a turn that was undone doubles each time, between these two. The first is at most reboot-timeout.
	firstRetryWait, longestRetryWait = 5 * time.Minute, time.Hour
	// undoSoak lets the counts catch up with the last eviction.
	undoSoak = 2 * time.Second
)

func withoutClaim(state model.RebootState) model.RebootState {
	state.Step, state.Token, state.HookFailed, state.CordonOnly = model.StepWaiting, "", "", false
	state.Began, state.WaitEnded, state.Due = time.Time{}, time.Time{}, time.Time{}
	state.PerNode, state.Broken, state.Workloads, state.Counts, state.Updating = nil, nil, nil, nil, ""
	return state
}

// calledOff gives up a claim with no wait before the next.
func calledOff(p *pass.Pass, state model.RebootState, waiting string) change {
	state = withoutClaim(state)
	state.Waiting, state.Expires = waiting, p.Now.Add(placeLasts)
	return change{state, rebootNote("the reboot is called off, and waits for " + waiting)}
}

func (s *Source) undone(p *pass.Pass, state model.RebootState) change {
	wait := min(min(firstRetryWait, s.settings.Timeout)<<min(state.Tries, 12), longestRetryWait)
	state = withoutClaim(state)
	state.Tries, state.Retry, state.Undone = state.Tries+1, p.Now.Add(wait), s.claim.undoneBy
	state.Waiting, state.Expires, state.UndoneAt = retryText(state), p.Now.Add(placeLasts), p.Now
	return change{state, warning(pass.NoteReboot, problem.Warn(problem.RebootUndone,
		"the reboot is undone, since "+state.Undone, "it is tried again in "+wait.String()+", or when you ask again, unless the node is paused"))}
}

// keepUntilRecovered puts off a change that gives up the claim of a drain. The pods that
// it evicted may still be down, and the next node would take that for how they always were.
func (s *Source) keepUntilRecovered(p *pass.Pass, state model.RebootState, next change) change {
	if next.state.Token != "" || len(state.Counts)+len(state.Workloads) == 0 {
		return next
	}
	state.Step, state.Due, state.Waiting = model.StepUndoing, p.Now.Add(s.settings.Timeout), "its workloads to recover"
	state.Tries, state.Retry, state.Undone, state.UndoneAt = next.state.Tries, next.state.Retry, next.state.Undone, next.state.UndoneAt
	return change{state, next.note}
}

// awaitUndo ends such a turn. beforeTurn then finds out what the node still needs.
func (s *Source) awaitUndo(p *pass.Pass, f facts) change {
	state, unwell := f.state, ""
	switch {
	case s.goingDown:
		unwell = "the host, which is going down, to come back"
	case !f.Listed:
		unwell = "a list of the node's pods"
	case f.Node.Ready() && f.Marks.Restoring: // a pod that can run nowhere else is not back before then
		unwell = "the node to be restored"
	}
	waiting := s.awaitRecovery(p, f, unwell, min(undoSoak, s.settings.Soak))
	if waiting == "" || !holdsTurn(f.Node, state) {
		return change{state: calledOff(p, state, "its next turn").state}
	}
	if p.DueOrWake(state.Due) {
		s.halt(p, f, "its drain was undone, and after reboot-timeout it still waits for "+waiting)
	}
	return change{state: s.waitingFor(p, state, waiting)}
}

// awaitRelease is a turn whose update has failed. Nothing but an operator's word shows that the host is mended.
func (s *Source) awaitRelease(p *pass.Pass, f facts) change {
	if holdsTurn(f.Node, f.state) {
		s.status.Waiting, s.status.Halted = f.state.Waiting, true
		return change{state: f.state}
	}
	state, needed := s.withNeed(p, f, f.state)
	next := change{state, releasedNote()}
	if needed {
		s.claim.undo(f.state.Failure())
		next = s.undone(p, state)
	}
	// The pods that the halt kept off the node have yet to return. The cordon counts the node as out until this claim does.
	mended := f.state
	mended.Token, mended.HookFailed = turn.NewToken(p.Now), ""
	return s.keepUntilRecovered(p, mended, next)
}

func releasedNote() pass.Note {
	return pass.Note{Kind: pass.NoteHalt, Text: "an operator has ended this node's turn"}
}
