package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// mountedDB is a pod as the runtime describes one that has a volume mounted.
func mountedDB() *model.Pod { return with(app("db"), func(p *model.Pod) { p.InlineCSI = true }) }

func (r *rig) cutPower() {
	r.send(host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), PowerCut: true}))
}

// restartWithKubeletStopped replaces an agent that had stopped the kubelet for the network tier.
func (r *rig) restartWithKubeletStopped() {
	r.start()
	r.send(pass.TakeOverRecalled{}, host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)}))
	r.connect()
	r.send(pass.NodesCounted{})
}

func TestEveryVolumeThatTheHostHasIsUnmounted(t *testing.T) {
	for name, c := range map[string]struct {
		known []*model.Pod
		found *model.Pod
	}{
		"one that is no claim":                {[]*model.Pod{app("db")}, mountedDB()},
		"of a pod that exited before a crash": {nil, with(mountedDB(), func(p *model.Pod) { p.Finished = true })},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAlways), append(c.known, cni())...)
			r.shutDown(time.Minute)
			r.send(pass.TookOver{Pods: []*model.Pod{c.found, cni(), with(app("done"), func(p *model.Pod) { p.Finished = true })}})
			r.exitInPlace("db")
			r.wantInPlace("")
			wantEqual(r, "an unmount", len(take[pass.Unmount](r)), 1)
			r.send(pass.Unmounted{UID: "db"})
			r.exitInPlace("wires")
		})
	}
}

func TestAPodThatIsBoundAfterTheKubeletHasStoppedRaisesNoDoubt(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.cutPower()
	r.takeOver(true)
	r.arrive(with(app("late"), func(p *model.Pod) { p.Pending = true }))
	r.exitInPlace("web")
	r.want(r.released(), "a clean drain")
	wantEqual(r, "a clean drain", r.warned(pass.NoteFinished), 0)
}

func TestAPodWhoseObjectWentBeforeItsContainersIsStillStopped(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), app("db"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.exit(r.wantStops("web db")[:1]) // as after a forced delete
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true, app("web"))
	r.want(r.pod("web").Exited.IsZero(), "no word of an exit")
	wantEqual(r, "no word of an exit", len(r.drain().Pods), 2)
	r.exitInPlace("db web")
}

func TestASparedPodThatIsTerminatingIsStoppedInPlaceToo(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), with(app("kept"), tier("skip")))
	r.send(r.changePod("kept", r.terminate(time.Minute)))
	r.shutDownAmongOthers(2 * time.Minute)
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true)
	r.exitInPlace("kept web")
	r.want(r.released(), "a release")
}

func TestAKubeletThatAnEarlierProcessStoppedIsNotWaitedFor(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), cni())
	r.send(r.changePod("web", r.terminate(10*s)))
	r.restartWithKubeletStopped()
	r.takeOver(false)
	r.exitInPlace("web")
	r.exitInPlace("wires")
	r.want(r.released(), "a release")
	wantEqual(r, "a release", len(take[pass.HandBack](r)), 0)
}

func TestWithNoWayAKubeletThatWasLeftStoppedIsStartedForTheEvictions(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.restartWithKubeletStopped()
	r.send(noWay())
	wantEqual(r, "a hand-back", len(take[pass.HandBack](r)), 1)
	r.send(pass.HandedBack{})
	r.exit(r.wantStops("web"))
	r.want(r.released(), "a release")
	r.want(!r.told("stays up"), "a release")
}

func TestAKubeletThatWillNotStartStallsNoSecondShutdown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")
	r.send(host(nil))
	r.pass(s)
	r.shutDown(time.Minute)
	wantEqual(r, "no take-over during the hand-back", len(take[pass.TakeOver](r)), 0)
	r.send(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "it fails", "")})
	r.takeOver(true)
	r.exitInPlace("web")
}

func TestWithTheKubeletStoppedAPodThatHasLostItsObjectIsStoppedInPlace(t *testing.T) {
	options := inPlace(plan.InPlaceAuto)
	options.Policy.Budgets = model.Always
	r := newRig(t, options, with(app("db"), func(p *model.Pod) { p.Grace, p.HostNetwork = time.Hour, true }), cni())
	r.shutDownAmongOthers(time.Minute)
	next[pass.TakeOver](r) // no request for db is ever answered
	take[pass.Stop](r)
	r.send(pass.TookOver{Pods: r.pods})
	r.wantInPlace("wires")
	r.send(r.removePod("db"))
	r.wantInPlace("db")
}

func TestAVolumeThatStaysMountedKeepsTheNetworkBesideEvictions(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), mountedDB(), cni())
	r.restartWithKubeletStopped()
	r.takeOver(false)
	r.accept(r.wantStops("db"))
	r.exitInPlace("db")
	r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
	r.wantInPlace("")
	r.want(r.released(), "the network left running")
	r.want(r.pod("wires").Remains, "the network left running")
}

func TestAPowerCutAfterAFinishedDrainStopsWhatThatSpared(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("kept"), tier("skip")))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(10 * time.Minute), Acknowledgeable: true})
	wantEqual(r, "a finished drain", r.drain().Outcome, pass.OutcomeDrained)
	r.cutPower()
	r.takeOver(true)
	r.want(!r.released(), "no release yet")
	r.exitInPlace("kept")
	r.want(r.released(), "a release")
}

func TestAPowerCutWaitsForNoBudgetWhateverThePodWishes(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), func(p *model.Pod) { p.Annotations = map[string]string{"bowout.dev/budgets": "always"} }))
	r.cutPower()
	r.send(noWay())
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed})
	r.wantStops("delete:db")
}

func TestAPodThatCanBeNeitherEvictedNorDeletedIsStoppedInPlace(t *testing.T) {
	for name, answer := range map[string]func(*rig, []pass.Stop){
		"refused":    func(r *rig, stops []pass.Stop) { r.answer(stops, pass.Answer{Kind: pass.ServerError}) },
		"unanswered": func(r *rig, _ []pass.Stop) { r.pass(2 * s) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), job("import"))
			r.cutPower()
			r.takeOver(true)
			answer(r, r.wantStops("import"))
			answer(r, r.wantStops("delete:import"))
			stop := r.wantInPlace("import")[0]
			r.want(stop.Rerun, "its whole grace, and another run")
			wantEqual(r, "its whole grace, and another run", stop.Grace, 10*s)
			r.send(pass.StoppedInPlace{UID: "import"})
			r.want(r.released(), "a drained node")
			wantEqual(r, "a drained node", r.drain().Outcome, pass.OutcomeDrained)
		})
	}
}

func TestAPodThatTheKubeletNeverConfirmedIsStoppedInPlaceAndWaitedFor(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.send(r.changePod("web", r.terminate(10*s)))
	r.pass(time.Minute)
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.exitInPlace("web")

	r = newRig(t, inPlace(plan.InPlaceAuto), app("web"), cni())
	r.shutDownAmongOthers(time.Minute)
	r.accept(r.wantStops("web"))
	r.pass(15 * s)
	r.takeOver(false)
	wantEqual(r, "the grace that it never had", r.wantInPlace("web")[0].Grace, 10*s)
	r.send(pass.StoppedInPlace{UID: "web"})
	r.exitInPlace("wires")
	r.want(r.released(), "a clean drain")
	wantEqual(r, "a clean drain", r.warned(pass.NoteFinished), 0)
}

func TestOnlyAPendingPodWithNoContainerIsTakenForOneThatNeverStarted(t *testing.T) {
	starting := with(app("starting"), func(p *model.Pod) { p.Pending = true })
	r := newRig(t, inPlace(plan.InPlaceAlways), starting, app("unfound"))
	r.shutDown(time.Minute)
	r.send(pass.TookOver{Pods: []*model.Pod{starting}})
	r.wantInPlace("starting unfound")
	r.wantTime("the time and the grace on record", r.pod("starting").Asked, r.now)
	wantEqual(r, "the time and the grace on record", r.pod("starting").Grace, 10*s)
}

func TestAPodThatWasNotSeenToExitKeepsTheNetworkOnlyForItsVolumes(t *testing.T) {
	failure := problem.Warn(problem.ContainerNotStopped, "it hangs", "")
	for _, db := range []*model.Pod{app("db"), mountedDB()} {
		r := newRig(t, inPlace(plan.InPlaceAlways), db, cni())
		r.shutDown(time.Minute)
		r.takeOver(true)
		r.send(pass.StoppedInPlace{UID: "db", Failure: failure}, pass.Unmounted{UID: "db"})
		wantEqual(r, "the network kept for a volume, and for nothing else", r.pod("wires").Remains, db.HasVolumes())
	}
}

func TestAnAnswerFromTheHostCountsOnlyForTheStopThatAsked(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(time.Minute)
	r.send(pass.StoppedInPlace{UID: "web"})
	r.want(r.pod("web").Exited.IsZero(), "no exit")
}

func TestWhatIsEvictedOnceTheAPIServerIsBack(t *testing.T) {
	dns := with(app("dns"), func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" })
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), dns, daemon("logs"), with(app("kept"), tier("skip")))
	r.cutOff()
	r.shutDown(2 * time.Minute)
	r.pass(10 * s)
	r.takeOver(true, app("deleted"))
	take[pass.Stop](r)
	r.connect()
	r.wantStops("") // its replacement could land here
	r.finishWrite()
	r.answer(r.wantStops("web"), pass.Answer{Kind: pass.BudgetClosed})
	r.want(r.told("stays here until the boot"), "word of the refusal")
	r.send(clusterLost("refused"))
	r.exitInPlace("web deleted")
	r.wantStops("")
	r.connect()
	r.answer(r.wantStops("dns"), accepted())
	for _, uid := range []string{"dns", "logs", "kept"} {
		r.exitInPlace(uid)
	}
	r.wantStops("")
}

func TestAPodThatProvesToBeKeptIsNotEvictedOnceTheAPIServerIsBack(t *testing.T) {
	options := inPlace(plan.InPlaceAuto)
	options.Policy.EmptyDir = plan.KeepPods
	r := newRig(t, options, with(app("cache"), func(p *model.Pod) { p.EmptyDirs = []string{"data"} }), notebook("copy"), app("web"))
	r.start()
	r.cutOff()
	r.shutDown(2 * time.Minute)
	next[pass.TakeOver](r)
	// The runtime knows no volumes, and guesses an owner from the labels.
	r.send(pass.TookOver{Pods: []*model.Pod{app("cache"), app("copy"), app("web")}})
	r.wantInPlace("cache copy web")
	r.holdWrites, r.holdLists = false, false
	r.connect()
	r.wantStops("web")
}

func TestThePodsAreRememberedWhenTheyChangeButNotOftenNorInAShutdown(t *testing.T) {
	relabel := func(r *rig, value string) []pass.RememberPods {
		take[pass.RememberPods](r)
		r.send(r.changePod("web", func(p *model.Pod) { p.Labels = map[string]string{"v": value} }))
		return take[pass.RememberPods](r)
	}
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	wantEqual(r, "one write, not two", len(relabel(r, "1")), 1)
	wantEqual(r, "one write, not two", len(relabel(r, "2")), 0)
	kept, after := next[pass.RememberPods](r)
	wantEqual(r, "the second after 2 s", after, 2*s)
	wantEqual(r, "the second after 2 s", kept[0].Pods[0].Labels["v"], "2")
	r.pass(time.Minute)
	wantEqual(r, "no write with no change", len(relabel(r, "2")), 0)
	r.list(pass.Notice{ID: "spot", At: r.now.Add(time.Hour)})
	wantEqual(r, "a write under a notice", len(relabel(r, "3")), 1)
	r.pass(3 * s)
	r.shutDown(time.Minute)
	wantEqual(r, "none in a shutdown", len(relabel(r, "4")), 0)

	r = newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.command(cause.ManualDrain{})
	r.pass(3 * s)
	wantEqual(r, "none by a command", len(relabel(r, "1")), 0)
}

func TestASecondTakeOverWidensTheFirst(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(cni(), func(p *model.Pod) { p.Grace = time.Minute }))
	r.shutDownAmongOthers(2 * time.Minute)
	r.takeOver(false)
	r.wantInPlace("wires")
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true, app("unseen"))
	r.wantInPlace("unseen")
	wantEqual(r, "one hold, and its reason", len(take[pass.HandBack](r)), 0)
	r.want(r.told("all pods, since the API server is lost"), "one hold, and its reason")
}

func TestATakeOverThatOutlivesItsShutdownIsUndoneFirst(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	take[pass.TakeOver](r)
	r.send(host(nil))
	r.pass(s)
	r.shutDown(time.Minute)
	r.send(pass.TookOver{Pods: r.pods})
	r.wantInPlace("")
	wantEqual(r, "a hand-back", len(take[pass.HandBack](r)), 1)
	wantEqual(r, "a hand-back", len(take[pass.TakeOver](r)), 0)
	r.send(pass.HandedBack{})
	r.takeOver(true)
	r.exitInPlace("web")
	r.send(host(nil))
	take[pass.HandBack](r)
	r.send(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "it fails", "")})
	_, after := next[pass.HandBack](r)
	wantOrder(r, "a warning, and a wait before the next try", after, ">", 0)
	r.want(r.told("it fails"), "a warning, and a wait before the next try")
}

func TestAKubeletThatWasLeftStoppedIsStartedForADrainThatIsNoShutdown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.list(pass.Notice{ID: "spot", At: r.now.Add(time.Minute)})
	r.start()
	r.send(pass.TakeOverRecalled{})
	r.connect()
	r.list(pass.Notice{ID: "spot", At: r.now.Add(time.Minute)})
	r.send(host(nil))
	wantEqual(r, "a hand-back, and no take-over", len(take[pass.TakeOver](r)), 0)
	wantEqual(r, "a hand-back, and no take-over", len(take[pass.HandBack](r)), 1)
}

func TestNothingIsEvictedUntilAKubeletThatWasLeftStoppedIsTakenOver(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.restartWithKubeletStopped()
	r.wantStops("")
	r.send(pass.TookOver{Pods: r.pods, Warning: problem.Warn(problem.HookFailed, "hooks are skipped", "")})
	r.wantStops("web")
	r.want(r.told("hooks are skipped"), "the warning passed on")
}

func TestWithNoPodsKnownTheAPIServerIsLostAsEarlyAsAnyGraceCouldNeed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto))
	r.start()
	r.cutOff()
	r.shutDown(19 * s)
	_, after := next[pass.TakeOver](r)
	wantEqual(r, "a take-over after 4s", after, 4*s)
}

func TestWhatServesVolumesStaysForAsLongAsOneMayBeMounted(t *testing.T) {
	for name, server := range map[string]func(*model.Pod){
		"storage": func(p *model.Pod) { p.Labels = map[string]string{"app": "rook-ceph-osd"} },
		"mounts":  func(p *model.Pod) { p.SharesMounts = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAlways), mountedDB(), with(app("server"), server), daemon("logs"))
			r.shutDown(time.Minute)
			r.takeOver(true)
			r.exitInPlace("db")
			r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
			r.exitInPlace("logs")
			r.want(r.released(), "the server left running")
			r.want(r.pod("server").Remains, "the server left running")
		})
	}
	for _, db := range []*model.Pod{app("db"), mountedDB()} {
		db.Grace = time.Hour
		r := newRig(t, inPlace(plan.InPlaceAlways), db, daemon("logs"), cni())
		r.shutDown(121 * s)
		r.takeOver(true)
		r.wantInPlace("db")
		r.pass(100 * s)
		r.exitInPlace("logs")
		wantEqual(r, "a longer wait only for a pod with volumes", (len(take[pass.StopInPlace](r)) == 0), db.HasVolumes())
	}
}

func TestTheNetworkWaitsForTheServiceProxyThatIsStopping(t *testing.T) {
	proxy := with(cni(), func(p *model.Pod) {
		p.UID, p.Name, p.Labels = "proxy", "proxy", map[string]string{"k8s-app": "kube-proxy"}
	})
	options := inPlace(plan.InPlaceAuto)
	options.Policy.MinHold = 3 * s
	r := newRig(t, options, cni(), proxy)
	r.shutDownAmongOthers(2 * time.Minute)
	r.takeOver(false)
	r.pass(5 * s)
	r.send()
	r.exitInPlace("proxy")
	r.arrive(app("late"))
	r.wantStops("late")
	_, after := next[pass.StopInPlace](r)
	wantOrder(r, "min-hold from the proxy's exit", after, ">=", 3*s)
}

func TestInPlaceSettleIsSkippedOnlyIfNoLoadBalancerCanHaveBeenTold(t *testing.T) {
	for name, c := range map[string]struct{ cordoned, lost, waits bool }{
		"told":             {cordoned: true, lost: true, waits: true},
		"about to be told": {waits: true},
		"never told":       {lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{Policy: plan.Policy{InPlace: plan.InPlaceAlways, Settle: 20 * s}}, app("web"))
			r.holdWrites = !c.cordoned
			r.shutDown(time.Minute)
			if c.lost {
				r.send(clusterLost("refused"))
			}
			r.takeOver(true)
			wantEqual(r, "a wait only for a label that is, or may be, set", (len(take[pass.StopInPlace](r)) == 0), c.waits)
		})
	}
}

func TestARequestThatMayYetWorkIsWaitedForWhenItsPodIsToStay(t *testing.T) {
	for name, end := range map[string]func(*rig, []pass.Stop){
		"it works": func(r *rig, stops []pass.Stop) {
			r.accept(stops)
			r.exitInPlace("disks")
			r.send(pass.Unmounted{UID: "disks"})
		},
		"it is refused":    func(r *rig, stops []pass.Stop) { r.answer(stops, pass.Answer{Kind: pass.Forbidden}) },
		"it has no answer": func(r *rig, _ []pass.Stop) { r.pass(5 * s) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), with(mountedDB(), func(p *model.Pod) { p.Grace = time.Hour }), daemon("disks", "/var/lib/kubelet/plugins_registry"))
			r.restartWithKubeletStopped()
			r.takeOver(false)
			r.accept(r.wantStops("db"))
			r.wantInPlace("db")
			stops, _ := next[pass.Stop](r)
			r.send(pass.StoppedInPlace{UID: "db"})
			r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
			r.want(r.pod("disks").Remains, "a wait for the answer")
			wantEqual(r, "a wait for the answer", r.drain().Outcome, "")
			end(r, stops)
			wantEqual(r, "an end that is not called drained", r.drain().Outcome, pass.OutcomeUnconfirmed)
		})
	}
}
