package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// byDefault has the settings that nobody has set.
func byDefault(options engine.Options) engine.Options {
	policy := &options.Policy
	policy.Handover, policy.AutoHandover, policy.MinHold, policy.AutoMinHold = plan.LongestPause, true, plan.AutoMinHold, true
	return options
}

// replica has another behind its Service, on another node. solo is web as a Deployment's only one, and may run beside its replacement.
func replica(uid string) model.Backend { return model.Backend{UID: uid, Services: []string{uid}} }

func solo() model.Backend {
	return model.Backend{UID: "web", Services: []string{"web"}, Alone: true, Only: true, Sole: true, Strategy: model.Rolling}
}

// found answers the look-ups. A pod that is not given serves nothing.
func (r *rig) found(backends ...model.Backend) {
	var found pass.ServicesFound
	for _, find := range take[pass.FindServices](r) {
		for _, pod := range find.Pods {
			if !slices.ContainsFunc(backends, func(b model.Backend) bool { return b.UID == pod.UID }) {
				found.Pods = append(found.Pods, model.Backend{UID: pod.UID, Unbudgeted: true})
			}
		}
	}
	found.Pods = append(found.Pods, backends...)
	r.send(found)
}

func hooked(name string, sleep time.Duration) *model.Pod {
	return with(app(name), func(p *model.Pod) { p.HasPreStop, p.PreStopSleep = true, sleep })
}

func TestWhoHandsOver(t *testing.T) {
	edit := func(b model.Backend, change func(*model.Backend)) model.Backend {
		change(&b)
		return b
	}
	strategy := func(s model.Strategy) model.Backend {
		return edit(solo(), func(b *model.Backend) { b.Strategy = s })
	}
	stateful := func(b *model.Backend) { b.NoReplacement = "it is a StatefulSet's" }
	wishing := func(wish string) *model.Pod {
		return with(app("web"), func(p *model.Pod) { p.Annotations = map[string]string{"bowout.dev/handover": wish} })
	}
	job := with(app("web"), func(p *model.Pod) { p.Owner.APIVersion, p.Owner.Kind = "batch/v1", "Job" })
	for name, c := range map[string]struct {
		pod          *model.Pod
		backend      model.Backend
		auto, always bool
	}{
		"a replica":                    {app("web"), replica("web"), true, true},
		"with a sleep":                 {hooked("web", 2*s), replica("web"), false, false},
		"with too short a sleep":       {hooked("web", s), replica("web"), true, true},
		"with another hook":            {hooked("web", 0), replica("web"), true, true},
		"a sole replica":               {app("web"), solo(), true, true},
		"a sole replica with a sleep":  {hooked("web", 5*s), solo(), true, true},
		"with the strategy Recreate":   {app("web"), strategy(model.Recreate), false, false},
		"with no surge":                {app("web"), strategy(model.NoSurge), false, false},
		"with an unread strategy":      {app("web"), strategy(""), false, true},
		"with unread Services":         {app("web"), model.UnreadBackend(app("web")), false, true},
		"that says true":               {wishing("true"), strategy(model.Recreate), true, true},
		"a replica that says false":    {wishing("false"), replica("web"), false, false},
		"a StatefulSet's member":       {app("web"), edit(replica("web"), stateful), true, true},
		"its only one":                 {app("web"), edit(solo(), stateful), false, false},
		"a Job's, in a shared Service": {job, edit(replica("web"), func(b *model.Backend) { b.Sole, b.NoReplacement = true, "a Job" }), false, false},
	} {
		for options, want := range map[*engine.Options]bool{new(byDefault(engine.Options{})): c.auto, new(handingOver(engine.Options{})): c.always} {
			t.Run(fmt.Sprint(name, " ", options.Policy.AutoHandover), func(t *testing.T) {
				r := newRig(t, *options, c.pod)
				r.shutDown(2 * time.Minute)
				r.found(c.backend)
				wantEqual(r, "a pause", len(take[pass.PauseKubelet](r)) == 1, want)
				wantEqual(r, "an eviction with none", len(take[pass.Stop](r)) == 1, !want)
			})
		}
	}
}

func TestAutoHandsOverOnlyBeforeARebootAndStaysUnderAHealthCheck(t *testing.T) {
	r := newRig(t, byDefault(watching(0)), app("web"))
	r.setCondition("A", "True")
	r.wantStops("web")

	r = newRig(t, byDefault(engine.Options{}), app("web"))
	r.command(cause.ManualDrain{})
	r.wantStops("web")

	r = newRig(t, byDefault(engine.Options{}), app("web"))
	r.setCondition("KubeletUnhealthy", "False")
	r.shutDown(2 * time.Minute)
	r.found(solo())
	r.pause(0, 8*s)

	r = newRig(t, byDefault(engine.Options{}), app("web"))
	r.setCondition("Ready", "Unknown")
	r.shutDown(2 * time.Minute)
	r.wantStops("web")
}

func TestAPauseEndsWhenAContainerExitsOrTheHostSaysSo(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"), app("batch"))
	r.shutDown(2 * time.Minute)
	r.found(solo())
	r.accept(r.wantStops("batch"))
	r.pause(s, 20*s)
	wantList(r, "the pods that are meant to exit", take[pass.AwaitExit](r)[0].Stopping, []string{"batch"})
	r.accept(r.wantStops("web"))
	r.pass(3 * s)
	r.send(pass.ContainerExited{Name: "dns"})
	r.resume(0)
	wantEqual(r, "the end", r.pod("web").HandoverEnd, pass.HandoverCut)
	r.want(r.told("cut short for default/web: dns has exited"), "the reason")

	r = newRig(t, byDefault(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.found(solo())
	r.send(pass.KubeletPaused{Until: r.now.Add(5 * s)})
	r.accept(r.wantStops("web"))
	r.resume(5 * s)
}

func TestAnEndpointMustStillBeReadyWhenThePauseEnds(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.found(replica("web"))
	r.pause(0, 20*s)
	r.accept(r.wantStops("web"))
	r.send(ready("web"))
	r.pass(s)
	r.send(pass.EndpointsSeen{Service: ready("web").Service})
	r.pass(5 * s)
	r.send(ready("web"))
	r.resume(2 * s)
	wantEqual(r, "the handover", r.pod("web").Handover, 8*s)
}

func TestANeighbourWithAHookWaitsForAPauseOrThePauseForIt(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"), hooked("worker", 0))
	r.shutDown(2 * time.Minute)
	r.found(solo())
	r.pause(0, 20*s)
	r.accept(r.wantStops("web"))
	r.resume(20 * s)
	wantEqual(r, "the neighbour's grace", r.wantStops("worker")[0].Grace, 10*s)

	for name, c := range map[string]struct {
		change func(*model.Pod)
		after  time.Duration
	}{
		"a sleep":      {func(p *model.Pod) { p.HasPreStop, p.PreStopSleep = true, 12*s }, 13 * s},
		"another hook": {func(p *model.Pod) { p.HasPreStop = true }, 60 * s},
		"a sidecar":    {func(p *model.Pod) { p.Sidecars = []string{"proxy"} }, 60 * s},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, byDefault(engine.Options{}), app("web"), with(app("worker"), func(p *model.Pod) { c.change(p); p.Grace = time.Hour }))
			r.shutDown(2 * time.Minute)
			r.accept(r.wantStops("worker")) // it has no grace to spare
			r.found(solo())
			if r.pass(c.after - ms); c.after == 60*s {
				r.send(r.removePod("worker"))
				r.pause(0, 20*s)
			} else {
				r.pause(ms, 20*s)
			}
		})
	}
}

func TestPodsThatMayShareABudgetLeaveItTimeWhileTheyWaitForAPause(t *testing.T) {
	for _, unbudgeted := range []bool{false, true} {
		web := func(name string) *model.Pod {
			return with(app(name), func(p *model.Pod) { p.Owner.Name, p.Owner.UID = "web", "web" })
		}
		r := newRig(t, byDefault(engine.Options{}), web("a"), web("b"), web("c"), with(hooked("worker", 0), func(p *model.Pod) { p.Grace = time.Hour }))
		r.shutDown(2 * time.Minute)
		r.accept(r.wantStops("worker"))
		backends := []model.Backend{replica("a"), replica("b"), replica("c")}
		for i := range backends {
			backends[i].Unbudgeted = unbudgeted
		}
		r.found(backends...)
		stops, after := next[pass.Stop](r)
		if r.accept(stops); unbudgeted {
			wantEqual(r, "the wait with no budget", after, 106501*ms)
		} else {
			wantEqual(r, "the wait of the first of three", after, 46500*ms)
			wantEqual(r, "the pods that go then", len(stops), 1)
		}
		wantEqual(r, "the first one's handover", r.pod("a").HandoverEnd, pass.HandoverCut)
		wantEqual(r, "warnings", r.said("allowed no pause"), 1)
	}
}

func TestTheRoutesTimeCountsFromWhenThePodIsSeenToHaveLeft(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"))
	r.shutDown(2 * time.Minute)
	r.found(replica("web"))
	r.pause(0, 20*s)
	r.accept(r.wantStops("web"))
	listed := ready("web")
	listed.Here = []string{"web"}
	r.send(listed)
	r.pass(5 * s)
	r.send(ready("web"))
	r.resume(2 * s)
}

func TestABudgetThatIsShortOfTimeLosesItsHandovers(t *testing.T) {
	refused := pass.Answer{Kind: pass.BudgetClosed, Budget: "web"}
	kept := with(notebook("notes"), func(p *model.Pod) { p.Grace = time.Minute }) // its stop may cut the way to the API server
	for _, c := range []struct {
		pace                  time.Duration
		supervised, handsOver bool
	}{{20 * s, false, true}, {35 * s, false, false}, {20 * s, true, false}} {
		r := newRig(t, byDefault(inPlace(plan.InPlaceAuto)), app("a"), app("b"), app("c"), app("d"), kept)
		pace, start := c.pace, r.shutDownAmongOthers(2*time.Minute).Since
		r.found(replica("a"), replica("b"), replica("c"), replica("d"))
		wantEqual(r, "a first pause", len(take[pass.PauseKubelet](r)), 1)
		r.send(pass.KubeletPaused{Supervised: c.supervised})
		stops := r.wantStops("a b c d")
		r.answer(stops[1:], refused)
		r.accept(stops[:1])
		r.send(ready("a"))
		r.resume(2 * s)
		r.send(r.removePod("a"))
		for r.now.Before(start.Add(pace)) {
			r.answer(take[pass.Stop](r), refused)
			stops, _ = next[pass.Stop](r)
			if r.now.Before(start.Add(pace)) {
				r.answer(stops, refused)
			}
		}
		r.answer(stops[:1], accepted())
		r.answer(stops[1:], refused)
		r.pass(s)
		wantEqual(r, fmt.Sprintf("a pause with %+v", c), len(take[pass.PauseKubelet](r)) == 1, c.handsOver)
	}
}

func TestNoPauseLingersWhileAMemberWaitsToBeReplaced(t *testing.T) {
	db, member := with(app("db"), func(p *model.Pod) { p.Owner.Kind = "StatefulSet" }), replica("db")
	member.NoReplacement = db.WhyNoReplacement()
	r := newRig(t, byDefault(engine.Options{}), db, app("web"))
	r.shutDown(2 * time.Minute)
	r.found(member, solo())
	r.pause(0, 20*s)
	r.accept(r.wantStops("db"))
	r.resume(2 * s)
	r.pass(5 * s)
	wantEqual(r, "pauses while the member stops", len(take[pass.PauseKubelet](r)), 0)
	r.send(r.removePod("db"))
	r.pause(0, 20*s)
	r.wantStops("web")
}

func TestAPauseEndsIfItsOnlyMemberTurnsOutToGoLast(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), claiming(app("db")), app("batch"))
	r.shutDown(2 * time.Minute)
	r.found(replica("db"))
	r.accept(r.wantStops("batch"))
	next[pass.PauseKubelet](r)
	r.send(pass.VolumesResolved{UID: "db", Local: true})
	r.send(pass.KubeletPaused{})
	r.resume(0)
}

func TestAPauseLeavesALaterTierItsGrace(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"), with(daemon("logs"), func(p *model.Pod) { p.Grace = time.Minute }))
	r.shutDown(71 * s)
	r.found(solo())
	r.pause(0, 20*s)
	r.accept(r.wantStops("web"))
	r.resume(5500 * ms)
}

func TestAPauseLeavesTheTimeToFindThatTheKubeletHangs(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), with(app("web"), func(p *model.Pod) { p.Grace = time.Minute }))
	r.shutDown(76 * s)
	r.found(solo())
	r.pause(0, 14500*ms)
	r.accept(r.wantStops("web"))
	r.resume(10500 * ms)
}

func TestALookUpThatAnOutageCostIsMadeAgain(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("web"))
	r.holdWrites = true
	r.shutDown(2 * time.Minute)
	r.found(model.UnreadBackend(app("web")))
	r.finishWrite()
	r.wantStops("")
	r.found(replica("web"))
	r.pause(0, 20*s)
}

func TestAPauseDoesNotRenewTheWaitForAPodThatWasGivenUpOn(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}), app("stuck"), with(app("web"), func(p *model.Pod) { p.Pinned = true }))
	r.shutDown(2 * time.Minute)
	r.found()
	r.accept(r.wantStops("stuck"))
	r.pass(20 * s)
	r.found(replica("web"))
	r.pause(0, 20*s)
	r.wantStops("web")
}
