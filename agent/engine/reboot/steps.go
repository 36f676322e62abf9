package reboot

import (
	"cmp"
	"fmt"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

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
	case model.StepDraining: // to rebooting, to failed, or back through undoing
		return step{beginsDrain: true, beforeBoot: (*Source).awaitDrain, afterBoot: (*Source).restartTimeout}
	case model.StepUndoing: // back to waiting
		return step{afterBoot: (*Source).restartTimeout}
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
	if s.updateCutShort(f.state) && holdsTurn(f.Node, f.state) {
		return failUpdate(f, f.state.Updating+": the host went down before it had ended")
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
		return failUpdate(f, c.updateFailed)
	}
	if f.state.Step == model.StepUndoing {
		return s.awaitUndo(p, f)
	}
	next := s.goOn(p, f, step)
	if holdsTurn(f.Node, f.state) {
		next = s.keepUntilRecovered(p, f.state, next)
	}
	if next.state.Updating = cmp.Or(f.Updating, f.state.Updating); f.Updated || next.state.Step != model.StepDraining {
		next.state.Updating = ""
	}
	return next
}

// updateCutShort reports whether the host has booted in the middle of a turn's drained hooks.
func (s *Source) updateCutShort(state model.RebootState) bool {
	return state.Updating != "" && state.BootID != s.bootID
}

func failUpdate(f facts, why string) change {
	state := f.state
	state.Step, state.HookFailed, state.Updating, state.Waiting = model.StepFailed, why, "", "an operator to mend the host and release it"
	return change{state, haltNote(state.Failure(), f.Node.Name)}
}

// goOn takes a turn towards its reboot, unless something ends it.
func (s *Source) goOn(p *pass.Pass, f facts, step step) change {
	c := &s.claim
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
	stoppedBy := cmp.Or(s.settings.StoppedBy(f.Node, p.Now), c.windowClosed)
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
	s.status.Waiting, waiting = waiting, clip(waiting)
	if waiting == s.state.Waiting {
		return state
	}
	if p.DueOrWake(s.stateSeen.Add(publishEvery)) {
		state.Waiting = waiting
	}
	return state
}

// clip bounds text from the cluster that goes onto the Node.
func clip(text string) string { return fmt.Sprintf("%.400s", text) }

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
		return ", waiting for " + clip(waiting)
	}
	return ""
}

// awaitDrain goes on to the reboot once the node is drained, nobody is using it, and the rules still hold.
func (s *Source) awaitDrain(p *pass.Pass, f facts, state model.RebootState) change {
	if state.CordonOnly {
		return s.awaitFreePods(p, f, state)
	}
	c := &s.claim
	stay := func(waiting string) change { return change{state: s.waitingFor(p, state, waiting)} }
	if f.Outcome != pass.OutcomeDrained || !f.Marks.Cordoned || !f.Listed {
		c.locks = notAsked
		return stay(cmp.Or(f.Waiting, c.blockedBy))
	}
	if refusal := c.controlPlane.answer.Refusal; f.Node.Peer.ControlPlane && !c.controlPlane.await(p, refusal, pass.CheckControlPlane{}) {
		c.locks = notAsked
		return stay(refusal)
	}
	mayAsk := p.DueOrWake(c.askAt)
	if mayAsk && c.locks == notAsked {
		c.locks = asking
		p.Do(pass.Reboot{DryRun: true})
	}
	if c.locks != agreed {
		return stay(c.blockedBy)
	}
	switch refusal, judged := s.rejudge(p, f); {
	case !judged:
		return stay(c.blockedBy)
	case refusal != "":
		return calledOff(p, state, refusal)
	case f.Reported == pass.OutcomeUnconfirmed:
		return s.rebooting(p, f, state, "the node reboots, which ends the pods and mounts that its drain could not")
	}
	return s.rebooting(p, f, state, "the node is drained, and reboots")
}

func (s *Source) rebooting(p *pass.Pass, f facts, state model.RebootState, text string) change {
	state.Step, state.Due, state.Waiting = model.StepRebooting, p.Now.Add(s.settings.Timeout), ""
	return change{withPerNode(state, f.Pods), rebootNote(text)}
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
