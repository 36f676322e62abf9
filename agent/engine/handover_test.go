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
	"bowout/agent/problem"
)

func handingOver(options engine.Options) engine.Options {
	options.Policy.Handover = 20 * s
	return options
}

// findServices answers the look-ups: each of the named pods backs a Service of its own name.
func (r *rig) findServices(names string) {
	for _, find := range take[pass.FindServices](r) {
		var found pass.ServicesFound
		for _, pod := range find.Pods {
			backend := model.Backend{UID: pod.UID}
			if strings.Contains(names, pod.Name) {
				backend.Services, backend.NoReplacement = []string{pod.Name}, pod.WhyNoReplacement()
			}
			found.Pods = append(found.Pods, backend)
		}
		r.send(found)
	}
}

// pause grants the next pause, and checks when it is asked for and how long it may last.
func (r *rig) pause(after, limit time.Duration) {
	r.Helper()
	pauses, took := next[pass.PauseKubelet](r)
	wantEqual(r, "a pause of "+limit.String()+" after "+after.String(), took, after)
	wantEqual(r, "a pause of "+limit.String()+" after "+after.String(), pauses[0].Until.Sub(r.now), limit)
	r.wantStops("")
	r.send(pass.KubeletPaused{})
}

func (r *rig) resume(after time.Duration) {
	r.Helper()
	_, took := next[pass.ResumeKubelet](r)
	wantEqual(r, "a resume after "+after.String(), took, after)
	r.send(pass.KubeletResumed{})
}

func ready(service string) pass.EndpointsSeen {
	return pass.EndpointsSeen{Service: pass.FollowEndpoints{Namespace: "default", Service: service}, Elsewhere: true}
}

func TestAPodServesUntilItsServiceHasAnEndpointElsewhere(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"), app("solo"), app("batch"), with(app("sick"), func(p *model.Pod) { p.Ready = false }))
	r.shutDown(2 * time.Minute)
	r.exit(r.wantStops("sick"))
	r.findServices("web solo")
	r.exit(r.wantStops("batch"))
	r.pause(s, 20*s)
	r.accept(r.wantStops("web solo"))
	wantEqual(r, "a wait for each Service", len(take[pass.FollowEndpoints](r)), 2)
	r.send(ready("web"))
	r.arrive(app("late"))
	r.findServices("")
	r.pass(5 * s)
	r.wantStops("")
	r.send(ready("solo"))
	r.resume(2 * s)
	r.exit(r.wantStops("late"))
	solo := r.pod("solo")
	wantEqual(r, "each handover on record", solo.Handover, 7*s)
	wantEqual(r, "each handover on record", solo.HandoverEnd, pass.HandoverReplaced)
	wantEqual(r, "each handover on record", r.noted(pass.NoteHandedOver), 2)
	r.pass(19 * s)
	r.want(!r.released(), "a whole grace, and its 10 s, from the resume")
}

func TestAHandoverWaitsForTheBalancerOfALocalService(t *testing.T) {
	for name, c := range map[string]struct {
		local          bool
		minHold, after time.Duration
	}{
		"local":                   {true, 7 * s, 7 * s},
		"local, with no min-hold": {true, 0, 2 * s},
		"local, past the limit":   {true, 25 * s, 20 * s},
		"not local":               {false, 7 * s, 2 * s},
	} {
		t.Run(name, func(t *testing.T) {
			options := handingOver(engine.Options{})
			options.Policy.MinHold = c.minHold
			r := newRig(t, options, app("web"))
			r.shutDown(2 * time.Minute)
			r.send(pass.ServicesFound{Pods: []model.Backend{{UID: "web", Services: []string{"web"}, Local: c.local}}})
			r.pause(0, 20*s)
			r.accept(r.wantStops("web"))
			r.send(ready("web"))
			r.resume(c.after)
		})
	}
}

func TestWhatEndsAHandover(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.Pod)
		found  pass.ServicesFound
		after  time.Duration
		end    pass.HandoverEnd
	}{
		"no replacement comes": {found: pass.ServicesFound{Pods: []model.Backend{{UID: "db", Services: []string{"db"}}}}, after: 20 * s, end: pass.HandoverLimit},
		"unknown Services": {found: pass.ServicesFound{Pods: []model.Backend{model.UnreadBackend(app("db"))}, Failure: problem.Warn(problem.ServicesUnknown, "no", "")},
			after: 20 * s, end: pass.HandoverLimit},
		"ReadWriteOnce": {found: pass.ServicesFound{Pods: []model.Backend{{UID: "db", Services: []string{"db"}, NoReplacement: "its volume"}}}},
		"StatefulSet":   {change: func(p *model.Pod) { p.Owner.Kind = "StatefulSet" }},
		"pinned":        {change: func(p *model.Pod) { p.Pinned = true }},
	} {
		t.Run(name, func(t *testing.T) {
			db := app("db")
			if c.change != nil {
				c.change(db)
				c.found.Pods = []model.Backend{{UID: "db", Services: []string{"db"}, NoReplacement: db.WhyNoReplacement()}}
			}
			if c.end == "" {
				c.after, c.end = 2*s, pass.HandoverRouted
			}
			r := newRig(t, handingOver(engine.Options{}), db)
			r.shutDown(2 * time.Minute)
			r.send(c.found)
			r.pause(0, 20*s)
			r.accept(r.wantStops("db"))
			r.resume(c.after)
			wantEqual(r, "the end "+string(c.end), r.pod("db").HandoverEnd, c.end)
			wantEqual(r, "the end "+string(c.end), r.told("ran out of time"), (c.end == pass.HandoverLimit))
		})
	}
}

func TestAHandoverShrinksOrIsLeftOutButCostsNoGrace(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(16 * s)
	r.findServices("web")
	r.pause(0, 4500*ms)
	wantEqual(r, "the whole grace", r.wantStops("web")[0].Grace, 10*s)

	r = newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(13 * s)
	wantEqual(r, "no handover", r.wantStops("web")[0].Grace, 10*s)
	wantEqual(r, "no handover", len(take[pass.FindServices](r)), 0)
}

func TestAPauseEndsBeforeAnotherPodsLastSafeMoment(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"), with(app("db"), func(p *model.Pod) { p.Grace = 30 * s }))
	r.shutDown(46 * s)
	r.findServices("web")
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.Overloaded, RetryAfter: 3 * s})
	r.pause(s, 13500*ms)
}

func TestPodsThatABudgetPacesEachGetAHandover(t *testing.T) {
	refused := pass.Answer{Kind: pass.BudgetClosed, Budget: "web"}
	r := newRig(t, handingOver(watching(0)), app("a"), app("b"))
	r.setCondition("A", "True")
	r.findServices("a b")
	r.pause(0, 20*s)
	r.answer(r.wantStops("a b"), refused)
	r.resume(0)
	for range 20 {
		stops, _ := next[pass.Stop](r)
		r.want(stops[0].DryRun, "dry runs, and no pause while they are refused")
		wantEqual(r, "dry runs, and no pause while they are refused", len(take[pass.PauseKubelet](r)), 0)
		r.answer(stops, refused)
	}
	for i, name := range []string{"a", "b"} {
		stops, _ := next[pass.Stop](r)
		for stops[0].Name != name {
			r.answer(stops, refused)
			stops, _ = next[pass.Stop](r)
		}
		r.answer(stops, accepted())
		r.answer(take[pass.Stop](r), refused)
		r.want(r.pod(name).Asked.IsZero(), "a dry run not taken for an eviction")
		_, after := next[pass.PauseKubelet](r)
		r.want(i == 0 || after > s, "a rest for the kubelet between pauses")
		r.send(pass.KubeletPaused{})
		stops = r.wantStops(name)
		r.want(!stops[0].DryRun, "a real eviction")
		r.accept(stops)
		r.send(ready(name))
		r.resume(2 * s)
	}
}

func TestTheKubeletIsResumedWhenTheDrainEnds(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.command(cause.ManualDrain{})
	r.findServices("web")
	r.pause(0, 20*s)
	r.send(pass.Withdrawn{})
	wantEqual(r, "a resume at once", len(take[pass.ResumeKubelet](r)), 1)
	r.send(pass.KubeletResumed{Failure: problem.Warn(problem.KubeletNotResumed, "no answer", "")})
	r.want(!r.m.Status().Settled, "a command that stays until it has worked")
	next[pass.ResumeKubelet](r)
	r.send(pass.KubeletResumed{})
	r.want(r.m.Status().Settled, "a command that may exit")
}

func TestAKubeletThatCannotBePausedCostsOnlyTheHandover(t *testing.T) {
	r := newRig(t, handingOver(engine.Options{}), app("web"))
	r.shutDown(time.Minute)
	next[pass.PauseKubelet](r) // after 4 s with no word of the Services
	r.send(pass.KubeletPaused{Failure: problem.Warn(problem.HandoverImpossible, "k3s", "")})
	r.wantStops("web")
	r.want(r.told("no handover: k3s"), "a warning")
}

func surging() *model.Pod {
	return with(app("solo"), func(p *model.Pod) { p.Annotations = map[string]string{"bowout.dev/surge": "true"} })
}

func TestASurgeIsAskedForOnceABudgetRefuses(t *testing.T) {
	r := newRig(t, watching(0), surging(), app("db"))
	r.setCondition("A", "True")
	stops := r.wantStops("solo db")
	wantEqual(r, "no surge before a refusal", len(take[pass.Surge](r)), 0)
	for _, c := range []struct {
		surges int
		answer pass.AnswerKind
	}{{1, pass.ServerError}, {1, pass.Accepted}, {0, ""}} {
		r.answer(stops, pass.Answer{Kind: pass.BudgetClosed})
		surges := take[pass.Surge](r)
		wantEqual(r, "a surge until one has worked, and only for the pod that asks", len(surges), c.surges)
		for _, surge := range surges {
			r.send(pass.Surged{Surge: surge, Answer: pass.Answer{Kind: c.answer}})
		}
		r.pass(s)
		stops = take[pass.Stop](r)
	}
}

func TestASurgeThatOutlivesItsDrainLeavesOneCopy(t *testing.T) {
	orphan := func() *rig {
		r := newRig(t, engine.Options{})
		r.arrive(with(surging(), func(p *model.Pod) { p.Surging = true }))
		return r
	}
	r := orphan()
	r.answer(r.wantStops("solo"), pass.Answer{Kind: pass.ServerError})
	r.pass(s)
	r.accept(r.wantStops("solo"))
	wantEqual(r, "the pod evicted, since its replacement is Ready", len(take[pass.Surge](r)), 0)
	r.want(r.m.Status().Settled, "the pod evicted, since its replacement is Ready")

	r = orphan()
	r.answer(r.wantStops("solo"), pass.Answer{Kind: pass.BudgetClosed})
	undo := take[pass.Surge](r)[0]
	r.want(undo.Undo, "the pod given back, since it is not")
	r.want(!r.m.Status().Settled, "the pod given back, since it is not")
	r.send(pass.Surged{Surge: undo, Answer: pass.Answer{Kind: pass.Unreachable}})
	r.pass(s)
	r.wantStops("solo")

	r = newRig(t, engine.Options{}, app("db"))
	r.command(cause.ManualDrain{})
	r.restart(nil)
	r.arrive(with(surging(), func(p *model.Pod) { p.Surging = true }))
	r.wantStops("")
}

func TestMinHoldCountsFromTheServiceProxysStop(t *testing.T) {
	options := inPlace(plan.InPlaceAuto)
	options.Policy.MinHold = 7 * s
	r := newRig(t, options, app("web"), cni(), kubeProxy())
	r.shutDownAmongOthers(2 * time.Minute)
	r.pass(3 * s)
	r.exit(r.wantStops("web"))
	r.takeOver(false)
	r.pass(s)
	r.exitInPlace("proxy")
	r.pass(7*s - ms)
	r.wantInPlace("")
	r.pass(ms)
	r.exitInPlace("wires")
	r.want(r.released(), "a release")
}

func TestAfterABootTheNodeTakesTrafficOnceItsNetworkWorks(t *testing.T) {
	booted := func() *rig {
		r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"), daemon("disks", "/var/lib/kubelet/plugins_registry"),
			with(cni(), func(p *model.Pod) { p.Started = time.Unix(1, 0) }))
		r.shutDownAmongOthers(time.Minute)
		r.send(noWay())
		r.exit(r.wantStops("logs"))
		r.exit(r.wantStops("disks"))
		r.node.BootID = "boot-2"
		r.reboot()
		return r
	}
	out := func(r *rig) bool { return r.node.Marks.Cordoned && r.node.Marks.Excluded && r.node.Marks.Seal == "" }
	disks := with(daemon("disks", "/var/lib/kubelet/plugins_registry"), func(p *model.Pod) { p.UID = "new" })
	restarted := func(r *rig) { r.send(r.changePod("wires", func(p *model.Pod) { p.Started = r.now })) }

	r := booted()
	r.arrive(disks)
	r.want(out(r), "no trust in the last boot's Ready")
	r.wantPhase(pass.PhaseRestoring, "network")
	restarted(r)
	wantEqual(r, "a restore, with no wait for ordinary DaemonSets", r.node.Marks, model.Marks{})

	r = booted()
	restarted(r)
	r.pass(time.Minute - ms)
	r.want(out(r), "a wait for the critical pod that was evicted")
	r.pass(ms)
	r.want(r.inService(), "a restore, and a warning")
	r.want(r.told("not Ready a minute after the boot: DaemonSet default/disks"), "a restore, and a warning")
}

func TestAWorkloadsOwnWishAndTheKnownShapes(t *testing.T) {
	annotated := func(mode string) func(*model.Pod) {
		return func(p *model.Pod) { p.Annotations = map[string]string{"bowout.dev/budgets": mode} }
	}
	rule := plan.Rule{Budgets: model.Ignore, Matches: func(_ string, labels map[string]string) bool { return labels["ruled"] != "" }}
	for name, c := range map[string]struct {
		change func(*model.Pod)
		at     time.Duration
	}{
		"the node's setting": {annotated("sometimes"), 110 * s},
		"ignore":             {annotated("ignore"), 0},
		"always":             {annotated("always"), -1},
		"a rule":             {func(p *model.Pod) { p.Labels = map[string]string{"ruled": "yes"} }, 0},
		"KubeVirt":           {func(p *model.Pod) { p.Labels, p.Grace = map[string]string{"kubevirt.io": "virt-launcher"}, time.Hour }, 90 * s},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{Policy: plan.Policy{Rules: []plan.Rule{rule}}}, with(app("db"), c.change))
			start, deleted := r.shutDown(121*s).Since, time.Duration(-1)
			for !r.released() && deleted < 0 {
				stops := take[pass.Stop](r)
				if len(stops) > 0 && stops[0].Delete {
					deleted = r.now.Sub(start)
				}
				if r.answer(stops, pass.Answer{Kind: pass.Deferred}); len(stops) == 0 {
					r.pass(r.wake.Sub(r.now))
				}
			}
			wantEqual(r, "an override after "+c.at.String(), deleted, c.at)
		})
	}
}

func TestAnIngressControllerOutlivesEvictedWorkloadsAndKubeVIPStays(t *testing.T) {
	named := func(name string, grace time.Duration) *model.Pod {
		return with(daemon(name), func(p *model.Pod) { p.Labels, p.Grace = map[string]string{"app.kubernetes.io/name": name}, grace })
	}
	r := newRig(t, engine.Options{}, app("web"), named("ingress-nginx", time.Minute), named("kube-vip", s))
	r.changeNode(func(n *model.Node) { n.ControlPlane = true })
	r.shutDown(2 * time.Minute)
	r.exit(r.wantStops("web"))
	r.exit(r.wantStops("ingress-nginx"))
	r.want(r.released(), "a release with kube-vip running")

	r = newRig(t, inPlace(plan.InPlaceAlways), app("web"), named("ingress-nginx", time.Minute))
	r.shutDown(2 * time.Minute)
	r.takeOver(true)
	r.exitInPlace("ingress-nginx")
	r.exitInPlace("web")
}
