package reboot

import (
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	// An agent renews its place in the queue as often as a kubelet writes its status, and may miss one renewal.
	renewEvery, placeLasts = 5 * time.Minute, 11 * time.Minute
	// A node stays in the queue for this long before it claims, so that needs which arose together are all seen.
	workerSettle, controlPlaneSettle = 3 * time.Second, 10 * time.Second
	// checksLast is how long a pass of the checks is good for a claim, and recheckAfter how long a refusal stands.
	checksLast, recheckAfter = 2 * time.Second, 10 * time.Second
	// slowChecks is how long the first checks may take before the need is written without their result.
	slowChecks = time.Second
	// rejudgeEvery is for the rules that time alone can change, and for a wall clock that is stepped.
	rejudgeEvery = 15 * time.Second
)

// waiter is what a node knows while it has a need and no claim.
type waiter struct {
	queue turn.Follower
	// toldHalt is true once a wait for another node's halt has been noted.
	toldHalt bool
	checks   checks
	// evictions is asked once the node is next, and never again after a refusal.
	evictions question[pass.EvictionsChecked]
}

func (w *waiter) apply(p *pass.Pass, event pass.Event) {
	w.queue.Apply(event)
	w.checks.apply(p, event)
	w.evictions.apply(p, event)
}

func (w *waiter) leave(p *pass.Pass) {
	w.queue.Stop(p)
	*w = waiter{}
}

// beforeTurn returns the next state of a node that has no claim.
func (s *Source) beforeTurn(p *pass.Pass, f facts) change {
	old := f.state
	if old.BootID != s.bootID {
		old = model.RebootState{Survived: old.Survived}
	}
	state, needed := s.withNeed(p, f, old)
	if !needed {
		s.wait.leave(p)
		return change{state, needGone(f.state)}
	}
	if old.Step == "" {
		state.Repeats = s.repeats(p.Now)
	}
	if state.Recurs() && state.Requested.IsZero() && f.Node.Turn.WithoutSlot().Turn == "" {
		return s.haltForRepeats(p, f, state)
	}
	askedAgain := !state.Requested.IsZero() && !state.Requested.Equal(old.Requested)
	clockSetBack := state.Retry.Sub(p.Now) > longestRetryWait
	if askedAgain || clockSetBack {
		state.Retry = time.Time{}
	}
	state = s.placeInQueue(p, f, state)
	if state.Step == "" {
		return change{state: f.state}
	}
	if old.Step == "" {
		return change{state, rebootNote("the node needs a reboot (" + state.Need + ")")}
	}
	if state.Step != model.StepQueued || old.Step != model.StepQueued {
		return change{state: state}
	}
	if s.prepareClaim(p, f, state) {
		state.Step, state.Token = model.StepClaimed, turn.NewToken(p.Now)
		state.Began, state.Due, state.Expires = p.Now, p.Now.Add(s.settings.Timeout), time.Time{}
	}
	return change{state: state}
}

func needGone(old model.RebootState) pass.Note {
	if old.Step == "" {
		return pass.Note{}
	}
	return rebootNote("the node no longer needs a reboot")
}

// placeInQueue makes a state Waiting or Queued. It leaves a new need without a step while its first checks run.
func (s *Source) placeInQueue(p *pass.Pass, f facts, state model.RebootState) model.RebootState {
	for _, t := range []time.Time{state.Retry, f.Node.Turn.NextPauseEnd(p.Now), p.Now.Add(rejudgeEvery)} {
		p.WakeAt(t)
	}
	own := s.ownObstacle(f, state, s.awaitWindow(p, f.request, state), p.Now)
	if own.text != "" {
		s.wait.leave(p)
		return s.waitFor(p, state, own)
	}
	checks := &s.wait.checks
	if !checks.passed() {
		s.wait.queue.Stop(p)
		checks.run(p, state, f.Node.Peer.ControlPlane)
		slow := p.DueOrWake(checks.began.Add(slowChecks))
		if checks.refusal == "" && !slow {
			return state
		}
		return s.waitFor(p, state, obstacle{text: checks.waiting(), passes: true})
	}
	state.Yields = s.wait.evictions.answer.Refusal != "" || s.lookAhead(p, f).Awaited != ""
	// The look at the queue follows the write that joins it, or many nodes would each take themselves for the first.
	if f.Node.Turn.Queue != "" || s.wait.queue.Rank() != 0 {
		s.wait.queue.Follow(p, pass.FollowQueue{Rank: model.QueueRank(state.Place(), f.Node.Name), Parked: s.settings.Parked, ZoneLabel: s.settings.ZoneLabel, Facts: f.Node.Peer})
	}
	if denied := s.wait.queue.Seen.Denied; denied != "" {
		return s.waitFor(p, state, obstacle{text: denied})
	}
	state.Step, state.Waiting, state.Opens, state.Retry = model.StepQueued, "", time.Time{}, time.Time{}
	state.Expires = renew(p, state.Expires)
	return state
}

// obstacle is something of the node's own that keeps it out of the queue.
type obstacle struct {
	// text completes "waiting for ...".
	text string
	// passes is true if no operator has to act, so that the control plane waits for this node.
	passes bool
	opens  time.Time
}

func (s *Source) ownObstacle(f facts, state model.RebootState, window obstacle, now time.Time) obstacle {
	label := f.Node.Turn.Turn
	switch stop := s.settings.StoppedBy(f.Node, now); {
	case stop != "":
		return obstacle{text: stop}
	case label != "" && label != model.SlotToken:
		return obstacle{text: "the label " + model.TurnLabel + ", which this agent did not set, to be removed"}
	case s.goingDown:
		return obstacle{text: "the host, which is going down, to come back"}
	case window.text != "":
		return window
	case state.Retry.After(now):
		return obstacle{text: retryText(state), passes: true}
	case !s.host.Locked || s.host.Starting:
		return obstacle{text: "the agent to hold its shutdown lock: see `bowout check`", passes: true}
	}
	return obstacle{}
}

func retryText(state model.RebootState) string {
	return "another try at " + state.Retry.UTC().Format("15:04:05 MST") + ", since " + state.Undone
}

func (s *Source) waitFor(p *pass.Pass, state model.RebootState, o obstacle) model.RebootState {
	s.status.Waiting = o.text
	before := state
	state.Step, state.Waiting, state.Opens, state.Expires = model.StepWaiting, o.text, o.opens, time.Time{}
	switch {
	case !o.opens.IsZero():
		state.Expires = o.opens.Add(placeLasts)
	case o.passes:
		state.Expires = renew(p, before.Expires)
		// What a hook prints may change with each run, and is not worth a write each time.
		if subject(before.Waiting) == subject(o.text) && state.Expires.Equal(before.Expires) {
			state.Waiting = before.Waiting
		}
	}
	return state
}

func subject(text string) string {
	before, _, _ := strings.Cut(text, ": ")
	return before
}

func renew(p *pass.Pass, expires time.Time) time.Time {
	due := p.DueOrWake(expires.Add(renewEvery - placeLasts))
	if fresh := p.Now.Add(placeLasts); due || expires.After(fresh) {
		return fresh
	}
	return expires
}

// prepareClaim tells what a queued node waits for, and runs its checks again once it is next. It reports whether the node may claim now.
func (s *Source) prepareClaim(p *pass.Pass, f facts, state model.RebootState) bool {
	w := &s.wait
	wait := w.judge(p.Now, f.Node.Name)
	s.status.Waiting, s.status.Rule, s.status.Halted = wait.Text, string(wait.Rule), wait.Rule == turn.RuleHalt
	if s.status.Halted && !w.toldHalt {
		p.Warn(pass.NoteHalt, problem.Warn(problem.RebootHalted, "the node needs a reboot, and waits for "+wait.Text, "see `bowout status --all`"))
	}
	w.toldHalt = s.status.Halted
	settle := workerSettle
	if f.Node.Peer.ControlPlane {
		settle = controlPlaneSettle
	}
	settled := p.DueOrWake(w.queue.Since.Add(settle))
	if wait.Text != "" || !f.Listed || !settled {
		return false
	}
	othersWait := slices.ContainsFunc(w.queue.Seen.Peers, func(peer model.Peer) bool { return peer.Name != f.Node.Name && peer.InQueue(p.Now) })
	if othersWait && !state.Yields {
		if _, canGo := awaitPods(p, &w.evictions, s.lookAhead(p, f)); !canGo {
			return false
		}
	}
	if p.Now.Sub(w.checks.ended) > checksLast {
		w.checks.run(p, state, f.Node.Peer.ControlPlane)
		return false
	}
	return true
}

func (w *waiter) judge(now time.Time, name string) turn.Wait {
	peers := w.queue.Seen.Peers
	self := slices.IndexFunc(peers, func(peer model.Peer) bool { return peer.Name == name && peer.Rank == w.queue.Rank() })
	switch {
	case w.queue.Seen.Behind != "":
		return turn.Behind(w.queue.Seen.Behind)
	case w.queue.Seen.Problem != "":
		return turn.Wait{Text: "a list of the Nodes: " + w.queue.Seen.Problem}
	case self < 0:
		return turn.Wait{Text: "a list of the Nodes"}
	}
	return turn.NewFleet(peers, now).Wait(peers[self])
}
