package engine_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func notebook(name string) *model.Pod {
	return with(app(name), func(p *model.Pod) { p.Owner = model.Owner{} })
}

func job(name string) *model.Pod {
	return with(app(name), func(p *model.Pod) { p.Owner.APIVersion, p.Owner.Kind, p.RestartPolicy = "batch/v1", "Job", "Never" })
}

func osd() *model.Pod {
	return with(app("osd"), func(p *model.Pod) { p.Labels = map[string]string{"app": "rook-ceph-osd"} })
}

func unbudgeted() pass.Answer { return pass.Answer{Kind: pass.Accepted, Room: pass.NoBudget} }

// wantDryRuns is wantStops for requests that must change nothing.
func (r *rig) wantDryRuns(names string) []pass.Stop {
	r.Helper()
	stops := r.wantStops(names)
	for _, stop := range stops {
		r.want(stop.DryRun, "a dry run for "+stop.Name)
	}
	return stops
}

func (r *rig) wantPodWrites(writes string) {
	r.Helper()
	if got := strings.Join(r.podWrites, ", "); got != writes {
		r.Fatalf("the writes to pods are %q, want %q", got, writes)
	}
	r.podWrites = nil
}

func TestAKeptPodStopsAfterTheEvictedOnesAndBeforeThePerNodeOnes(t *testing.T) {
	dns := with(app("dns"), func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" })
	db := with(app("db"), func(p *model.Pod) { p.Pinned = true })
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"), db, app("web"), dns, daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	for _, name := range []string{"web", "db", "dns"} {
		wantEqual(r, "a kubelet for "+name, len(take[pass.TakeOver](r)), 0)
		r.exit(r.wantStops(name))
	}
	r.answer(r.wantDryRuns("notes"), unbudgeted())
	r.takeOver(false)
	r.wantPodWrites("not-ready notes")
	r.wantStops("")
	r.exitInPlace("notes")
	r.accept(r.wantStops("logs"))
	r.wantPodWrites("")
	r.exitInPlace("logs")
	r.wantPodWrites("remove logs")
	wantEqual(r, "each pod's method", r.pod("logs").Method, model.Eviction)
	wantEqual(r, "each pod's method", r.pod("notes").Method, model.InPlace)
	r.want(r.released(), "a drained node")
	wantEqual(r, "a drained node", r.drain().Outcome, pass.OutcomeDrained)
}

func TestAWorkloadThatCannotMoveLosesNoGraceByGoingLast(t *testing.T) {
	db := with(app("db"), func(p *model.Pod) { p.Pinned, p.Grace = true, 50*s })
	r := newRig(t, inPlace(plan.InPlaceAuto), db, with(app("web"), func(p *model.Pod) { p.Grace = 30 * s }))
	r.shutDownAmongOthers(61 * s)
	r.accept(r.wantStops("web"))
	stops, _ := next[pass.Stop](r)
	wantEqual(r, "the whole grace", stops[0].Grace, 50*s)
}

func TestAPinnedPodWithARemoteVolumeGoesWithTheOthers(t *testing.T) {
	pinned := func(p *model.Pod) { p.Pinned = true }
	r := newRig(t, inPlace(plan.InPlaceAuto), with(claiming(app("remote")), pinned), claiming(app("local")), app("web"))
	r.send(pass.VolumesResolved{UID: "local", Local: true}, pass.VolumesResolved{UID: "remote"})
	r.shutDownAmongOthers(2 * time.Minute)
	r.exit(r.wantStops("remote web"))
	r.wantStops("local")
}

func TestAKeptPodStopsBeforeTheStorageServerOfItsVolume(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), claiming(notebook("notes")), osd())
	r.shutDownAmongOthers(2 * time.Minute)
	r.answer(r.wantDryRuns("notes"), unbudgeted())
	r.takeOver(false)
	r.exitInPlace("notes")
	r.wantStops("")
	r.send(pass.Unmounted{UID: "notes"})
	r.wantStops("osd")
}

func TestAKeptPodsBudgetHoldsUntilItsLastSafeMoment(t *testing.T) {
	for name, way := range map[string]bool{"with a way": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"))
			start := r.shutDownAmongOthers(61 * s).Since
			for r.pod("notes").Override == "" {
				wantEqual(r, "a running kubelet", len(take[pass.TakeOver](r)), 0)
				if stops := take[pass.Stop](r); len(stops) > 0 {
					r.want(stops[0].DryRun, "nothing but dry runs")
					r.answer(stops, pass.Answer{Kind: pass.BudgetClosed, Budget: "builds"})
				}
				r.pass(r.wake.Sub(r.now))
			}
			wantEqual(r, "an override after 50s", r.now.Sub(start), 50*s)
			take[pass.Stop](r)
			r.pass(ms)
			if way {
				r.takeOver(false)
				r.exitInPlace("notes")
			} else {
				r.send(noWay())
				r.wantPhrase("word of who stops it", r.pod("notes").Reason, "left to systemd")
			}
			r.wantStops("")
			r.want(r.released(), "a release")
		})
	}
}

func TestAPerNodePodsVolumeKeepsNoStorageServerFromADrain(t *testing.T) {
	r := newRig(t, engine.Options{}, with(daemon("logs"), func(p *model.Pod) { p.InlineCSI = true }), osd())
	r.command(cause.ManualDrain{})
	r.want(!r.wantStops("osd")[0].DryRun, "an eviction")
}

func TestAStorageServerThatIsLeftToTheShutdownAsksItsBudget(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceNever), with(claiming(app("db")), tier("skip")), osd())
	r.shutDown(time.Minute)
	r.answer(r.wantDryRuns("osd"), pass.Answer{Kind: pass.BudgetClosed, Budget: "ceph"})
	r.want(!r.released(), "a wait for the budget")
	r.pass(50 * s)
	r.want(r.released(), "an override on record, and a server that runs")
	r.want(r.pod("osd").Override != "", "an override on record, and a server that runs")
	r.want(r.pod("osd").Remains, "an override on record, and a server that runs")
}

func TestKeptPodsAskABudgetOnlyOnceItHasCountedTheOneBefore(t *testing.T) {
	for _, seenReady := range []bool{true, false} { // the watch may lag
		r := newRig(t, inPlace(plan.InPlaceAuto), with(notebook("a"), func(p *model.Pod) { p.Ready = seenReady }), notebook("b"))
		r.shutDownAmongOthers(2 * time.Minute)
		r.answer(r.wantDryRuns("a"), accepted())
		r.takeOver(false)
		r.wantInPlace("a")
		r.pass(199 * ms)
		r.wantStops("")
		r.pass(ms)
		r.wantDryRuns("b")
	}
}

func TestATurnWaitsForTheBudgetOfKeptPods(t *testing.T) {
	r := newTurnRig(t, nil, notebook("a"), notebook("b"))
	r.send(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.run(5 * s)
	roomForOne := pass.Answer{Kind: pass.Accepted, Budget: "builds", Room: 1}
	r.answer(r.wantDryRuns("a b"), roomForOne)
	r.run(time.Minute)
	wantEqual(r, "a wait for the budget", r.reboots, 0)
	wantEqual(r, "a wait for the budget", r.pod("b").Budget, "builds")
	r.send(r.removePod("b"))
	r.run(5 * s)
	wantEqual(r, "a reboot, with the pod running", r.reboots, 1)
	r.want(r.pod("a").Asked.IsZero(), "a reboot, with the pod running")
}

func TestATurnLeavesTheOperatorsStorageServerToAKeptPod(t *testing.T) {
	r := newTurnRig(t, nil, claiming(notebook("notes")), with(app("nfs"), tier("app-support")))
	r.send(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.run(5 * s)
	r.answer(r.wantDryRuns("notes"), unbudgeted())
	r.run(s)
	r.answer(r.wantDryRuns("nfs"), unbudgeted())
	r.run(5 * s)
	wantEqual(r, "a reboot", r.reboots, 1)
}

func TestUnderANoticeTheKubeletIsNotAwayLongEnoughToCostAKeptPodItsObject(t *testing.T) {
	slow := func(p *model.Pod) { p.Grace = 5 * time.Minute }
	r := newRig(t, inPlace(plan.InPlaceAuto), with(notebook("notes"), slow), with(daemon("ingress"), slow))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(15 * time.Minute)})
	_, after := next[pass.Stop](r)
	left := 15*time.Minute - after
	wantOrder(r, "at most 4m with no kubelet", left, "<=", 4*time.Minute+s)
}

func TestUnderANoticeAKeptPodRunsUntilTheShutdownOrItsLastSafeMoment(t *testing.T) {
	noticed := func() *rig {
		r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"), app("web"), daemon("logs"))
		r.list(pass.Notice{ID: "reboot", At: r.now.Add(121 * s), Acknowledgeable: true})
		stops := r.wantStops("web")
		wantEqual(r, "no acknowledgement yet", len(take[pass.Acknowledge](r)), 0)
		r.exit(stops)
		wantEqual(r, "an acknowledgement", len(take[pass.Acknowledge](r)), 1)
		r.pass(100*s - ms)
		r.wantStops("")
		return r
	}
	r := noticed()
	r.list()
	r.want(r.inService(), "a withdrawal that costs nothing")
	wantEqual(r, "a withdrawal that costs nothing", len(take[pass.TakeOver](r)), 0)

	r = noticed()
	r.pass(ms)
	r.answer(r.wantDryRuns("notes"), unbudgeted())
	r.takeOver(false)
	r.exitInPlace("notes")
	r.pass(25 * s)
	wantEqual(r, "a stopped kubelet until the notice's time has passed", len(take[pass.HandBack](r)), 0)
	r.pass(s)
	wantEqual(r, "a kubelet for a host that stays up", len(take[pass.HandBack](r)), 1)
}

func TestAnInterruptedJobIsNeverComplete(t *testing.T) {
	t.Run("evicted by the kubelet", func(t *testing.T) {
		r := newRig(t, inPlace(plan.InPlaceAuto), job("import"), job("done"))
		r.shutDownAmongOthers(time.Minute)
		stops := r.wantStops("import done")
		succeed := func(p *model.Pod) { p.Finished, p.Succeeded = true, true }
		r.send(r.changePod("done", succeed))
		r.accept(stops)
		r.send(r.changePod("import", succeed))
		r.wantPodWrites("failed import")
	})
	t.Run("where all stop in place", func(t *testing.T) {
		r := newRig(t, inPlace(plan.InPlaceAlways), job("import"))
		r.shutDown(time.Minute)
		r.takeOver(true)
		r.answer(r.wantStops("import"), pass.Answer{Kind: pass.BudgetClosed})
		r.accept(r.wantStops("delete:import"))
		r.exitInPlace("import")
		r.wantPodWrites("failed import, remove import")
	})
	t.Run("with no API server", func(t *testing.T) {
		r := newRig(t, inPlace(plan.InPlaceAlways), job("import"), app("web"))
		r.cutOff()
		r.shutDown(time.Minute)
		r.takeOver(true)
		r.want(!r.wantInPlace("web")[0].Rerun, "true exit codes for a pod that restarts")
		r.pass(s)
		r.want(r.wantInPlace("import")[0].Rerun, "a container that is removed")
	})
}

func TestAJobThatOnlyAListShowsTerminatingIsStillCorrected(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), job("import"))
	r.shutDownAmongOthers(time.Minute)
	r.answer(r.wantStops("import"), accepted())
	r.changePod("import", r.terminate(10*s))
	r.send(pass.PodsListed{Pods: r.pods})
	r.send(r.changePod("import", func(p *model.Pod) { p.Finished, p.Succeeded = true, true }))
	r.wantPodWrites("failed import")
}

func TestKeptPodsThatAskAnUnreadableBudgetTogetherAreRecordedAsOverridden(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("a"), notebook("b"))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(61 * s)})
	r.pass(50 * s)
	r.answer(r.wantDryRuns("a b"), accepted())
	wantEqual(r, "no override for the first", r.pod("a").Override, "")
	r.wantPhrase("an override for the second", r.pod("b").Override, "last safe moment")
}

func TestAKeptPodAsksItsBudgetOnlyOnceAnEvictionUnderWayIsAnswered(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"), with(app("batch"), tier("wait")))
	r.shutDownAmongOthers(61 * s)
	r.pass(50 * s)
	r.accept(r.wantStops("batch"))
	r.wantDryRuns("notes")
}

func TestAKeptPodAlsoWaitsForTheRetryOfARefusedEviction(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"), app("web"))
	r.shutDownAmongOthers(61 * s)
	for r.pod("web").Override == "" {
		r.answer(take[pass.Stop](r), pass.Answer{Kind: pass.BudgetClosed})
		r.pass(r.wake.Sub(r.now))
	}
	r.accept(r.wantStops("web delete:web")[1:])
	r.wantDryRuns("notes")
}
