package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func TestAShutdownDoesNotWaitForTheKubeletToTearDownExitedPods(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), app("batch"), daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	stops := r.wantStops("web batch")
	r.accept(stops[:1])
	wantEqual(r, "no watch while a workload is still to be evicted", len(take[pass.AwaitStopped](r)), 0)
	r.accept(stops[1:])
	watched := take[pass.AwaitStopped](r)[0].UIDs
	wantList(r, "the watched pods", watched, []string{"web", "batch"})
	wantEqual(r, "a kubelet while they run", len(take[pass.TakeOver](r)), 0)

	r.send(pass.PodsStopped{UIDs: watched})
	wantList(r, "the pods that the runtime must still have", r.takeOver(false).Need, []string{"logs"})
	r.wantStops("")
	r.exitInPlace("web batch")
	r.wantPodWrites("remove web, remove batch")
	r.wantStops("logs")
	wantEqual(r, "the method", r.pod("web").Method, model.Eviction)
}

func TestTheKubeletTearsDownThePodsThatNeedIt(t *testing.T) {
	stateful := with(app("db"), func(p *model.Pod) { p.Owner.Kind = "StatefulSet" })
	for name, pod := range map[string]*model.Pod{"a volume": claiming(app("db")), "a StatefulSet's": stateful} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), pod, app("web"))
			r.shutDownAmongOthers(2 * time.Minute)
			r.accept(r.wantStops("db web"))
			wantEqual(r, "no watch", len(take[pass.AwaitStopped](r)), 0)
			r.send(r.removePod("db"))
			wantList(r, "the watched pods", take[pass.AwaitStopped](r)[0].UIDs, []string{"web"})
		})
	}
}

func TestAKubeletWhoseStopHasACostIsLeftToItsTeardown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.send(pass.PodsStopped{UIDs: []string{"web"}})
	wantEqual(r, "the costs that are accepted", take[pass.TakeOver](r)[0].Accepts, model.KubeletCosts{})
	r.send(pass.TookOver{Declined: true, Costs: model.KubeletCosts{Hooks: true}})
	wantEqual(r, "no second try", len(take[pass.TakeOver](r)), 0)
	r.send(r.removePod("web"))
	r.want(r.released(), "a release")
}

func TestAnEarlyStopOfTheKubeletThatFailsIsTriedAgainWhenItIsNeeded(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.send(pass.PodsStopped{UIDs: []string{"web"}})
	wantEqual(r, "an early try", len(take[pass.TakeOver](r)), 1)
	r.send(noWay())
	wantEqual(r, "no second one", len(take[pass.TakeOver](r)), 0)
	r.send(r.removePod("web"))
	r.takeOver(false)
}

func TestAPodThatMayHaveBeenKilledIsLeftToTheKubeletToReport(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.pass(10 * s)
	r.send(pass.PodsStopped{UIDs: []string{"web"}})
	wantEqual(r, "no take-over", len(take[pass.TakeOver](r)), 0)
}

func TestTheKubeletRunsForAsLongAsABeforeHookDoes(t *testing.T) {
	options := withHooks()
	options.Policy.InPlace = plan.InPlaceAuto
	r := newRig(t, options, app("old"), daemon("logs"))
	r.send(r.changePod("old", r.terminate(10*s)))
	r.shutDownAmongOthers(2 * time.Minute)
	r.listHooks("before/10-backup")
	wantEqual(r, "no watch", len(take[pass.AwaitStopped](r)), 0)
}

func TestTheWatchForExitsEndsWithTheShutdown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.send(host(nil))
	watches := take[pass.AwaitStopped](r)
	wantList(r, "the pods of the last watch", watches[len(watches)-1].UIDs, nil)
}

func TestAThrottledRemovalIsRetriedAndThenNamed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.send(pass.PodsStopped{UIDs: []string{"web"}})
	r.takeOver(false)
	r.holdWrites = true
	r.exitInPlace("web")
	tries := 0
	for !r.told("Terminating until the boot: default/web") {
		for _, write := range take[pass.WritePod](r) {
			tries++
			r.send(pass.PodWritten{Write: write, Answer: pass.Answer{Kind: pass.Overloaded}})
		}
		r.want(!r.told("time is up"), "an end before the deadline")
		r.pass(100 * ms)
	}
	wantOrder(r, "tries", tries, ">", 2)
}

func TestAWriteToTheNodeThatHangsKeepsNoPerNodePodRunning(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	stops := r.wantStops("web")
	r.holdWrites = true
	r.exit(stops)
	r.takeOver(false)
	r.wantStops("logs")
}

func TestAnOverduePodWaitsForOtherEvictionsOnlyWhileItsGraceFits(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), graced(app("web"), 30*s), graced(app("db"), 5*s))
	start := r.shutDownAmongOthers(2 * time.Minute).Since
	stops := r.wantStops("web db")
	r.accept(stops[:1])
	r.answer(stops[1:], closed())
	for _, want := range []time.Duration{35 * s, 89 * s} {
		for len(take[pass.TakeOver](r)) == 0 {
			r.answer(take[pass.Stop](r), closed())
			r.pass(100 * ms)
		}
		wantEqual(r, "the time of a take-over", r.now.Sub(start).Round(s), want)
		r.send(pass.TookOver{Declined: true, Costs: model.KubeletCosts{API: true}})
	}
}

func TestAPodOnALocalVolumeDoesNotWaitLongForAppSupport(t *testing.T) {
	dns := with(app("dns"), func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" })
	r := newRig(t, inPlace(plan.InPlaceAuto), claiming(app("db")), dns)
	r.send(pass.VolumesResolved{UID: "db", Local: true})
	r.shutDownAmongOthers(2 * time.Minute)
	r.wantStops("dns")
	stops, after := next[pass.Stop](r)
	wantEqual(r, "the next pod", stops[0].Name, "db")
	wantEqual(r, "its wait", after, 15*s)
}

func TestTheSealIsSetOnlyIfTheKubeletCouldStartAReplacement(t *testing.T) {
	for name, way := range map[string]bool{"with a way to stop it": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"))
			r.shutDownAmongOthers(2 * time.Minute)
			if way {
				r.takeOver(false)
			} else {
				r.send(noWay())
			}
			r.wantStops("logs")
			wantEqual(r, "a seal", r.node.Marks.Seal != "", !way)
		})
	}
}

func TestAPodOnALocalVolumeRunsUntilTheOthersHaveHandedOver(t *testing.T) {
	r := newRig(t, byDefault(inPlace(plan.InPlaceAuto)), claiming(app("db")), claiming(app("member")))
	r.send(pass.VolumesResolved{UID: "db", Local: true}, pass.VolumesResolved{UID: "member", Local: true})
	r.shutDownAmongOthers(2 * time.Minute)
	r.found(model.Backend{UID: "member", Services: []string{"member"}, NoReplacement: "it is a StatefulSet's", Unbudgeted: true})
	r.wantStops("")
	r.pause(0, 20*s)
	r.accept(r.wantStops("member"))
	r.resume(pass.RouteTime)
	r.wantStops("db")
}
