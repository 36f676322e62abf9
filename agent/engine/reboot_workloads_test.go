package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func awaited(p *model.Pod) *model.Pod {
	p.Annotations = map[string]string{model.DoNotDisruptKey: "true"}
	return p
}

// drainingAQuorum returns a node in its turn, whose pod web is one of a budget's three.
func drainingAQuorum(t *testing.T) *turnRig {
	t.Helper()
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.count = model.HealthyCount{Kind: model.BudgetCount, Namespace: "default", Name: "quorum", Healthy: 3, Expected: 3}
	r.need()
	r.run(5 * s)
	r.count.Healthy = 2
	return r
}

func (r *turnRig) inTurn() bool { return r.node.Turn.Turn != "" }

func TestATurnEndsOnlyOnceItsCountsAreBackBeforeAndAfterTheSoak(t *testing.T) {
	r := drainingAQuorum(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	r.daemonReady(true)
	r.run(31 * time.Minute)
	r.wantStep(model.StepReturning, "the budget default/quorum to recover: 2 of 3")
	wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
	r.count.Healthy = 3
	r.run(30 * s)
	r.count.Healthy = 2
	r.run(5 * time.Minute)
	r.wantPhrase("what the Node waits for", r.state().Waiting, "2 of 3")
	r.count.Healthy, r.listFails = 3, "time-out"
	r.run(time.Minute)
	r.wantStep(model.StepReturning, "time-out")
	r.listFails = ""
	r.run(50 * s)
	r.wantStep(model.StepReturning, "reboot-soak")
	r.run(15 * s)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
}

func TestATurnWaitsForAPodThatIsBackOnTheNodeUnlessItWasBrokenBefore(t *testing.T) {
	unready := func(p *model.Pod) { p.Ready = false }
	r := newTurnRig(t, nil, app("db"), with(app("broken"), unready), daemon("logs"))
	r.need()
	r.run(5 * s)
	r.exit(r.wantStops("db broken"))
	r.run(3 * s)
	r.bootAgain(pass.SentinelSeen{})
	r.daemonReady(true)
	r.arrive(with(app("db"), unready))
	r.arrive(with(app("broken"), unready))
	r.run(5 * time.Minute)
	r.wantPhrase("what the Node waits for", r.state().Waiting, "default/db to be Ready")
	for _, ready := range []bool{true, false, true} {
		r.send(r.changePod("db", func(p *model.Pod) { p.Ready = ready }))
		r.run(25 * s)
	}
	r.wantStep(model.StepReturning, "reboot-soak")
	r.arrive(with(app("db-2"), func(p *model.Pod) { p.Owner.Name, p.Ready = "db", false }))
	r.run(40 * s)
	r.wantStep(model.StepReturning, "default/db-2")
	r.send(r.changePod("db-2", func(p *model.Pod) { p.Ready = true }))
	r.run(s)
	wantEqual(r, "in its turn", r.inTurn(), false)
}

func TestATurnThatIsUndoneKeepsItsClaimUntilWhatItEvictedHasRecovered(t *testing.T) {
	r := drainingAQuorum(t)
	r.changeNode(func(n *model.Node) { n.Turn.Paused = "true" })
	r.run(31 * time.Minute)
	r.wantStep(model.StepUndoing, "2 of 3")
	wantEqual(r, "in service", r.inService(), true)
	wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
	r.count.Healthy = 3
	r.run(10 * s)
	r.wantStep(model.StepWaiting, "resumed")
	wantEqual(r, "in its turn", r.inTurn(), false)
}

func TestANewRequestEndsTheWaitAfterATurnThatWasUndone(t *testing.T) {
	r := drainingAQuorum(t)
	r.changeNode(uncordon)
	r.run(10 * s)
	r.request(false)
	r.count.Healthy = 3
	r.run(15 * s)
	r.wantStep(model.StepDraining, "")
}

func TestATurnOnlyCordonsUntilAllItsPodsCanGo(t *testing.T) {
	job := with(app("first"), func(p *model.Pod) {
		p.Owner.Kind, p.Owner.APIVersion, p.Annotations = "Job", "batch/v1", map[string]string{model.SafeToEvictKey: "false"}
	})
	for waiting, first := range map[string]*model.Pod{"do-not-disrupt": awaited(app("first")), "safe-to-evict": job, "the budget of first": app("first")} {
		t.Run(waiting, func(t *testing.T) {
			r := newTurnRig(t, nil, first, app("web"))
			r.closed = "first"
			r.need()
			r.run(29 * time.Minute)
			r.wantStep(model.StepDraining, waiting)
			r.wantPhrase("what the Node waits for", r.state().Waiting, waiting)
			r.wantCordon(true)
			wantEqual(r, "out of the load balancers", r.node.Marks.Excluded, false)
			r.wantStops("")
			r.send(r.removePod("first"))
			r.run(10 * time.Minute)
			wantEqual(r, "out of the load balancers", r.node.Marks.Excluded, true)
			r.finishDrain()
			wantEqual(r, "the number of reboots", r.reboots, 1)
		})
	}
}

func TestATurnThatHasWaitedEvictsNothingWhileTheHostIsInUse(t *testing.T) {
	r := newTurnRig(t, nil, awaited(app("job")), app("web"))
	r.need()
	r.run(time.Minute)
	r.lock = "dpkg"
	r.send(r.removePod("job"))
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "dpkg")
	r.wantStops("")
	r.lock = ""
	r.run(15 * s)
	r.wantStops("web")
}

func TestATurnDoesNotWaitFirstForWhatServesItsOtherPods(t *testing.T) {
	server := with(app("engine"), func(p *model.Pod) { p.Labels = map[string]string{"longhorn.io/component": "instance-manager"} })
	r := newTurnRig(t, nil, server, app("web"))
	r.closed = "engine"
	r.need()
	r.run(5 * s)
	r.wantStops("web")
}

func TestATurnThatHasWaitedIsGivenBackIfItMayNoLongerBegin(t *testing.T) {
	for waiting, happen := range map[string]func(*turnRig){
		"its window":       func(r *turnRig) { r.run(10 * time.Minute) },
		"other (NotReady)": func(r *turnRig) { r.others[0].Ready = false },
	} {
		t.Run(waiting, func(t *testing.T) {
			r := newTurnRig(t, func(settings *turn.Settings) { settings.Schedule.Windows, _ = turn.ParseWindows("00:00+10m") }, awaited(app("job")), app("web"))
			r.need()
			r.run(time.Minute)
			r.wantCordon(true)
			happen(r)
			r.send(r.removePod("job"))
			r.run(time.Minute)
			r.wantPhrase("what it waits for", r.m.Status().Reboot.Waiting, waiting)
			r.wantStops("")
			wantEqual(r, "in service", r.inService(), true)
			wantEqual(r, "in its turn", r.inTurn(), false)
		})
	}
}

func TestANodeWithAPodToWaitForLetsTheOthersGoFirst(t *testing.T) {
	for name, pod := range map[string]*model.Pod{"a job": awaited(app("first")), "a budget": app("first")} {
		t.Run(name, func(t *testing.T) {
			r := newTurnRig(t, nil, pod)
			r.closed = "first"
			r.others[0].Rank, r.others[0].Expires = model.QueueRank(r.now.Add(time.Hour), "other"), r.now.Add(time.Hour)
			r.need()
			r.run(time.Minute)
			r.wantStep(model.StepQueued, "other, which is ahead")
			r.others[0].Rank = 0
			r.run(5 * s)
			r.wantStep(model.StepDraining, "first")
		})
	}
}

func TestAClustersOnlyNodeWaitsForAJobButForNoBudget(t *testing.T) {
	r := newTurnRig(t, nil, awaited(app("job")), app("web"))
	r.others, r.closed = nil, "web"
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepClaimed, "default/job")
	r.send(r.removePod("job"))
	r.run(5 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestAPodThatNeverExitsAndItsVolumeDoNotStopTheReboot(t *testing.T) {
	r := newTurnRig(t, nil, claiming(app("db")))
	r.mount("db")
	r.resolve()
	r.need()
	r.run(5 * s)
	r.accept(r.wantStops("db"))
	r.run(15 * s)
	r.wantStep(model.StepDraining, "default/db to exit")
	r.run(10 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantEqual(r, "the drain's outcome", r.drain().Outcome, pass.OutcomeUnconfirmed)
}

func TestAVolumeThatOutlivesItsPodIsLeftToTheRebootAndNamed(t *testing.T) {
	r := newTurnRig(t, nil, claiming(app("db")))
	r.mount("db")
	r.resolve()
	r.need()
	r.run(5 * s)
	r.exit(r.wantStops("db"))
	r.run(115 * s)
	r.wantStep(model.StepDraining, "volumes to be unmounted")
	r.run(10 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantList(r, "the volumes that were given up on", r.drain().Volumes, []string{"db of default/db"})
}

func TestADaemonSetThatPutsNoPodOnTheNodeIsNotWaitedFor(t *testing.T) {
	for waiting, priority := range map[string]string{"default/logs to have a pod here": "", "the node to be restored": "system-node-critical"} {
		r := rebooting(t)
		r.options.Reboots.Soak = 0
		r.send(pass.Identified{Node: "worker-1", Kubelet: true}, r.changePod("logs", func(p *model.Pod) { p.PriorityClass = priority }))
		r.shutDown(time.Minute)
		r.exit(r.wantStops("logs"))
		r.reboot()
		r.send(pass.SentinelSeen{})
		r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
		r.run(15 * s)
		r.wantStep(model.StepReturning, waiting)
		r.run(10 * s)
		wantEqual(r, "in its turn", r.inTurn(), false)
		wantEqual(r, "having named it", r.told("no pod here any more: default/logs"), true)
	}
}

func TestOnlyARequestByNameOverridesACordonAndNoneADrainUnderWay(t *testing.T) {
	const drain = `{"version":1,"causes":[{"kind":"manual","since":"2026-01-01T00:00:00Z"`
	for name, c := range map[string]struct {
		record  string
		named   bool
		reboots int
	}{
		"a cordon, and a request for all": {"", false, 0},
		"a cordon":                        {"", true, 1},
		"a drain, and a request for all":  {drain + `,"done":true}],"marks":{"cordon":true}}`, false, 0},
		"a drain":                         {drain + `,"done":true}],"marks":{"cordon":true}}`, true, 1},
		"a drain under way":               {drain + `}],"marks":{"cordon":true}}`, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTurnRig(t, nil)
			r.changeNode(func(n *model.Node) {
				n.Marks.Cordoned, n.Marks.Record, n.Turn.Request = true, c.record, model.RebootRequest{Since: r.now, Named: c.named}.Encode()
			})
			r.run(time.Minute)
			wantEqual(r, "the number of reboots", r.reboots, c.reboots)
		})
	}
}

func TestADrainedControlPlaneNodeLooksAtItsPeersAgain(t *testing.T) {
	r := draining(t)
	r.changeNode(func(n *model.Node) { n.Peer.ControlPlane = true })
	r.peerDown = "etcd on other"
	r.finishDrain()
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "etcd on other")
	r.peerDown = ""
	r.run(5 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestAutoscalersAreKeptOffForTheTurnAndGetBackWhatTheyHad(t *testing.T) {
	for name, end := range map[string]func(*turnRig){
		"a reboot": func(r *turnRig) {
			r.run(3 * s)
			r.bootAgain(pass.SentinelSeen{})
			r.daemonReady(true)
			r.run(2 * time.Minute)
		},
		"a pause":          func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn.Paused = "true" }); r.run(10 * s) },
		"a removed label":  func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn.Turn = "" }); r.run(s) },
		"a release, alone": func(r *turnRig) { r.node.Turn = r.node.Turn.WithoutTurn() },
	} {
		for _, before := range [][2]string{{"", "false"}, {"true", ""}} {
			t.Run(name, func(t *testing.T) {
				r := newTurnRig(t, nil, app("web"), daemon("logs"))
				r.changeNode(func(n *model.Node) { n.Turn.Autoscalers = before })
				r.need()
				r.run(5 * s)
				wantEqual(r, "the marks in the turn", r.node.Turn.Autoscalers, [2]string{"true", "true"})
				if name == "a reboot" {
					r.finishDrain()
				}
				end(r)
				wantEqual(r, "the marks after it", r.node.Turn.Autoscalers, before)
			})
		}
	}
}

func TestANeedThatComesBackSoonTwiceRunningIsAHalt(t *testing.T) {
	for pause, wantReboots := range map[time.Duration]int{10 * time.Minute: 2, 2 * time.Hour: 3} {
		r := newTurnRig(t, nil)
		for boot := range 3 {
			r.need()
			if r.run(10 * s); r.reboots == boot {
				break
			}
			r.options.BootID += "+"
			r.restart(nil)
			r.send(pass.SentinelSeen{})
			r.changeNode(func(n *model.Node) { n.BootID = r.options.BootID })
			r.run(2 * time.Minute)
			r.restart(nil)
			r.send(pass.SentinelSeen{}, pass.TurnRecalled{LastTurn: r.lastTurn})
			r.pass(pause)
		}
		r.run(time.Minute)
		wantEqual(r, "the number of reboots", r.reboots, wantReboots)
		wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), wantReboots == 2)
		r.send(pass.SentinelSeen{})
		r.run(2 * time.Minute)
		wantEqual(r, "the marks once the file is gone", r.node.Turn, model.TurnMarks{})
	}
}

func TestAMistakeInTheSettingsBeginsNoTurnAndIsToldOnce(t *testing.T) {
	r := newTurnRig(t, func(settings *turn.Settings) { settings.Mistake = "no such day" })
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepWaiting, "a mistake in its settings")
	wantEqual(r, "the warnings", r.said("no such day"), 1)
}

func TestAMemberThatGoesDownAtTheCordonMustRecover(t *testing.T) {
	unready := func(p *model.Pod) { p.Ready = false }
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.closed, r.count = "web", model.HealthyCount{Kind: model.ServiceCount, Namespace: "default", Name: "db", Healthy: 3}
	r.need()
	r.run(time.Minute)
	r.send(r.changePod("web", unready))
	r.closed, r.count.Healthy = "", 2
	r.run(5 * s)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	r.daemonReady(true)
	r.run(2 * time.Minute)
	r.wantStep(model.StepReturning, "2 of 3")
	r.count.Healthy = 3
	r.arrive(with(app("web"), unready))
	r.run(2 * time.Minute)
	r.wantStep(model.StepReturning, "default/web to be Ready")
}

func TestAPodThatIsLeftToFinishIsNotMissedAfterwards(t *testing.T) {
	r := newTurnRig(t, nil, awaited(app("build")))
	r.count = model.HealthyCount{Kind: model.ServiceCount, Namespace: "default", Name: "build", Healthy: 1}
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "default/build")
	wantEqual(r, "the number of counts", len(r.state().Counts), 0)
}

func TestANeedThatArisesInTheRecoveryIsARepeat(t *testing.T) {
	r := drainingAQuorum(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	r.daemonReady(true)
	r.run(time.Minute)
	r.restart(nil)
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepReturning, "2 of 3")
	r.count.Healthy, r.lock = 3, "dpkg"
	r.run(2 * time.Minute)
	r.wantStep(model.StepWaiting, "dpkg")
	wantEqual(r, "the repeats", r.state().Repeats, 1)
}

func TestADaemonSetThatIsNewAfterTheBootIsWaitedForAndOneThatWasBrokenIsNot(t *testing.T) {
	unready := func(p *model.Pod) { p.Ready = false }
	for _, broken := range [][]*model.Pod{nil, {with(daemon("broken"), unready)}} {
		r := newTurnRig(t, nil, append(broken, app("web"), daemon("logs"))...)
		r.need()
		r.run(5 * s)
		r.finishDrain()
		r.bootAgain(pass.SentinelSeen{})
		r.daemonReady(true)
		for _, pod := range append(broken, with(daemon("driver"), unready)) {
			r.arrive(pod)
		}
		r.run(5 * time.Minute)
		r.wantStep(model.StepReturning, "default/driver to be Ready")
		r.send(r.changePod("driver", func(p *model.Pod) { p.Ready = true }))
		r.run(2 * time.Minute)
		wantEqual(r, "in its turn", r.inTurn(), false)
	}
}
