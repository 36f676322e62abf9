package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// loseTheBareCordonsAnswer drains for a condition. The record is forbidden, the watch
// is down, and the cordon alone gets no answer, whether or not it works.
func loseTheBareCordonsAnswer(t *testing.T, works bool) *rig {
	t.Helper()
	r := newRig(t, watching(0))
	r.holdLists = true
	r.send(clusterLost("refused"))
	r.refuse = func(mark pass.Mark) pass.Answer {
		if mark.To.Record != "" {
			return pass.Answer{Kind: pass.Forbidden}
		}
		return pass.Answer{Kind: pass.Unreachable}
	}
	r.setCondition("A", "True")
	r.want(r.bareCordon != "", "a cordon that may be bowout's")
	r.failWrites(pass.Forbidden)
	r.pass(10 * s)
	r.setCondition("A", "False")
	r.pass(time.Minute)
	r.node.Marks.Cordoned, r.refuse = works, nil
	return r
}

func TestACordonWithNoRecordAndNoAnswerIsLiftedWhenItShows(t *testing.T) {
	r := loseTheBareCordonsAnswer(t, true)
	r.connect()
	r.want(r.inService(), "a restore")
	wantEqual(r, "a restore", r.bareCordon, "")
}

func TestACordonWithNoRecordAndNoAnswerIsForgottenWhenItDoesNotShow(t *testing.T) {
	r := loseTheBareCordonsAnswer(t, false)
	r.connect()
	r.pass(5 * s)
	r.changeNode(func(n *model.Node) { n.Marks.Cordoned = true })
	r.want(r.node.Marks.Cordoned, "an operator's cordon left alone")
}

func TestAShutdownWaitsForTheCordonThatFollowsAnUncordonWithNoRecord(t *testing.T) {
	r := newRig(t, watching(0))
	r.refuse = refuseTheRecord(pass.Forbidden)
	r.setCondition("A", "True")
	r.holdWrites = true
	r.setCondition("A", "False")
	lifts, _ := next[pass.Mark](r)
	r.arrive(app("web"))
	r.shutDown(time.Minute)
	r.wantStops("")
	r.send(r.write(lifts[0]))
	r.wantStops("")
	r.finishWrite()
	r.want(r.node.Marks.Cordoned, "the cordon again")
	r.wantStops("web")
}

func TestAConditionAfterASoftRebootDoesNotWaiveTheNewHeartbeat(t *testing.T) {
	r := newRig(t, watching(0))
	r.shutDown(time.Minute)
	r.pass(10 * s)
	r.restart(nil)
	r.setCondition("A", "True")
	r.setCondition("A", "False")
	r.wantPhase(pass.PhaseRestoring, "heartbeat")
	r.setCondition("Ready", "True")
	r.want(r.inService(), "a restore")
}

func TestALaterRankIsStoppedInPlaceBeforeTheReleaseWhateverAnEarlierOneDoes(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), with(app("kept"), tier("skip")), cni())
	r.shutDown(11 * s)
	r.takeOver(true)
	r.wantInPlace("kept")
	stops, after := next[pass.StopInPlace](r)
	wantEqual(r, "the network's stop a second before the release", stops[0].UID, "wires")
	wantEqual(r, "the network's stop a second before the release", after, 9*s)
}
