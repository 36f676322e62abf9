package engine_test

import (
	"slices"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// pauseForWeb grants a pause for the pod web, which alone backs a Service, and returns its eviction.
func (r *rig) pauseForWeb() []pass.Stop {
	r.Helper()
	r.findServices("web")
	next[pass.PauseKubelet](r)
	r.send(pass.KubeletPaused{})
	return r.wantStops("web")
}

func TestWhatCutsAPauseShort(t *testing.T) {
	for name, cut := range map[string]func(*rig){
		"an earlier deadline": func(r *rig) { r.shutDown(15 * s) },
		"the unit's stop": func(r *rig) {
			r.send(host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Hour), Bypass: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, handingOver(engine.Options{}), app("web"))
			r.list(pass.Notice{ID: "spot", At: r.now.Add(2 * time.Minute)})
			r.accept(r.pauseForWeb())
			cut(r)
			r.resume(0)
			r.want(r.told("cut short"), "no advice that would not have helped")
			r.want(!r.told("raise handover"), "no advice that would not have helped")
		})
	}
}

func TestATakeOverEndsAPauseAndThePodKeepsItsGrace(t *testing.T) {
	r := newRig(t, handingOver(inPlace(plan.InPlaceAuto)), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.pauseForWeb())
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true)
	r.resume(0)
	wantEqual(r, "the whole grace", r.wantInPlace("web")[0].Grace, 10*s)
}

func TestAResumeThatKeepsFailingStallsNoDrain(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.accept(r.pauseForWeb())
	r.arrive(app("late"))
	r.findServices("late")
	r.send(ready("web"))
	next[pass.ResumeKubelet](r)
	r.send(pass.KubeletResumed{Failure: problem.Warn(problem.KubeletNotResumed, "no answer", "")})
	stops, after := next[pass.Stop](r)
	wantEqual(r, "an eviction once systemd has ended the pause, not after "+after.String(), stops[0].Name, "late")
	r.want(!stops[0].DryRun, "an eviction once systemd has ended the pause, not after "+after.String())
	wantEqual(r, "an eviction once systemd has ended the pause, not after "+after.String(), after, 20*s)
	wantEqual(r, "no further pause, and a warning", len(take[pass.PauseKubelet](r)), 0)
	wantEqual(r, "no further pause, and a warning", r.said("no answer"), 1)
}

func TestAnEvictionThatWasNeverSeenGetsItsGraceFromTheResume(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.answer(r.pauseForWeb(), accepted())
	r.send(clusterLost("refused"))
	r.resume(20 * s)
	r.pass(10*s - ms)
	r.want(!r.released(), "no release within the grace")
	r.pass(ms)
	r.want(r.released(), "a release")
}

func TestAPausedKubeletIsNotBlamedForConfirmingNothing(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"), with(app("batch"), func(p *model.Pod) { p.Ready, p.Grace = false, 2*s }))
	r.shutDown(2 * time.Minute)
	r.accept(r.wantStops("batch"))
	r.accept(r.pauseForWeb())
	r.resume(20 * s)
	r.pass(10*s - ms)
	r.want(!r.pod("batch").Unconfirmed, "10 s for the kubelet to catch up")
	r.pass(ms)
	r.want(r.pod("batch").Unconfirmed, "doubt after that")
}

func TestAPodThatSomeoneElseDeletesInAPauseGetsItsGraceFromTheResume(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"), with(app("job"), func(p *model.Pod) { tier("wait")(p); p.Grace = 30 * s }))
	r.shutDown(2 * time.Minute)
	r.accept(r.pauseForWeb())
	r.send(r.changePod("job", r.terminate(30*s)))
	r.resume(20 * s)
	r.want(slices.Contains(r.graces, pass.Grant{UID: "job", Grace: 30 * s, Ends: r.now.Add(30 * s)}), "the grace counted from now")
}

func TestTheKubeletHearsOfARetriedEvictionBeforeItIsPaused(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), with(app("batch"), func(p *model.Pod) { p.Ready = false }))
	r.shutDown(2 * time.Minute)
	r.answer(r.wantStops("batch"), pass.Answer{Kind: pass.BudgetClosed})
	r.pass(5 * s)
	r.answer(r.wantStops("batch"), pass.Answer{Kind: pass.BudgetClosed})
	retry, _ := next[pass.Stop](r)
	r.arrive(app("web"))
	r.findServices("web")
	wantEqual(r, "no pause while an answer is on its way", len(take[pass.PauseKubelet](r)), 0)
	r.accept(retry)
	r.pause(s, 20*s)
}

func TestServicesThatAreFoundLateStillEndThePause(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.pause(4*s, 20*s)
	r.accept(r.wantStops("web"))
	r.findServices("web")
	r.pass(s)
	wantEqual(r, "one wait for the Service", len(take[pass.FollowEndpoints](r)), 1)
	r.send(ready("web"))
	r.resume(2 * s)
}

func TestADryRunGrantsNoGrace(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.answer(r.pauseForWeb(), pass.Answer{Kind: pass.BudgetClosed})
	r.resume(0)
	stops, _ := next[pass.Stop](r)
	r.want(stops[0].DryRun, "nothing for the next process to take for a grace")
	wantEqual(r, "nothing for the next process to take for a grace", len(r.graces), 0)
}

func TestAPodThatWasGivenBackIsSurgedAgain(t *testing.T) {
	refused := pass.Answer{Kind: pass.BudgetClosed}
	r := newRig(t, watching(0), surging())
	r.setCondition("A", "True")
	r.answer(r.wantStops("solo"), refused)
	r.send(pass.Surged{Surge: take[pass.Surge](r)[0], Answer: accepted()}, r.changePod("solo", func(p *model.Pod) { p.Surging = true }))
	r.send(r.changePod("solo", func(p *model.Pod) { p.Surging = false }))
	stops, _ := next[pass.Stop](r)
	r.answer(stops, refused)
	wantEqual(r, "a second surge", len(take[pass.Surge](r)), 1)
}

func TestAPauseEndsSoonIfNoEvictionIsAcceptedAndWithItsDrain(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.pauseForWeb()
	r.resume(4 * s)
	wantEqual(r, "no handover on record for a pod that was not evicted", r.noted(pass.NoteHandedOver), 0)

	r = newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.answer(r.pauseForWeb(), pass.Answer{Kind: pass.ServerError})
	r.resume(0)
	for range 5 {
		stops, _ := next[pass.Stop](r)
		r.want(stops[0].DryRun, "dry runs until one passes")
		r.answer(stops, pass.Answer{Kind: pass.ServerError})
	}
	wantEqual(r, "pauses meanwhile", len(take[pass.PauseKubelet](r)), 0)

	r = newRig(t, handingOver(watching(0)), app("web"))
	r.setCondition("A", "True")
	r.accept(r.pauseForWeb())
	r.setCondition("A", "False")
	r.resume(0)

	r = newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.accept(r.pauseForWeb())
	r.send(host(nil))
	take[pass.ResumeKubelet](r)
	wantEqual(r, "no word of a handover after a cancellation", r.noted(pass.NoteHandedOver), 0)
	r.send(pass.KubeletResumed{Failure: problem.Warn(problem.KubeletNotResumed, "no answer", "")})
	_, after := next[pass.ResumeKubelet](r)
	wantOrder(r, "a wait before the next try", after, ">", 0)
}

func TestWhoGetsNoHandover(t *testing.T) {
	for name, seen := range map[string]func(*pass.Host){
		"a power cut with no way":    func(h *pass.Host) { h.Shutdown.PowerCut = true },
		"the kubelet's own shutdown": func(h *pass.Host) { h.KubeletShutdown = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, handingOver(engine.Options{}), app("web"))
			event := host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)})
			seen(&event.Host)
			r.send(event)
			r.wantStops("web")
		})
	}
	r := newRig(t, handingOver(inPlace(plan.InPlaceAuto)), app("web"))
	r.restartWithKubeletStopped()
	r.takeOver(false)
	r.wantStops("web")

	r = newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.answer(r.pauseForWeb(), pass.Answer{Kind: pass.Deferred})
	r.resume(0)
	stops, _ := next[pass.Stop](r)
	r.want(!stops[0].DryRun, "none for a pod whose dry run would tell nothing")
	wantEqual(r, "none for a pod whose dry run would tell nothing", len(take[pass.PauseKubelet](r)), 0)

	r = newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(14 * s)
	stops, after := next[pass.Stop](r)
	wantEqual(r, "none once the Services have taken too long", stops[0].Grace, 10*s)
	wantEqual(r, "none once the Services have taken too long", after, 501*ms)
}

func TestAPauseIsPutOffForAPodThatIsAboutToBeOverridden(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), with(app("db"), func(p *model.Pod) { p.Grace, p.Ready = 30*s, false }))
	r.shutDown(61 * s)
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed})
	r.pass(29 * s)
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed, RetryAfter: 3 * s})
	r.arrive(app("web"))
	r.findServices("web")
	r.pass(s)
	wantEqual(r, "no pause yet", len(take[pass.PauseKubelet](r)), 0)
	r.accept(r.wantStops("delete:db"))
	r.pause(s, 18500*ms)
}

func TestServicesThatAreFoundAfterTheDrainChangeNothing(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(time.Minute)
	r.send(host(nil))
	r.send(pass.ServicesFound{Pods: []model.Backend{{UID: "web"}}, Failure: problem.Warn(problem.ServicesUnknown, "forbidden", "")})
	r.want(!r.told("forbidden"), "no warning")
	r.shutDown(time.Minute)
	r.send(pass.ServicesFound{Pods: []model.Backend{{UID: "gone"}, {UID: "web", Unread: true}}, Failure: problem.Warn(problem.ServicesUnknown, "forbidden", "")})
	r.want(r.told("what the pods serve: forbidden"), "a warning in a drain")
}

func TestAnUnansweredRequestPutsAPauseOffOnlyForAMoment(t *testing.T) {
	job := with(app("web"), func(p *model.Pod) { p.Owner.Kind = "Job" })
	r := newRig(t, handingOver(engine.Options{}), job, app("batch"))
	r.shutDown(2 * time.Minute)
	r.findServices("web")
	r.wantStops("batch")
	r.pause(2*s, 20*s)
	r.accept(r.wantStops("web"))
	r.resume(2 * s)
}

func TestAPodThatIsAlreadySurgingIsNotSurgedByTheNextProcess(t *testing.T) {
	r := newRig(t, watching(0), app("db"))
	r.setCondition("A", "True")
	r.wantStops("db")
	r.arrive(with(surging(), func(p *model.Pod) { p.Surging = true }))
	r.answer(r.wantStops("solo"), pass.Answer{Kind: pass.BudgetClosed})
	wantEqual(r, "no surge", len(take[pass.Surge](r)), 0)
}

func TestAConditionThatFlapsEndsAPauseAlthoughItsDrainIsHeld(t *testing.T) {
	r := newRig(t, handingOver(watching(0)))
	r.setCondition("A", "True")
	r.setCondition("A", "False")
	r.arrive(app("web"))
	r.setCondition("A", "True")
	r.accept(r.pauseForWeb())
	r.setCondition("A", "False")
	r.resume(0)
	wantEqual(r, "a drain that has not ended", r.drain().Outcome, "")
}
