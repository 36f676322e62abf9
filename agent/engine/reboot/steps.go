package reboot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// The wait after a turn that was undone doubles each time, between these two. The first is at most reboot-timeout.
const firstRetryWait, longestRetryWait = 5 * time.Minute, time.Hour

const (
	// publishEvery is the least time between two writes that only say what a turn waits for.
	publishEvery = 2 * time.Second
	// afterHook is what a hook that may outlast reboot-timeout leaves for the rest of the drain.
	afterHook = 5 * time.Minute
)

// move returns the next state of a turn, given the one that the Node should have if it stays in its step.
type move func(s *Source, p *pass.Pass, f facts, state model.RebootState) change

// step is what one step of a turn does.
type step struct {
	// beginsDrain has the node drained. keepsDrain only goes on with a drain, since a cluster's only node has none.
	beginsDrain, keepsDrain bool
	// beforeBoot moves on in the boot that has the need, unless the turn is given up. afterBoot does in any later one.
	beforeBoot, afterBoot move
}

// stepOf is the table of a turn's steps. beforeTurn has the two that lead up to it.
func stepOf(name model.RebootStep) step {
	switch name {
	case model.StepClaimed: // to draining; to rebooting, on a cluster's only node; or back to waiting
		return step{beforeBoot: (*Source).verify, afterBoot: (*Source).restartTimeout}
	case model.StepDraining: // to rebooting, or back to waiting
		return step{beginsDrain: true, beforeBoot: (*Source).awaitDrain, afterBoot: (*Source).restartTimeout}
	case model.StepRebooting: // to returning, or to failed
		return step{keepsDrain: true, beforeBoot: (*Source).askLogind, afterBoot: (*Source).awaitReturn}
	case model.StepFailed: // to returning, once the need is gone
		return step{beforeBoot: (*Source).stay, afterBoot: (*Source).awaitMend}
	default: // returning, to the end of the turn or to failed
		return step{beforeBoot: (*Source).stay, afterBoot: (*Source).awaitReturn}
	}
}

// inTurn returns the next state of a node whose state names a claim, or a failure.
func (s *Source) inTurn(p *pass.Pass, f facts) change {
	if f.state.HookFailed != "" {
		return s.awaitRelease(p, f)
	}
	step := stepOf(f.state.Step)
	if booted := f.state.BootID != s.bootID || f.state.Step == model.StepFailed; booted {
		if !holdsTurn(f.Node, f.state) {
			return s.afterRelease(p, f)
		}
		return step.afterBoot(s, p, f, f.state)
	}
	c := &s.claim
	if c.updateFailed != "" && holdsTurn(f.Node, f.state) {
		state := f.state
		state.Step, state.HookFailed, state.Waiting = model.StepFailed, c.updateFailed, "an operator to mend the host and release it"
		return change{state, haltNote(state.Failure(), f.Node.Name)}
	}
	underWay := f.state.Step == model.StepRebooting && c.reboot != notAsked
	timedOut := p.DueOrWake(f.state.Due)
	overdue := f.state.Step == model.StepRebooting && timedOut
	if overdue && (underWay || s.goingDown) && holdsTurn(f.Node, f.state) {
		s.status.Waiting = "the host to go down"
		s.halt(p, f, "the host has not gone down within reboot-timeout")
	}
	if s.goingDown {
		// Whatever takes the host down, the claim stays until it is back.
		c.sawShutdown = c.sawShutdown || s.host.Shutdown != nil && f.state.Step == model.StepRebooting
		state := f.state
		state.Requested = cmp.Or(f.request.Since, state.Requested) // the coming boot meets it
		return change{state: state}
	}
	state, needed := s.withNeed(p, f, f.state)
	stoppedBy := turn.StoppedBy(s.settings.Mode, f.Node, p.Now)
	c.givingUp = state.Step == model.StepDraining && (stoppedBy != "" || timedOut) || !needed && !underWay
	if f.HookBusy != "" {
		return s.awaitHook(p, f)
	}
	state.Due = when.Earlier(state.Due, p.Now.Add(s.settings.Timeout)) // the clock may have been set back
	switch {
	case c.sawShutdown:
		c.undo("the shutdown was cancelled")
	case underWay && (!overdue || holdsTurn(f.Node, f.state)):
		// Even with its claim removed the state must outlast the boot, or a need that survives would cause another.
	case !holdsTurn(f.Node, f.state):
		c.undo("its turn was removed")
	case !needed:
		return change{state, rebootNote("the reboot is called off, since the node no longer needs it")}
	case stoppedBy != "":
		return calledOff(p, state, stoppedBy)
	case f.HookFailed != "":
		c.undo(f.HookFailed)
	case timedOut:
		c.undo("the node was not ready to reboot within " + s.settings.Timeout.String() + s.holdUp(f))
	}
	switch {
	case c.undoneBy != "" && !needed:
		return change{state: state}
	case c.undoneBy != "":
		return s.undone(p, state)
	}
	return step.beforeBoot(s, p, f, state)
}

// awaitHook keeps the turn, whatever would end it, and gives the hook all of its time.
func (s *Source) awaitHook(p *pass.Pass, f facts) change {
	state := f.state
	if state.Due.Before(f.HookEnds) {
		state.Due = f.HookEnds.Add(afterHook)
	}
	return change{state: s.waitingFor(p, state, f.HookBusy)}
}

// waitingFor says on the Node what the turn waits for. That can change with every pod, so the writes are paced.
func (s *Source) waitingFor(p *pass.Pass, state model.RebootState, waiting string) model.RebootState {
	s.status.Waiting, waiting = waiting, fmt.Sprintf("%.400s", waiting)
	if waiting == s.state.Waiting {
		return state
	}
	if p.DueOrWake(s.stateSeen.Add(publishEvery)) {
		state.Waiting = waiting
	}
	return state
}

// awaitRelease is a turn whose update has failed. Nothing but an operator's word shows that the host is mended.
func (s *Source) awaitRelease(p *pass.Pass, f facts) change {
	if holdsTurn(f.Node, f.state) {
		s.status.Waiting, s.status.Halted = f.state.Waiting, true
		return change{state: f.state}
	}
	state, needed := s.withNeed(p, f, f.state)
	if !needed {
		return change{state, releasedNote()}
	}
	s.claim.undo(f.state.Failure())
	return s.undone(p, state)
}

func releasedNote() pass.Note {
	return pass.Note{Kind: pass.NoteHalt, Text: "an operator has ended this node's turn"}
}

func (*Source) stay(_ *pass.Pass, f facts, _ model.RebootState) change { return change{state: f.state} }

func (s *Source) askLogind(p *pass.Pass, f facts, _ model.RebootState) change {
	c := &s.claim
	mayAsk := p.DueOrWake(c.askAt)
	if mayAsk && c.reboot == notAsked && f.Listed {
		c.reboot = asking
		p.Do(pass.Reboot{})
	}
	return change{state: f.state}
}

func (s *Source) holdUp(f facts) string {
	if waiting := cmp.Or(f.Waiting, s.claim.blockedBy, f.state.Waiting); waiting != "" {
		return fmt.Sprintf(", waiting for %.400s", waiting)
	}
	return ""
}

func withoutClaim(state model.RebootState) model.RebootState {
	state.Step, state.Token, state.Began, state.Due, state.PerNode = model.StepWaiting, "", time.Time{}, time.Time{}, nil
	state.HookFailed = ""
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
		"the reboot is undone, since "+state.Undone, "it is tried again in "+wait.String()+", unless the node is paused"))}
}

// listPeers returns a consistent list that has this node's claim, and this node in it, once there is one.
func (s *Source) listPeers(p *pass.Pass, f facts) (peers []model.Peer, self model.Peer, ok bool) {
	peers, self, ok = s.claim.lister.Showing(p.Now, func(peer model.Peer) bool {
		return peer.Name == f.Node.Name && peer.Token == f.state.Token && peer.Step == f.state.Step
	})
	if !ok {
		s.claim.lister.Relist(p, s.settings.Parked)
		s.status.Waiting = s.claim.blockedBy
	}
	return peers, self, ok
}

// verify lets a claim go on only if all the claims together keep the rules.
func (s *Source) verify(p *pass.Pass, f facts, state model.RebootState) change {
	peers, self, ok := s.listPeers(p, f)
	if !ok {
		return change{state: f.state}
	}
	if wait := turn.NewFleet(peers, p.Now).Refusal(self); wait.Rule != "" {
		return change{state: calledOff(p, state, wait.Text).state}
	}
	if len(peers) == 1 {
		return s.rebooting(p, f, state, "rebooting with no drain, since the cluster has no other node")
	}
	state.Step = model.StepDraining
	return change{state, rebootNote("it is this node's turn to reboot (" + state.Need + ")")}
}

// awaitDrain goes on to the reboot once the node is drained, no lock blocks it, and the rules still hold.
func (s *Source) awaitDrain(p *pass.Pass, f facts, state model.RebootState) change {
	c := &s.claim
	state = s.waitingFor(p, state, cmp.Or(f.Waiting, c.blockedBy))
	if f.Outcome != pass.OutcomeDrained || !f.Marks.Cordoned || !f.Listed {
		c.locks = notAsked
		return change{state: state}
	}
	mayAsk := p.DueOrWake(c.askAt)
	if mayAsk && c.locks == notAsked {
		c.locks = asking
		p.Do(pass.Reboot{DryRun: true})
	}
	if c.locks != agreed {
		return change{state: state}
	}
	peers, self, ok := s.listPeers(p, f)
	if !ok {
		return change{state: state}
	}
	// A node may have failed during the drain. A claim that is not yet verified will see this one, and withdraw.
	peers = slices.Clone(peers)
	for i := range peers {
		if peers[i].Step == model.StepClaimed {
			peers[i].Token = ""
		}
	}
	if wait := turn.NewFleet(peers, p.Now).Refusal(self); wait.Rule != "" {
		return calledOff(p, state, wait.Text)
	}
	return s.rebooting(p, f, state, "the node is drained, and reboots")
}

func (s *Source) rebooting(p *pass.Pass, f facts, state model.RebootState, text string) change {
	state.Step, state.Due, state.PerNode = model.StepRebooting, p.Now.Add(s.settings.Timeout), readyPerNode(f.Pods)
	state.Waiting = ""
	return change{state, rebootNote(text)}
}

// halt shows the turn as a halt, and warns of that once.
func (s *Source) halt(p *pass.Pass, f facts, why string) {
	s.status.Halted = true
	if !s.claim.toldHalt {
		s.claim.toldHalt = true
		p.Add(haltNote(why, f.Node.Name))
	}
}

func rebootNote(text string) pass.Note { return pass.Note{Kind: pass.NoteReboot, Text: text} }

func haltNote(why, name string) pass.Note {
	return warning(pass.NoteHalt, problem.Warn(problem.RebootHalted, "no other node will reboot, since "+why,
		"mend that, or run `bowout reboot --release "+name+"`"))
}

func warning(kind pass.NoteKind, found problem.Problem) pass.Note {
	return pass.Note{Kind: kind, Warning: true, Text: found.String(), Code: found.Code}
}
