package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestAResumedDrainKeepsTheFirstDeadlineAndChasesNothing(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"), daemon("wires", "/etc/cni/net.d"))
	first := r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	r.pass(2 * s)
	again := daemon("logs-again")
	again.Created = r.now
	r.pods = append(r.pods, again)

	r.restart(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), Guessed: true})
	r.wantStops("wires")
	r.wantTime("the first deadline", r.m.Status().Drain.Deadline, first.Deadline)
	r.want(r.m.Status().Drain.Resumed, "the first deadline")
}

func TestACrashDoesNotMoveTheLastSafeMoment(t *testing.T) {
	db := app("db")
	db.Grace = 40 * s
	r := newRig(t, engine.Options{}, db)
	shutdown := r.shutDown(61 * s)
	r.pass(19 * s)
	r.restart(shutdown)
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed, RetryAfter: 2 * s})
	r.pass(s)
	wantEqual(r, "the whole grace", r.wantStops("delete:db")[0].Grace, 40*s)
}

func TestARecordedShutdownStandsUntilTheHostSaysOtherwiseOrItsDeadlinePasses(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"the host":     func(r *rig) { r.send(host(nil)) },
		"the deadline": func(r *rig) { r.pass(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, daemon("logs"))
			r.shutDown(time.Minute)
			marks := r.node.Marks
			r.start()
			r.connect()
			r.send(pass.HostSeen{})
			r.wantStops("")
			wantEqual(r, "every mark kept", r.node.Marks, marks)
			end(r)
			r.want(r.inService(), "a restore")
		})
	}
}

func TestAShutdownRecordedInTheLastBootIsOver(t *testing.T) {
	r := wentDown(t)
	r.options.BootID, r.node.BootID = "boot-2", "boot-2"
	r.start()
	r.connect()
	r.want(r.inService(), "a restore, with no word from the host")
}

func TestAShutdownThatIsNotTheRecordedOneStartsAfresh(t *testing.T) {
	for name, c := range map[string]struct {
		after   time.Duration
		guessed bool
	}{"a later signal": {10 * s, false}, "one found after the recorded deadline": {2 * time.Minute, true}} {
		t.Run(name, func(t *testing.T) {
			r := wentDown(t)
			r.pass(c.after)
			r.pods = []*model.Pod{app("web"), daemon("logs")}
			r.restart(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), Guessed: c.guessed})
			r.want(!r.drain().Resumed, "a whole window, and no taint yet")
			r.wantTime("a whole window, and no taint yet", r.drain().Deadline, r.now.Add(time.Minute))
			r.want(!r.node.Marks.Tainted, "a whole window, and no taint yet")
		})
	}
}

func TestAResumedDrainLeavesOnlyPodsThatCameBackToTheCordonedNode(t *testing.T) {
	r := newRig(t, engine.Options{}, app("slow"))
	shutdown := r.shutDown(time.Minute)
	r.pass(2 * s)
	newer := func(p *model.Pod) { p.Created = r.now }
	bounces := func(p *model.Pod) { p.IgnoresCordon = true }
	r.pods = []*model.Pod{
		with(with(app("replacement"), newer), bounces),
		with(with(with(app("stopping"), newer), bounces), r.terminate(10*s)),
		with(with(with(app("bare"), newer), bounces), func(p *model.Pod) { p.Owner = model.Owner{} }),
		with(app("late"), newer),
		with(app("old"), bounces),
		with(daemon("unsealed"), newer),
	}
	r.restart(shutdown)
	for _, p := range r.drain().Pods {
		wantEqual(r, "only the replacement left, whatever "+p.Name+" is", (p.Verdict == model.Leave), (p.Name == "replacement"))
	}
}

func TestAFreshDrainTakesNoNewPodForAReplacement(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.pass(s)
	r.arrive(with(app("late"), func(p *model.Pod) { p.Created, p.IgnoresCordon = r.now, true }))
	r.wantStops("late")
	r.want(!r.drain().Resumed, "a drain of this process's own")
}

func TestAResumedNoticeKeepsItsSeal(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.pods = []*model.Pod{daemon("logs")}
	r.list(pass.Notice{ID: "spot", Acknowledgeable: true})
	r.exit(r.wantStops("logs"))
	started := r.drain().Started
	r.pass(5 * s)
	r.restart(nil)
	r.want(r.node.Marks.Tainted, "the same drain, with its marks")
	r.want(r.drain().Resumed, "the same drain, with its marks")
	r.wantTime("the same drain, with its marks", r.drain().Started, started)
}

func TestAShutdownAfterARestartIsNotTheConditionsDrainResumed(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.pass(time.Hour)
	r.start()
	shutdown := &pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)}
	r.send(host(shutdown), pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node)})
	r.want(!r.drain().Resumed, "a drain from the signal")
	r.wantTime("a drain from the signal", r.drain().Started, shutdown.Since)
}

func TestAfterAShutdownWhoseEndWasNeverWrittenTheCordonNeedsANewHeartbeat(t *testing.T) {
	r := newRig(t, engine.Options{}, app("hung"))
	r.shutDown(time.Minute)
	r.now = r.now.Add(2 * time.Minute)
	r.restart(nil)
	r.restart(nil)
	r.wantPhase(pass.PhaseRestoring, "heartbeat")
	r.setCondition("Ready", "True")
	r.want(r.inService(), "a restore")
}

func TestOnlyAShutdownOfThisBootNeedsANewHeartbeat(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.node.Conditions[1].Status = "False"
	r.restart(nil)
	r.want(r.inService(), "a restore after a condition")

	r = wentDown(t)
	r.node.BootID = "boot-2"
	r.reboot()
	r.want(r.inService(), "a restore after a boot, whatever the clock says")
}

func TestAStepOfTheWallClockCannotMoveARecordedDeadline(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.now = time.Now()
	r.list(pass.Notice{ID: "spot"})
	r.restart(nil)
	monotonic := func(at time.Time) bool { return at != at.Round(0) }
	r.want(monotonic(r.drain().Deadline), "times on the monotonic clock")
	r.want(monotonic(r.drain().Started), "times on the monotonic clock")
}

func TestADrainThatHadFinishedIsDescribedOnlyOnceItsPodsAreKnown(t *testing.T) {
	r := newRig(t, watching(0), with(app("bare"), func(p *model.Pod) { p.Owner = model.Owner{} }))
	r.setCondition("A", "True")
	r.start()
	r.holdLists = true
	r.send(host(nil), pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node), Listed: true})
	r.wantPhase(pass.PhaseDrained, "")
	r.want(r.m.Status().Drain == nil, "no report that lacks the pod")
	r.connect()
	wantEqual(r, "the same drain, with the pod", r.drain().Outcome, pass.OutcomeDrained)
	r.want(r.pod("bare").Remains, "the same drain, with the pod")
	wantEqual(r, "the same drain, with the pod", r.noted(pass.NoteFinished), 1)
}

func TestAGraceThatNoDrainWaitsForOutlivesACrashToo(t *testing.T) {
	for name, grant := range map[string]func(*rig){
		"of a cancelled drain": func(r *rig) {
			r.shutDown(2 * time.Minute)
			r.accept(r.wantStops("web"))
			r.send(host(nil))
		},
		"of someone else's delete": func(r *rig) { r.send(r.changePod("web", r.terminate(30*s))) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, with(app("web"), func(p *model.Pod) { p.Grace = 30 * s }))
			grant(r)
			r.changePod("web", func(p *model.Pod) { p.GraceEnds = p.GraceEnds.Add(-time.Minute) }) // the API server's clock is behind
			r.restart(nil)
			r.restart(nil)
			r.shutDown(2 * time.Minute)
			r.pass(29 * s)
			r.want(!r.released(), "the host held for the grace")
		})
	}
}

func TestAFinishedDrainWhosePodsWereNeverListedKeepsItsEarlierReport(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	advice := pass.FeedSeen{Feed: pass.Feed{Name: "spot", Notices: []pass.Notice{{ID: "rebalance", Advice: true}}}}
	r.send(advice)
	r.exit(r.wantStops("web"))
	r.start()
	r.holdLists = true
	r.send(host(nil), pass.FeedsChosen{Names: []string{"spot"}}, pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node), Listed: true}, advice)
	r.want(r.told("had already finished"), "a drain that is recognised")
	r.list()
	r.pass(time.Minute)
	r.want(r.inService(), "a node in service")
	r.want(r.m.Status().Drain == nil, "no report with no pods")
}
