package cause

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

const (
	// The wait after a turn that was undone doubles each time, between these two. The first is at most reboot-timeout.
	firstRetryWait, longestRetryWait = 5 * time.Minute, time.Hour
	// logind is asked again after relookAfter, and for the reboot itself at most mostRefusals times.
	relookAfter  = 5 * time.Second
	mostRefusals = 2
)

type askState int

const (
	notAsked askState = iota
	asking
	agreed
)

// rebootTurn is what this process knows of one claim. A process that starts without it asks again.
type rebootTurn struct {
	token string
	// recorded is true while the claim's cause is on the Node.
	recorded bool
	// undoneBy says why the turn must be given up, if it must.
	undoneBy string

	lister turn.Lister
	// logind is asked first whether a block lock is held, and later to reboot.
	locks, reboot askState
	blockedBy     string
	retry         pass.Retry
	refusals      int
	sawShutdown   bool

	wellSince time.Time
	toldHalt  bool
}

func (t *rebootTurn) undo(why string) { t.undoneBy = cmp.Or(t.undoneBy, why) }

func (t *rebootTurn) apply(p *pass.Pass, event pass.Event) {
	if t.lister.Apply(p, event) {
		t.blockedBy = ""
		if failure := t.lister.Last.Problem; failure != "" {
			t.blockedBy = "a list of the Nodes: " + failure
		}
	}
	if answer, ok := event.(pass.RebootAnswered); ok {
		t.logindAnswered(p, answer)
	}
}

func (t *rebootTurn) logindAnswered(p *pass.Pass, e pass.RebootAnswered) {
	switch {
	case e.DryRun && t.locks == asking && e.Refusal == "":
		t.locks, t.blockedBy = agreed, ""
	case e.DryRun && t.locks == asking:
		t.locks, t.blockedBy, t.retry.At = notAsked, e.Refusal, p.Now.Add(relookAfter)
	case !e.DryRun && t.reboot == asking && e.Refusal == "":
		t.reboot = agreed
	case !e.DryRun && t.reboot == asking:
		// An answer that was lost may yet be followed by the shutdown, so the claim stays for a while.
		t.reboot, t.blockedBy, t.retry.At, t.refusals = notAsked, e.Refusal, p.Now.Add(relookAfter), t.refusals+1
		if t.refusals > mostRefusals {
			t.undo("the reboot was held up by " + e.Refusal)
		}
	}
}

// inTurn returns the next state of a node whose state names a claim, or a failure.
func (s *reboot) inTurn(p *pass.Pass, f rebootFacts) change {
	if f.state.BootID != s.bootID || f.state.Step == model.StepFailed {
		return s.afterBoot(p, f)
	}
	t := &s.turn
	underWay := f.state.Step == model.StepRebooting && t.reboot != notAsked
	overdue := f.state.Step == model.StepRebooting && p.DueOrWake(f.state.Due)
	if overdue && (underWay || s.goingDown) && holdsTurn(f.Node, f.state) {
		s.status.Waiting = "the host to go down"
		s.halt(p, f, "the host has not gone down within reboot-timeout")
	}
	if s.goingDown {
		// Whatever takes the host down, the claim stays until it is back.
		t.sawShutdown = t.sawShutdown || s.host.Shutdown != nil && f.state.Step == model.StepRebooting
		state := f.state
		state.Requested = cmp.Or(f.request.Since, state.Requested) // the coming boot meets it
		return change{state: state}
	}
	state, needed := s.withNeed(p, f, f.state)
	state.Due = when.Earlier(state.Due, p.Now.Add(s.settings.Timeout)) // the clock may have been set back
	switch {
	case t.sawShutdown:
		t.undo("the shutdown was cancelled")
	case underWay && (!overdue || holdsTurn(f.Node, f.state)):
		// Even with its claim removed the state must outlast the boot, or a need that survives would cause another.
	case !holdsTurn(f.Node, f.state):
		t.undo("its turn was removed")
	case !needed:
		return change{state, rebootNote("the reboot is called off, since the node no longer needs it")}
	case s.stoppedBy(f) != "":
		return calledOff(p, state, s.stoppedBy(f))
	case f.progress.HookFailed != "":
		t.undo(f.progress.HookFailed)
	case p.DueOrWake(f.state.Due):
		t.undo("the node was not ready to reboot within " + s.settings.Timeout.String() + s.holdUp(f))
	}
	switch {
	case t.undoneBy != "" && !needed:
		return change{state: state}
	case t.undoneBy != "":
		return s.undone(p, state)
	case f.state.Step == model.StepClaimed:
		return s.verify(p, f, state)
	case f.state.Step == model.StepDraining:
		return s.awaitDrain(p, f, state)
	case f.state.Step == model.StepRebooting && t.reboot == notAsked && f.Listed && p.DueOrWake(t.retry.At):
		t.reboot = asking
		p.Do(pass.Reboot{})
	}
	return change{state: f.state}
}

func (s *reboot) holdUp(f rebootFacts) string {
	if s.turn.blockedBy != "" {
		return ", waiting for " + s.turn.blockedBy
	}
	if f.progress.UnderWay() {
		return ": `bowout report` shows what held up its drain"
	}
	return ""
}

func withoutClaim(state model.RebootState) model.RebootState {
	state.Step, state.Token, state.Began, state.Due, state.PerNode = model.StepWaiting, "", time.Time{}, time.Time{}, nil
	return state
}

// calledOff gives up a claim with no wait before the next.
func calledOff(p *pass.Pass, state model.RebootState, waiting string) change {
	state = withoutClaim(state)
	state.Waiting, state.Expires = waiting, p.Now.Add(placeLasts)
	return change{state, rebootNote("the reboot is called off, and waits for " + waiting)}
}

func (s *reboot) undone(p *pass.Pass, state model.RebootState) change {
	wait := min(min(firstRetryWait, s.settings.Timeout)<<min(state.Tries, 12), longestRetryWait)
	state = withoutClaim(state)
	state.Tries, state.Retry, state.Undone = state.Tries+1, p.Now.Add(wait), s.turn.undoneBy
	state.Waiting, state.Expires, state.UndoneAt = retryText(state), p.Now.Add(placeLasts), p.Now
	return change{state, warning(pass.NoteReboot, problem.Warn(problem.RebootUndone,
		"the reboot is undone, since "+state.Undone, "it is tried again in "+wait.String()+", unless the node is paused"))}
}

// listPeers returns a consistent list that has this node's claim, and this node in it, once there is one.
func (s *reboot) listPeers(p *pass.Pass, f rebootFacts) (peers []model.Peer, self model.Peer, ok bool) {
	peers, self, ok = s.turn.lister.Showing(p.Now, func(peer model.Peer) bool {
		return peer.Name == f.Node.Name && peer.Token == f.state.Token && peer.Step == f.state.Step
	})
	if !ok {
		s.turn.lister.Relist(p, s.settings.Parked)
		s.status.Waiting = s.turn.blockedBy
	}
	return peers, self, ok
}

// verify lets a claim go on only if all the claims together keep the rules.
func (s *reboot) verify(p *pass.Pass, f rebootFacts, state model.RebootState) change {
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
func (s *reboot) awaitDrain(p *pass.Pass, f rebootFacts, state model.RebootState) change {
	t := &s.turn
	s.status.Waiting, state.Waiting = t.blockedBy, t.blockedBy
	if f.progress.Outcome != pass.OutcomeDrained || !f.marks.Cordoned || !f.Listed {
		t.locks = notAsked
		return change{state: state}
	}
	if t.locks == notAsked && p.DueOrWake(t.retry.At) {
		t.locks = asking
		p.Do(pass.Reboot{DryRun: true})
	}
	if t.locks != agreed {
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

func (s *reboot) rebooting(p *pass.Pass, f rebootFacts, state model.RebootState, text string) change {
	state.Step, state.Due, state.PerNode = model.StepRebooting, p.Now.Add(s.settings.Timeout), readyPerNode(f.progress.Pods)
	return change{state, rebootNote(text)}
}

// halt shows the turn as a halt, and warns of that once.
func (s *reboot) halt(p *pass.Pass, f rebootFacts, why string) {
	s.status.Halted = true
	if !s.turn.toldHalt {
		s.turn.toldHalt = true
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
