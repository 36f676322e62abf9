package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func watching(wait time.Duration) engine.Options {
	return engine.Options{Conditions: []cause.ConditionRule{{Type: "A", Status: "True", For: wait}, {Type: "B", Status: "True"}}}
}

func TestAConditionIsTimedAndRestoresWhenAllHaveCleared(t *testing.T) {
	r := newRig(t, watching(time.Minute))
	r.setCondition("A", "True")
	r.pass(59 * s)
	r.want(r.inService(), "no drain yet")
	r.pass(s)
	r.want(r.node.Marks.Cordoned, "a cordon with no update of the Node")
	r.want(!r.node.Marks.Excluded, "a cordon with no update of the Node")
	r.setCondition("B", "True")
	r.setCondition("A", "False")
	r.want(r.node.Marks.Cordoned, "the cordon kept for the other")
	r.setCondition("B", "False")
	r.want(r.inService(), "a restore at once")
}

func TestEachRelapseLengthensTheWaitUntilTheNodeHasBeenWell(t *testing.T) {
	r := newRig(t, watching(0))
	flap := func(wait time.Duration) {
		t.Helper()
		r.setCondition("A", "True")
		r.setCondition("A", "False")
		if wait > 0 {
			r.pass(wait - s)
			r.want(r.node.Marks.Cordoned, "the cordon kept")
			r.pass(s)
		}
		r.want(r.inService(), "a restore after "+wait.String())
	}
	for _, wait := range []time.Duration{0, 30 * s, time.Minute, 2 * time.Minute} {
		flap(wait)
	}
	r.pass(time.Hour)
	flap(0)
}

func TestALiftedCordonDismissesAConditionButNotAShutdown(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.changeNode(uncordon)
	r.restart(nil)
	r.want(r.inService(), "the operator's decision to stand")
	r.setCondition("A", "False")
	r.setCondition("A", "True")
	r.want(r.node.Marks.Cordoned, "a drain when it next arises")
	r.shutDown(time.Minute)
	r.changeNode(uncordon)
	r.want(r.node.Marks.Cordoned, "the cordon put back")
}

func TestAConditionIsTimedFromItsTransition(t *testing.T) {
	for name, c := range map[string]struct {
		since func(now time.Time) time.Time
		wait  time.Duration
	}{
		"before the agent started": {func(now time.Time) time.Time { return now.Add(-41 * s) }, 20 * s},
		"by a clock that is ahead": {func(now time.Time) time.Time { return now.Add(time.Hour) }, time.Minute},
		"with no time":             {func(time.Time) time.Time { return time.Time{} }, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching(time.Minute), app("web"))
			r.node.Conditions = append(r.node.Conditions, model.StatusCondition{Type: "A", Status: "True", Since: c.since(r.now)})
			r.restart(nil)
			_, after := next[pass.Stop](r)
			wantEqual(r, "a drain after "+c.wait.String(), after, c.wait)
		})
	}
}

func TestTwoRulesForOneConditionAreOneCause(t *testing.T) {
	r := newRig(t, engine.Options{Conditions: []cause.ConditionRule{{Type: "A", Status: "True"}, {Type: "A", Status: "True", For: s}}})
	r.setCondition("A", "True")
	r.pass(time.Minute)
	wantEqual(r, "one cause", len(r.m.Status().Causes), 1)
}

func TestAConditionThatStandsCausesNoMoreWrites(t *testing.T) {
	r := newRig(t, watching(0), app("slow"))
	r.setCondition("A", "True")
	writes := r.writes
	r.pass(time.Minute)
	r.setCondition("Ready", "True")
	r.restart(nil)
	wantEqual(r, "the drain resumed with no write", r.writes, writes)
	r.want(r.drain().Resumed, "the drain resumed with no write")
}

// relapse leaves condition A clear for the second time, so that the cordon stays for 30 s.
func (r *rig) relapse() {
	for range 2 {
		r.setCondition("A", "True")
		r.setCondition("A", "False")
	}
}

func TestARelapseDuringTheWaitDoublesIt(t *testing.T) {
	r := newRig(t, watching(0))
	r.relapse()
	wantEqual(r, "word of the wait", r.said("come back before"), 1)
	r.pass(20 * s)
	r.setCondition("A", "True")
	r.setCondition("A", "False")
	r.pass(59 * s)
	r.want(r.node.Marks.Cordoned, "the cordon kept")
	r.pass(s)
	r.want(r.inService(), "a restore")
}

func TestAnOperatorCanCutTheWaitAfterARelapseShort(t *testing.T) {
	for name, change := range map[string]func(*model.Node){
		"by lifting the cordon":  uncordon,
		"by removing every mark": func(n *model.Node) { n.Marks = model.Marks{} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching(0))
			r.relapse()
			r.changeNode(change)
			r.want(r.inService(), "a restore at once")
		})
	}
}

func TestADismissedConditionDoesNotHideAnother(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.changeNode(uncordon)
	r.setCondition("B", "True")
	wantEqual(r, "a drain for the other alone", len(r.record().Causes), 1)
	wantEqual(r, "a drain for the other alone", r.record().Causes[0].ID, "B")
	r.setCondition("A", "False")
	wantEqual(r, "the dismissal forgotten", r.node.Marks.Handled, "")
}

func TestADismissalOutlastsAFailedWrite(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.failWrites(pass.ServerError)
	r.changeNode(uncordon)
	r.pass(5 * s)
	r.refuse = nil
	r.pass(3 * s)
	r.want(r.inService(), "the operator's decision to stand, told once")
	wantEqual(r, "the operator's decision to stand, told once", r.said("was lifted"), 1)
	r.changeNode(func(n *model.Node) { n.Marks.Handled = "" })
	r.want(r.node.Marks.Cordoned, "a drain once the operator removes the dismissal")
}

func TestAShutdownGivesAConditionsDrainADeadlineAndItsCancellationTakesItAway(t *testing.T) {
	r := newRig(t, watching(0), app("web"), daemon("logs"))
	r.setCondition("A", "True")
	r.exit(r.wantStops("web"))
	r.wantPhase(pass.PhaseDrained, "")
	r.pass(time.Hour)
	shutdown := r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	r.wantTime("a hard deadline, and the taint", r.drain().Deadline, shutdown.Deadline)
	r.want(r.node.Marks.Tainted, "a hard deadline, and the taint")
	r.changeNode(uncordon)
	r.send(host(nil))
	marks := r.node.Marks
	r.want(r.drain().Deadline.IsZero(), "only the cordon")
	r.want(marks.Cordoned, "only the cordon")
	r.want(!marks.Tainted, "only the cordon")
	r.want(!marks.Excluded, "only the cordon")
}

func TestARestartDoesNotStartOrFinishAFinishedDrainAgain(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.exit(r.wantStops("web"))
	marks := r.node.Marks
	r.pass(time.Hour)
	r.notes = nil
	r.restart(nil)
	r.want(!r.told("draining for"), "no second start or finish")
	r.want(!r.told("drained in"), "no second start or finish")
	wantEqual(r, "the record as it was", r.node.Marks, marks)
	wantEqual(r, "the record as it was", r.m.Status().Phase, pass.PhaseDrained)
	r.arrive(app("late"))
	r.wantStops("late")
	r.want(r.told("is late"), "a late pod")
}

func TestADismissedConditionThatVanishesDrainsAgainWhenItIsBack(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.changeNode(uncordon)
	r.want(r.inService(), "the uncordon to stand")
	r.changeNode(func(n *model.Node) { n.Conditions = n.Conditions[:1] })
	r.pass(time.Hour)
	r.setCondition("A", "True")
	r.pass(time.Hour)
	r.wantCordon(true)
}

func TestAConditionThatWaitsForASlotIsAmongTheCauses(t *testing.T) {
	r := newRig(t, watching(0))
	r.rivals = []model.Peer{rival("other", 1, true)}
	r.setCondition("A", "True")
	r.wantPhase(pass.PhaseQueued, "other")
	wantEqual(r, "the number of causes", len(r.m.Status().Causes), 1)
}

func TestAClaimThatIsRemovedDuringADrainIsWrittenAgain(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutSlot() })
	r.wantSlot("admitted")
}
