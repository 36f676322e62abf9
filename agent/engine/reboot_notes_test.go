package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func (r *turnRig) state() model.RebootState { return model.ParseRebootState(r.node.Turn.State) }

// rebooting returns a node whose reboot logind has agreed to.
func rebooting(t *testing.T) *turnRig {
	t.Helper()
	r := draining(t)
	r.finishDrain()
	r.wantStep(model.StepRebooting, "")
	return r
}

// queuedBehindATurn returns a node that needs a reboot, while another has its turn.
func queuedBehindATurn(t *testing.T, change func(*turn.Settings)) *turnRig {
	t.Helper()
	r := newTurnRig(t, change)
	r.others[0].Token, r.others[0].Step, r.others[0].Due = "theirs", model.StepDraining, r.now.Add(time.Minute)
	r.need()
	r.run(5 * s)
	r.wantStep(model.StepQueued, "other")
	return r
}

func TestANeedIsToldOnceAsItComesAndAsItGoes(t *testing.T) {
	r := queuedBehindATurn(t, nil)
	wantEqual(r, "word of the need", r.said("the node needs a reboot ("), 1)
	r.send(pass.SentinelSeen{})
	r.run(5 * s)
	wantEqual(r, "word of its end", r.said("no longer needs a reboot"), 1)
}

func TestAWaitForAHaltedNodeWarnsOnce(t *testing.T) {
	r := queuedBehindATurn(t, nil)
	wantEqual(r, "warnings while the turn is in time", r.warned(pass.NoteHalt), 0)
	r.run(2 * time.Minute)
	wantEqual(r, "warnings", r.warned(pass.NoteHalt), 1)
}

func TestTheStateTellsOtherNodesThisOnesSettings(t *testing.T) {
	r := queuedBehindATurn(t, func(settings *turn.Settings) { settings.Parked = "parked" })
	wantEqual(r, "the parked selector", r.state().Parked, "parked")
}

func TestAnOperatorsReleaseAfterTheBootIsNoted(t *testing.T) {
	r := rebooting(t)
	r.bootAgain(pass.SentinelSeen{})
	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
	r.run(s)
	wantEqual(r, "word of the release", r.said("an operator has ended this node's turn"), 1)
}

func TestAHostThatDoesNotGoDownIsWaitedForAsAHalt(t *testing.T) {
	r := rebooting(t)
	r.pass(30 * time.Minute)
	r.run(s)
	r.wantStep(model.StepRebooting, "the host to go down")
}

func TestATurnThatTimesOutInItsDrainNamesThePod(t *testing.T) {
	r := draining(t)
	r.pass(30 * time.Minute)
	r.run(s)
	r.wantPhrase("why it was undone", r.state().Undone, "the pod default/web")
}

func TestATurnThatIsCalledOffSaysAtOnceWhatItWaitsFor(t *testing.T) {
	r := newTurnRig(t, nil, awaited(app("job")))
	r.need()
	r.run(5 * s)
	r.changeNode(func(n *model.Node) { n.Held = true })
	state := model.ParseRebootState(one[pass.WriteTurn](r.rig).To.State)
	r.wantPhrase("what it waits for", state.Waiting, "bowout.dev/hold")
	r.wantTime("the end of its place", state.Expires, r.now.Add(11*time.Minute))
}

func TestAClaimThatBreaksTheRulesIsWithdrawnBeforeAnyDrain(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.need()
	for r.state().Step != model.StepClaimed {
		r.pass(100 * ms)
		r.answerOnce()
	}
	r.others[0].Token, r.others[0].Step, r.others[0].Due = "theirs", model.StepDraining, r.now.Add(time.Hour)
	r.run(5 * s)
	r.wantStep(model.StepQueued, "other")
	r.wantStops("")
}

func TestALockThatWasFreeIsAskedForAgainAfterALatePod(t *testing.T) {
	r := draining(t)
	r.listFails = "refused"
	r.finishDrain()
	r.lock, r.listFails = "a backup", ""
	r.arrive(app("late"))
	r.exit(r.wantStops("late"))
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "a backup")
}

func TestANodeWithNoListOfPodsNeitherClaimsNorReboots(t *testing.T) {
	r := newTurnRig(t, nil)
	r.holdLists = true
	r.send(clusterLost("refused"))
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepQueued, "")

	r = draining(t)
	r.exit(r.wantStops("web"))
	r.holdLists = true
	r.send(clusterLost("refused"))
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "")
}

func TestAHostThatIsStillStartingDoesNotJoinTheQueue(t *testing.T) {
	r, seen := newTurnRig(t, nil), host(nil)
	seen.Host.Starting = true
	r.send(seen)
	r.need()
	r.run(5 * s)
	r.wantStep(model.StepWaiting, "shutdown lock")
}

func TestChecksThatAreSlowShowAsTheWait(t *testing.T) {
	r := newTurnRig(t, nil)
	r.need()
	r.pass(s - ms)
	wantNone[pass.WriteTurn](r.rig)
	r.pass(ms)
	r.wantPhrase("what it waits for", model.ParseRebootState(one[pass.WriteTurn](r.rig).To.State).Waiting, "check hooks")
}

func TestAHookWhoseOutputChangesCostsAWriteOnlyAsThePlaceIsRenewed(t *testing.T) {
	r := newTurnRig(t, nil)
	r.hook = "the check hook a: 1 job left"
	r.need()
	r.run(s)
	r.hook = "the check hook a: 2 jobs left"
	r.run(time.Minute)
	r.wantPhrase("after a minute", r.state().Waiting, "1 job")
	r.run(5 * time.Minute)
	r.wantPhrase("after a renewal", r.state().Waiting, "2 jobs")
}

func TestANeedOfAnEarlierBootBeginsAnew(t *testing.T) {
	r := queuedBehindATurn(t, nil)
	r.pass(time.Hour)
	r.bootAgain(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.wantTime("the start of the need", r.state().Since, r.now.Add(-s))
}

func TestOneRequestEndsOneWaitForARetry(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.request(false)
	r.run(5 * s)
	r.changeNode(uncordon)
	r.run(time.Minute)
	r.wantStep(model.StepWaiting, "another try")
}

func TestAPerNodePodThatIsTerminatingIsNotExpectedBack(t *testing.T) {
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.send(r.changePod("logs", r.terminate(time.Hour)))
	r.need()
	r.run(5 * s)
	r.finishDrain()
	wantList(r, "the pods that must return", r.state().PerNode, nil)
}
