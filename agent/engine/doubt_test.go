package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func accepted() pass.Answer { return pass.Answer{Kind: pass.Accepted} }

// confirmation waits for the one request that asks whether an eviction took effect.
func (r *rig) confirmation(after time.Duration) []pass.Stop {
	r.Helper()
	stops, took := next[pass.Stop](r)
	wantEqual(r, "a look at the pod after "+after.String(), len(stops), 1)
	r.want(stops[0].Confirm, "a look at the pod after "+after.String())
	wantEqual(r, "a look at the pod after "+after.String(), took, after)
	return stops
}

func TestAnEvictionThatWasADryRunIsOverriddenAtTheLastSafeMoment(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	start := r.shutDown(61 * s).Since
	r.answer(r.wantStops("web"), accepted())
	r.answer(r.confirmation(s), pass.Answer{Kind: pass.NotStopping})
	r.want(r.pod("web").Asked.IsZero(), "a pod that is not taken to be stopping")
	r.want(r.told("dry run"), "a pod that is not taken to be stopping")
	stops, _ := next[pass.Stop](r)
	for !stops[0].Delete {
		r.answer(stops, map[bool]pass.Answer{true: {Kind: pass.NotStopping}, false: accepted()}[stops[0].Confirm])
		stops, _ = next[pass.Stop](r)
	}
	wantEqual(r, "a recorded delete with the whole grace", r.now.Sub(start), 50*s)
	wantEqual(r, "a recorded delete with the whole grace", stops[0].Grace, 10*s)
	r.want(r.pod("web").Override != "", "a recorded delete with the whole grace")
}

func TestAWatchThatIsBehindCostsOneLookAndNoOverride(t *testing.T) {
	r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: model.Ignore}}, app("web"), daemon("busy"))
	start := r.shutDown(time.Minute).Since
	r.answer(r.wantStops("web"), accepted())
	for range 9 {
		r.pass(s / 2)
		r.send(r.changePod("busy", func(*model.Pod) {}))
	}
	r.answer(r.confirmation(s/2), pass.Answer{Kind: pass.Overloaded, RetryAfter: 2 * s})
	r.answer(r.confirmation(2*s), accepted())
	r.wantTime("a pod that has been stopping since its eviction", r.pod("web").Asked, start)
	wantEqual(r, "a pod that has been stopping since its eviction", r.pod("web").Override, "")
}

func TestAnEvictedPodThatALookFindsGoneHasExited(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("web"), accepted())
	r.answer(r.confirmation(s), pass.Answer{Kind: pass.NotFound})
	r.want(r.released(), "a release")
	r.want(r.told("web evicted"), "a release")
}

func TestAnAcceptedEvictionThatIsNeverSeenEndsUnconfirmed(t *testing.T) {
	r := newRig(t, engine.Options{}, with(app("web"), func(p *model.Pod) { p.Grace = 20 * s }))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("web"), accepted())
	r.send(clusterLost("refused"))
	r.pass(19 * s)
	r.want(!r.released(), "the host held for the grace")
	r.pass(s)
	r.want(r.released(), "a release, and no claim that it stopped")
	r.want(r.pod("web").Unconfirmed, "a release, and no claim that it stopped")
}

func TestAKilledPodIsNotReportedLikeOneThatExited(t *testing.T) {
	r := newRig(t, engine.Options{}, with(app("db"), func(p *model.Pod) { p.Grace = time.Hour }), app("web"))
	r.shutDown(31 * s)
	r.accept(r.wantStops("db web"))
	r.send(r.changePod("db", func(p *model.Pod) { p.Killed, p.ExitCode, p.HasExitCode = true, 137, true }), r.removePod("db"))
	r.send(r.changePod("web", func(p *model.Pod) { p.ExitCode, p.HasExitCode = 3, true }), r.removePod("web"))
	db, web := r.pod("db"), r.pod("web")
	r.want(db.Killed, "each pod's end")
	wantEqual(r, "each pod's end", db.Grace, 30*s)
	wantEqual(r, "each pod's end", db.OwnGrace, time.Hour)
	r.want(!web.Killed, "each pod's end")
	wantEqual(r, "each pod's end", web.ExitCode, 3)
	wantEqual(r, "a warning for the killed pod alone", r.warned(pass.NoteExited), 1)
	r.want(r.told("with code 3"), "a warning for the killed pod alone")
	wantEqual(r, "a finish that says so", r.warned(pass.NoteFinished), 1)
	r.want(r.told("killed: default/db (it had 30s of grace and asks for 1h0m0s)"), "a finish that says so")
}

func TestADrainThatGaveUpOnAPodFinishesWithAWarning(t *testing.T) {
	r := newRig(t, engine.Options{}, app("stuck"))
	r.shutDown(time.Minute)
	r.accept(r.wantStops("stuck"))
	r.pass(20 * s)
	wantEqual(r, "a finish that names the pod", r.warned(pass.NoteFinished), 1)
	r.want(r.told("still stopping: default/stuck"), "a finish that names the pod")
}

func TestOnlyAPodThatWouldComeBackIsLeftAsAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		ignoresCordon, older, cordonRefused, left bool
	}{
		"bound after the cordon":            {},
		"tolerates the cordon":              {ignoresCordon: true, left: true},
		"tolerates it, but replaces no pod": {ignoresCordon: true, older: true},
		"there is no cordon":                {cordonRefused: true, left: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("db-0"))
			if c.cordonRefused {
				r.failWrites(pass.Forbidden)
			}
			r.shutDown(time.Minute)
			r.pass(s)
			r.accept(r.wantStops("db-0"))
			sibling := app("db-1")
			sibling.Owner, sibling.IgnoresCordon, sibling.Created = app("db-0").Owner, c.ignoresCordon, r.now
			if c.older {
				sibling.Created = r.now.Add(-s)
			}
			r.arrive(sibling)
			r.send(r.removePod("db-0"))
			if !c.left {
				r.wantStops("db-1")
				return
			}
			wantEqual(r, "a finish that names the pod", r.warned(pass.NoteFinished), 1)
			r.want(r.told("replaced again: default/db-1"), "a finish that names the pod")
		})
	}
}

func TestAConditionRecoversOnlyByTurningGood(t *testing.T) {
	for name, doubt := range map[string]func(*rig){
		"Unknown": func(r *rig) { r.setCondition("A", "Unknown") },
		"removed": func(r *rig) { r.changeNode(func(n *model.Node) { n.Conditions = n.Conditions[:1] }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching(0))
			r.setCondition("A", "True")
			doubt(r)
			r.restart(nil)
			r.pass(time.Hour)
			r.wantPhase(pass.PhaseDrained, "")
			r.setCondition("A", "False")
			r.want(r.inService(), "a restore")

			r.setCondition("A", "True")
			r.setCondition("A", "False")
			doubt(r)
			r.pass(time.Hour)
			r.want(r.node.Marks.Cordoned, "no restore at the end of a relapse's wait either")
		})
	}
}

func TestAConditionThatFlapsHasOneDrainThroughItsWait(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.setCondition("A", "False")
	r.arrive(app("web"))
	r.notes = nil
	r.setCondition("A", "True")
	r.answer(r.wantStops("web"), pass.Answer{Kind: pass.Overloaded})
	for range 5 {
		r.setCondition("A", "False")
		r.pass(10 * s)
		r.wantStops("")
		r.wantPhase(pass.PhaseCordoned, "")
		r.setCondition("A", "True")
		r.answer(r.wantStops("web"), pass.Answer{Kind: pass.Overloaded})
	}
	r.setCondition("A", "False")
	r.pass(time.Hour)
	r.want(r.inService(), "one start and one finish")
	wantEqual(r, "one start and one finish", r.noted(pass.NoteStarted), 1)
	wantEqual(r, "one start and one finish", r.noted(pass.NoteFinished), 1)
}

func TestAnEvictionThatWasNeverSeenToWorkIsSentAgainByTheNextDrain(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "spot", At: r.now.Add(20 * s)})
	r.answer(r.wantStops("web"), accepted())
	r.confirmation(s) // it is never answered
	r.pass(time.Minute)
	r.want(r.pod("web").Unconfirmed, "no claim that it was evicted")
	r.want(r.told("not been seen terminating"), "no claim that it was evicted")
	r.want(r.told("still stopping"), "no claim that it was evicted")
	r.want(!r.told("web evicted"), "no claim that it was evicted")
	r.shutDown(time.Minute)
	r.wantStops("web")
}

func TestTheLookAtAnEvictedPodIsNotPutOffPastItsLastSafeMoment(t *testing.T) {
	for name, c := range map[string]struct{ answeredAfter, lookAfter time.Duration }{
		"accepted just before it": {49500 * ms, 500 * ms},
		"accepted just after it":  {50500 * ms, 200 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: model.Always}}, app("web"))
			r.shutDown(61 * s)
			r.pass(c.answeredAfter)
			r.answer(r.wantStops("web"), accepted())
			r.confirmation(c.lookAfter)
		})
	}
}
