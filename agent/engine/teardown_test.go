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
