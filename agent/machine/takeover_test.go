package machine_test

import (
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/internal/pass"
	"bowout/internal/problem"
)

// mounted is a pod as the runtime describes one that has a volume mounted.
func mounted(name string) *plan.Pod { return with(app(name), func(p *plan.Pod) { p.InlineCSI = true }) }

func (r *rig) cutPower() {
	r.send(host(&trigger.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), PowerCut: true}))
}

// restartWithKubeletStopped replaces an agent that had stopped the kubelet for the network tier.
func (r *rig) restartWithKubeletStopped() {
	r.start()
	r.send(pass.TakeOverRecalled{}, host(&trigger.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)}))
	r.connect()
	r.send(machine.NodesCounted{})
}

func TestEveryVolumeThatTheHostHasIsUnmounted(t *testing.T) {
	for name, c := range map[string]struct {
		known []*plan.Pod
		found *plan.Pod
	}{
		"one that is no claim":                {[]*plan.Pod{app("db")}, mounted("db")},
		"of a pod that exited before a crash": {nil, with(mounted("db"), func(p *plan.Pod) { p.Finished = true })},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAlways), append(c.known, cni())...)
			r.shutDown(time.Minute)
			r.send(pass.TookOver{Pods: []*plan.Pod{c.found, cni(), with(app("done"), func(p *plan.Pod) { p.Finished = true })}})
			r.exitInPlace("db")
			r.wantInPlace("")
			r.want(len(take[pass.Unmount](r)) == 1, "an unmount")
			r.send(pass.Unmounted{UID: "db"})
			r.exitInPlace("wires")
		})
	}
}

func TestAPodThatIsBoundAfterTheKubeletHasStoppedRaisesNoDoubt(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.cutPower()
	r.takeOver(true)
	r.arrive(with(app("late"), func(p *plan.Pod) { p.Pending = true }))
	r.exitInPlace("web")
	r.want(r.released() && r.warned(machine.NoteFinished) == 0, "a clean drain")
}

func TestAPodWhoseObjectWentBeforeItsContainersIsStillStopped(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), app("db"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.exit(r.wantStops("web db")[:1]) // as after a forced delete
	r.send(machine.ClusterLost{Problem: "refused"})
	r.pass(10 * s)
	r.takeOver(true, app("web"))
	r.want(r.pod("web").Exited.IsZero() && len(r.drain().Pods) == 2, "no word of an exit")
	r.exitInPlace("db web")
}

func TestASparedPodThatIsTerminatingIsStoppedInPlaceToo(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), with(app("kept"), tier("skip")))
	r.send(r.changePod("kept", r.terminate(time.Minute)))
	r.shutDownAmongOthers(2 * time.Minute)
	r.send(machine.ClusterLost{Problem: "refused"})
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
	r.want(r.released() && len(take[pass.HandBack](r)) == 0, "a release")
}

func TestWithNoWayAKubeletThatWasLeftStoppedIsStartedForTheEvictions(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.restartWithKubeletStopped()
	r.send(noWay())
	r.want(len(take[pass.HandBack](r)) == 1, "a hand-back")
	r.send(pass.HandedBack{})
	r.exit(r.wantStops("web"))
	r.want(r.released() && !r.told("stays up"), "a release")
}

func TestAKubeletThatWillNotStartStallsNoSecondShutdown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")
	r.send(host(nil))
	r.pass(s)
	r.shutDown(time.Minute)
	r.want(len(take[pass.TakeOver](r)) == 0, "no take-over during the hand-back")
	r.send(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "it fails", "")})
	r.takeOver(true)
	r.exitInPlace("web")
}

func TestWithTheKubeletStoppedAPodThatHasLostItsObjectIsStoppedInPlace(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), func(p *plan.Pod) { p.Grace = time.Hour }), cni())
	r.shutDownAmongOthers(time.Minute)
	next[pass.TakeOver](r) // no request for db is ever answered
	take[machine.Stop](r)
	r.send(pass.TookOver{Pods: r.pods})
	r.wantInPlace("wires")
	r.send(r.removePod("db"))
	r.wantInPlace("db")
}

func TestAVolumeThatStaysMountedKeepsTheNetworkBesideEvictions(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), mounted("db"), cni())
	r.restartWithKubeletStopped()
	r.takeOver(false)
	r.accept(r.wantStops("db"))
	r.exitInPlace("db")
	r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
	r.wantInPlace("")
	r.want(r.released() && r.pod("wires").Remains, "the network left running")
}

func TestAPowerCutAfterAFinishedDrainStopsWhatThatSpared(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("kept"), tier("skip")))
	r.list(trigger.Notice{ID: "reboot", At: r.now.Add(10 * time.Minute), Acknowledgeable: true})
	r.want(r.drain().Outcome == machine.OutcomeDrained, "a finished drain")
	r.cutPower()
	r.takeOver(true)
	r.want(!r.released(), "no release yet")
	r.exitInPlace("kept")
	r.want(r.released(), "a release")
}

func TestAPowerCutWaitsForNoBudgetWhateverThePodWishes(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("db"), func(p *plan.Pod) { p.Annotations = map[string]string{"bowout.dev/budgets": "always"} }))
	r.cutPower()
	r.send(noWay())
	r.answer(r.wantStops("db"), machine.Answer{Kind: machine.BudgetClosed})
	r.wantStops("delete:db")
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
	r.pass(20 * s)
	r.takeOver(false)
	r.wantInPlace("web wires")
	r.send(pass.StoppedInPlace{UID: "wires"})
	r.want(!r.released(), "a wait for the host's answer")
	r.send(pass.StoppedInPlace{UID: "web"})
	r.want(r.released() && r.warned(machine.NoteFinished) == 0, "a clean drain")
}
