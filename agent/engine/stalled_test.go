package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// acknowledging is a pod whose kubelet says what it has seen, and has yet to see the eviction.
func acknowledging(p *model.Pod) { p.Generation, p.ObservedGeneration, p.Grace = 2, 1, 30*s }

func acknowledge(p *model.Pod) { p.ObservedGeneration = p.Generation }

func TestAPodThatTheKubeletNeverHearsOfGetsItsWholeGrace(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.Pod)
		after  time.Duration
	}{
		"from a kubelet that acknowledges": {acknowledging, 4 * s},
		"from one that does not":           {func(p *model.Pod) { p.Grace = 30 * s }, 35 * s},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), c.change))
			r.shutDownAmongOthers(2 * time.Minute)
			r.accept(r.wantStops("db"))
			_, after := next[pass.TakeOver](r)
			wantEqual(r, "a take-over after "+c.after.String(), after, c.after)
			r.send(pass.TookOver{Pods: r.pods})
			stop := r.wantInPlace("db")[0]
			wantEqual(r, "the whole grace", stop.Grace, 30*s)
			r.want(stop.Began.IsZero(), "its preStop hook")
			r.wantTime("a report of when it really began to stop", r.pod("db").Asked, r.now)
			r.send(pass.StoppedInPlace{UID: "db"})
			r.wantPodWrites("remove db")
			r.want(r.released(), "a release")
		})
	}
}

func TestAKubeletThatIsWorkingThroughItsEvictionsIsLeftToIt(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("a"), acknowledging), with(app("b"), acknowledging))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("a b"))
	for _, uid := range []string{"a", "b"} {
		r.pass(3 * s)
		r.send(r.changePod(uid, acknowledge))
	}
	r.pass(30 * s)
	wantEqual(r, "no take-over", len(take[pass.TakeOver](r)), 0)
}

func TestALostAPIServerAbortsNoPreStopHookWhileThereIsTime(t *testing.T) {
	for name, c := range map[string]struct{ window, after time.Duration }{"time": {2 * time.Minute, 30 * s}, "none": {32 * s, 21 * s}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), func(p *model.Pod) { acknowledging(p); p.HasPreStop = true }), app("web"))
			start := r.shutDownAmongOthers(c.window).Since
			r.accept(r.wantStops("db web")[:1])
			r.send(r.changePod("db", acknowledge))
			r.cutOff()
			r.send(clusterLost("refused"))
			_, after := next[pass.TakeOver](r)
			wantEqual(r, "a take-over after "+c.after.String(), after, c.after)
			r.send(pass.TookOver{Pods: r.pods})
			r.wantTime("a hook that is not begun again", r.wantInPlace("db web")[0].Began, start)
		})
	}
}

func TestAPerNodePodLeavesItsServiceBeforeItsSignal(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(daemon("proxy"), func(p *model.Pod) { p.Labels = map[string]string{"service": "front"} }), daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.wantStops("")
	r.takeOver(false)
	r.accept(r.wantStops("proxy logs"))
	r.wantInPlace("logs")
	stops, after := next[pass.StopInPlace](r)
	wantEqual(r, "a signal after 2s", after, 2*s)
	wantEqual(r, "the whole grace", stops[0].Grace, 10*s)
}

func TestAnObjectStaysForAsLongAsItsVolumeIsMounted(t *testing.T) {
	for name, failure := range map[string]problem.Problem{"unmounted": {}, "stuck": problem.Warn(problem.VolumeMounted, "busy", "")} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), claiming(daemon("cache")))
			r.shutDownAmongOthers(2 * time.Minute)
			r.takeOver(false)
			r.accept(r.wantStops("cache"))
			r.exitInPlace("cache")
			r.wantPodWrites("")
			r.send(pass.Unmounted{UID: "cache", Failure: failure})
			if name == "stuck" {
				r.wantPodWrites("")
				wantEqual(r, "a volume that is named", r.drain().Outcome, pass.OutcomeUnconfirmed)
				wantEqual(r, "a volume that is named", len(r.drain().Volumes), 1)
			} else {
				r.wantPodWrites("remove cache")
			}
		})
	}
}

func TestAVolumeThatTheKubeletNeverUnmountsIsNamed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), claiming(app("db")), daemon("logs"))
	r.mount("disk")
	r.send(pass.VolumesResolved{UID: "db", Volumes: []string{"disk"}})
	r.shutDownAmongOthers(time.Minute)
	r.exit(r.wantStops("db"))
	_, after := next[pass.TakeOver](r)
	wantEqual(r, "a wait until only the reserve is left", after, 49*s)
	r.send(pass.TookOver{Pods: r.pods})
	r.accept(r.wantStops("logs"))
	r.exitInPlace("logs")
	wantEqual(r, "no claim that the node is drained", r.drain().Outcome, pass.OutcomeUnconfirmed)
	wantList(r, "the volume's name", r.drain().Volumes, []string{"disk of default/db"})
}

func TestAPodWithNoContainerLeftKeepsItsObjectWhileItsVolumeIsMounted(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), claiming(app("db")), daemon("logs"))
	r.mount("disk")
	r.send(pass.VolumesResolved{UID: "db", Volumes: []string{"disk"}})
	r.shutDownAmongOthers(time.Minute)
	r.accept(r.wantStops("db"))
	r.send(r.changePod("db", func(p *model.Pod) { p.Finished = true }))
	next[pass.TakeOver](r)
	r.send(pass.TookOver{Pods: r.pods[1:]})
	r.accept(r.wantStops("logs"))
	r.wantPodWrites("")
	wantEqual(r, "an unmount", len(take[pass.Unmount](r)), 1)
	r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
	r.exitInPlace("logs")
	r.wantPodWrites("remove logs")
	wantEqual(r, "a volume that is named", r.drain().Outcome, pass.OutcomeUnconfirmed)
	wantEqual(r, "a volume that is named", len(r.drain().Volumes), 1)
}

func TestACSIControllerWaitsForTheDetach(t *testing.T) {
	r := newRig(t, engine.Options{}, claiming(app("db")), with(app("attacher"), func(p *model.Pod) { p.Attacher = true }))
	r.changeNode(func(n *model.Node) { n.VolumesAttached = []string{"disk"} })
	r.send(pass.VolumesResolved{UID: "db", Volumes: []string{"disk"}})
	r.shutDown(time.Minute)
	r.exit(r.wantStops("db"))
	r.wantStops("")
	r.changeNode(func(n *model.Node) { n.VolumesAttached = nil })
	r.wantStops("attacher")
}

func TestWhereTheKubeletsUnitCarriesTheConnectionItsStopIsNoOutage(t *testing.T) {
	costs := model.KubeletCosts{Hooks: true, API: true}
	hooked := with(daemon("hooked"), func(p *model.Pod) { p.HasPreStop = true })
	r := newRig(t, inPlace(plan.InPlaceAuto), hooked, daemon("disks", "/var/lib/kubelet/plugins_registry"), cni())
	r.shutDownAmongOthers(2 * time.Minute)
	take[pass.TakeOver](r)
	r.send(pass.TookOver{Declined: true, Costs: costs})
	r.exit(r.wantStops("hooked"))
	r.answer(r.wantDryRuns("disks"), unbudgeted())
	r.wantPodWrites("not-ready disks, not-ready wires")
	wantEqual(r, "a take-over at those costs", take[pass.TakeOver](r)[0].Accepts, costs)
	r.cutOff()
	r.send(clusterLost("refused"))
	r.send(pass.TookOver{Pods: r.pods, Costs: costs})
	r.exitInPlace("disks")
	r.exitInPlace("wires")
	r.want(r.released(), "a drained node")
	wantEqual(r, "a drained node", r.drain().Outcome, pass.OutcomeDrained)
	wantEqual(r, "no word of an outage", r.noted(pass.NoteUnprotected), 0)
}

func TestAConnectionThatDiesWithTheKubeletUnforeseenIsNotWaitedFor(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"), with(app("spared"), func(p *model.Pod) { tier("skip")(p); p.HostNetwork = true }))
	r.shutDownAmongOthers(2 * time.Minute)
	r.pass(100 * ms)
	r.cutOff()
	r.send(clusterLost("refused"))
	r.takeOver(false)
	r.exitInPlace("logs")
	r.want(r.released(), "a release that blames no API server")
	wantEqual(r, "a release that blames no API server", r.drain().InPlace, "")
}

func TestAGraceThatAnEarlierAgentGrantedIsNoProofOfAnEviction(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), notebook("notes"))
	shutdown := r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("notes")
	r.wantPodWrites("not-ready notes")
	r.start()
	r.holdLists = true
	r.send(r.recalled(), pass.TakeOverRecalled{All: true}, host(shutdown))
	r.takeOver(true)
	r.connect()
	r.exitInPlace("notes")
	r.wantPodWrites("")
}

func TestAPodWhoseEvictionAnEarlierAgentHadNoAnswerToGetsItsHookAndGrace(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	shutdown := r.shutDownAmongOthers(time.Minute)
	r.wantStops("web")
	r.pass(4 * s)
	r.start()
	r.cutOff()
	r.send(r.recalled(), pass.TakeOverRecalled{All: true}, host(shutdown))
	r.takeOver(true)
	r.pass(s)
	stop := r.wantInPlace("web")[0]
	r.want(stop.Began.IsZero(), "its preStop hook")
	wantEqual(r, "the whole grace", stop.Grace, 10*s)
}

func TestAPodThatWasOverdueBeforeTheShutdownIsStillStopped(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), acknowledging))
	r.send(r.changePod("db", r.terminate(30*s)))
	r.pass(time.Hour)
	r.shutDownAmongOthers(2 * time.Minute)
	r.want(!r.released(), "a host that is held")
	next[pass.TakeOver](r)
	r.send(pass.TookOver{Pods: r.pods})
	stop := r.wantInPlace("db")[0]
	wantEqual(r, "the whole grace", stop.Grace, 30*s)
}

// evictUnheard evicts the pods of a kubelet that acknowledges, and has yet to.
func evictUnheard(t *testing.T, names string, pods ...*model.Pod) *rig {
	t.Helper()
	for _, pod := range pods {
		acknowledging(pod)
	}
	r := newRig(t, inPlace(plan.InPlaceAuto), pods...)
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops(names))
	return r
}

func TestAPodThatFinishesShowsOnceThatTheKubeletWorks(t *testing.T) {
	r := evictUnheard(t, "a b", app("a"), app("b"))
	r.send(r.changePod("a", acknowledge))
	for range 2 {
		r.pass(3 * s)
		r.send(r.changePod("a", func(p *model.Pod) { p.Finished = true }))
	}
	_, after := next[pass.TakeOver](r)
	wantEqual(r, "a takeover 4 s after the first sign", after, s)
	r.send(pass.TookOver{Pods: r.pods})
	wantEqual(r, "word of the new grace", r.said("since the kubelet was not seen to stop it"), 1)
}

func TestAStalledKubeletIsNotStoppedInAnotherPodsPreStopHook(t *testing.T) {
	hooked := func(p *model.Pod) { p.HasPreStop = true }
	for name, c := range map[string]struct {
		seen  func(*model.Pod)
		after time.Duration
	}{
		"that it has begun":     {acknowledge, 30 * s},
		"that it has not begun": {func(*model.Pod) {}, 4 * s},
		"that is over":          {func(p *model.Pod) { acknowledge(p); p.Finished = true }, 4 * s},
	} {
		t.Run(name, func(t *testing.T) {
			r := evictUnheard(t, "db web", with(app("db"), hooked), app("web"))
			r.send(r.changePod("db", c.seen))
			_, after := next[pass.TakeOver](r)
			wantEqual(r, "a takeover when no hook runs", after, c.after)
		})
	}
}

func TestAKubeletThatAcknowledgesNothingIsNotTrustedOnANodeThatIsNotReady(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.setCondition("Ready", "Unknown")
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	_, after := next[pass.TakeOver](r)
	wantEqual(r, "a takeover before the grace is over", after, 4*s)
}

func TestUnderANoticeAStalledKubeletIsNotStoppedLongBeforeTheHostGoes(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), func(p *model.Pod) { acknowledging(p); p.Grace = 5 * time.Minute }))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(15 * time.Minute)})
	r.accept(r.wantStops("db"))
	r.pass(10 * time.Minute)
	wantEqual(r, "a kubelet that keeps the Node Ready", len(take[pass.TakeOver](r)), 0)
	r.shutDownAmongOthers(2 * time.Minute)
	next[pass.TakeOver](r)
	r.send(pass.TookOver{Pods: r.pods})
	r.wantInPlace("db")
}

func TestAPodThatSomeoneElseEvictedIsSaidToBeStoppedInPlace(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.send(r.changePod("web", r.terminate(10*s)))
	r.shutDown(time.Minute)
	r.takeOver(true)
	wantEqual(r, "its method", r.pod("web").Method, model.InPlace)
}

func TestAGraceFromBeforeAHandBackCostsAPodNoHook(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")
	r.start()
	r.cutOff()
	r.send(r.recalled(), pass.TakeOverRecalled{All: true}, host(nil))
	r.send(pass.HandedBack{})
	r.pass(5 * s)
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.want(r.wantInPlace("web")[0].Began.IsZero(), "its preStop hook")
}

func TestAnEvictionThatAnEarlierAgentNeverSawTakeEffectCostsAPodNoHook(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	shutdown := r.shutDownAmongOthers(time.Minute)
	r.answer(r.wantStops("web"), accepted())
	r.start()
	r.cutOff()
	r.send(r.recalled(), pass.TakeOverRecalled{All: true}, host(shutdown))
	r.takeOver(true)
	r.pass(s)
	r.want(r.wantInPlace("web")[0].Began.IsZero(), "its preStop hook")
}
