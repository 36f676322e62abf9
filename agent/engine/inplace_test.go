package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func inPlace(mode plan.InPlaceMode) engine.Options {
	return engine.Options{Policy: plan.Policy{InPlace: mode}}
}

func cni() *model.Pod {
	return with(daemon("wires", "/etc/cni/net.d"), func(p *model.Pod) { p.HostNetwork = true })
}

func noWay() pass.TookOver {
	return pass.TookOver{Failure: problem.Warn(problem.KubeletInactive, "no kubelet", "")}
}

// takeOver grants the one request to stop the kubelet. The runtime has the rig's pods, and more.
func (r *rig) takeOver(all bool, more ...*model.Pod) pass.TakeOver {
	r.Helper()
	takes := take[pass.TakeOver](r)
	wantEqual(r, "one take-over, of the right scope", len(takes), 1)
	wantEqual(r, "one take-over, of the right scope", takes[0].All, all)
	r.send(pass.TookOver{Pods: slices.Concat(r.pods, more)})
	return takes[0]
}

func (r *rig) wantInPlace(uids string) []pass.StopInPlace {
	r.Helper()
	stops := take[pass.StopInPlace](r)
	var got []string
	for _, stop := range stops {
		got = append(got, stop.UID)
	}
	wantEqual(r, "stops in place for "+uids, strings.Join(got, " "), uids)
	return stops
}

func (r *rig) exitInPlace(uids string) {
	r.Helper()
	for _, stop := range r.wantInPlace(uids) {
		r.send(pass.StoppedInPlace{UID: stop.UID, HasExitCode: true})
	}
}

// cutOff makes the API server vanish without a word.
func (r *rig) cutOff() { r.holdWrites, r.holdLists = true, true }

func (r *rig) shutDownAmongOthers(window time.Duration) *pass.Shutdown {
	shutdown := r.shutDown(window)
	r.wantStops("")
	r.send(pass.NodesCounted{})
	return shutdown
}

func TestWithNoAPIServerEveryPodIsStoppedInPlaceInOrder(t *testing.T) {
	static := func(name string) *model.Pod {
		return &model.Pod{UID: name, Name: name, Static: true, Grace: 10 * s, Labels: map[string]string{"component": name}}
	}
	mirror := with(app("etcd-mirror"), func(p *model.Pod) { p.Annotations = map[string]string{"kubernetes.io/config.mirror": "etcd"} })
	web := with(app("web"), func(p *model.Pod) { p.Sidecars = []string{"proxy"} })
	pending := with(app("pending"), func(p *model.Pod) { p.Pending = true })
	r := newRig(t, inPlace(plan.InPlaceAuto), cni(), daemon("logs"), web, with(app("kept"), tier("skip")), with(app("job"), tier("wait")), mirror, pending)
	r.pods = r.pods[:5]
	r.cutOff()
	r.shutDown(2 * time.Minute)
	r.pass(10*s - ms)
	wantEqual(r, "patience for 10 s", len(take[pass.TakeOver](r)), 0)
	r.pass(ms)
	r.takeOver(true, static("etcd"), static("kube-apiserver"), app("unseen"))
	stops := r.wantInPlace("web job unseen")
	wantEqual(r, "the pod's grace and sidecars", stops[0].Grace, 10*s)
	wantEqual(r, "the pod's grace and sidecars", stops[0].Sidecars[0], "proxy")
	r.send(pass.StoppedInPlace{UID: "web", Hook: pass.HookTimedOut, Killed: true, ExitCode: 137, HasExitCode: true},
		pass.StoppedInPlace{UID: "job"}, pass.StoppedInPlace{UID: "unseen"})
	for _, next := range []string{"logs", "kept", "wires", "kube-apiserver", "etcd"} {
		r.exitInPlace(next)
	}
	r.pass(s)
	status := r.pod("web")
	r.want(r.released(), "a drained node, with no mirror listed")
	wantEqual(r, "a drained node, with no mirror listed", r.drain().Outcome, pass.OutcomeDrained)
	r.want(r.drain().InPlace != "", "a drained node, with no mirror listed")
	wantEqual(r, "a drained node, with no mirror listed", len(r.drain().Pods), 9)
	wantEqual(r, "the story of web", status.Method, model.InPlace)
	r.want(status.Killed, "the story of web")
	wantEqual(r, "the story of web", status.Hook, pass.HookTimedOut)
	r.want(r.told("preStop"), "the story of web")
	wantEqual(r, "no wait for a pod that never started", r.pod("pending").Verdict, model.Leave)
}

func TestWhenTheAPIServerCountsAsLost(t *testing.T) {
	for name, c := range map[string]struct{ before, window, want time.Duration }{
		"silent from the signal":   {0, 2 * time.Minute, 10 * s},
		"silent for a while":       {6 * s, 2 * time.Minute, 10 * s},
		"silent for long":          {time.Hour, 2 * time.Minute, 10 * s},
		"the last safe moment":     {0, 16 * s, 5 * s},
		"but not after one lapse ": {0, 4 * s, 2 * s},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
			r.cutOff()
			r.send(clusterLost("refused"))
			r.pass(c.before)
			r.shutDown(c.window)
			_, after := next[pass.TakeOver](r)
			wantEqual(r, "a take-over after "+c.want.String(), after, c.want)
		})
	}
}

func TestTheNetworkTierStopsInPlaceAndKeepsItsObject(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), cni(), with(app("kept"), func(p *model.Pod) { tier("skip")(p); p.HostNetwork = true }))
	shutdown := r.shutDownAmongOthers(time.Minute)
	r.exit(r.wantStops("web"))
	asked := r.takeOver(false)
	wantList(r, "a take-over for the network pod", asked.Need, []string{"wires"})
	r.wantTime("a take-over for the network pod", asked.Deadline, shutdown.Deadline)
	r.exitInPlace("wires")
	r.wantStops("")
	r.want(r.released(), "a release with no seal")
	wantEqual(r, "a release with no seal", r.node.Marks.Seal, "")
	wantEqual(r, "a release with no seal", r.drain().InPlace, "")
}

func TestWithNoWayPodsAreEvictedAsEver(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"), cni())
	r.shutDown(time.Minute)
	r.wantStops("")
	r.send(noWay())
	r.exit(r.wantStops("web"))
	r.send(noWay())
	r.exit(r.wantStops("wires"))
	r.send(host(nil))
	r.want(r.released(), "two warnings, and nothing to hand back")
	wantEqual(r, "two warnings, and nothing to hand back", r.said("in place: no kubelet"), 2)
	wantEqual(r, "two warnings, and nothing to hand back", len(take[pass.HandBack](r)), 0)
}

func TestOnlyAShutdownStopsPodsInPlaceAndOnlyIfAllowed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), cni())
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(time.Minute), Acknowledgeable: true})
	r.wantStops("wires")

	r = newRig(t, inPlace(plan.InPlaceNever), cni())
	r.shutDown(time.Minute)
	r.wantStops("wires")
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.want(r.released(), "no take-over")
	wantEqual(r, "no take-over", len(take[pass.TakeOver](r)), 0)
}

func TestTheOnlyNodeWaitsForNoBudget(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("db"))
	r.shutDown(time.Minute)
	r.send(pass.NodesCounted{Only: true})
	r.takeOver(true)
	r.exitInPlace("db")
	r.wantStops("")
	r.want(r.released(), "a release, with no eviction")
	r.want(r.node.Marks.Cordoned, "a release, with no eviction")
}

func TestAPowerCutCordonsAndWaitsForNothing(t *testing.T) {
	options := engine.Options{Policy: plan.Policy{InPlace: plan.InPlaceNever, Settle: 20 * s, MinHold: 20 * s}}
	powerCut := func(answered bool) *rig {
		r := newRig(t, options, app("db"))
		r.holdWrites = !answered
		r.send(host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), PowerCut: true}))
		return r
	}
	r := powerCut(false)
	r.takeOver(true)
	r.exitInPlace("db")
	r.want(take[pass.Mark](r)[0].To.Cordoned, "a cordon under way")
	r.want(r.released(), "a release")

	r = powerCut(true)
	r.send(noWay())
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed})
	r.wantStops("delete:db")
}

func TestWhatServesAVolumeWaitsForItsUnmountOrStays(t *testing.T) {
	for name, stuck := range map[string]bool{"unmounted": false, "stuck": true} {
		t.Run(name, func(t *testing.T) {
			db := with(app("db"), func(p *model.Pod) { p.Claims = []string{"data"} })
			r := newRig(t, inPlace(plan.InPlaceAlways), db, daemon("disks", "/var/lib/kubelet/plugins_registry"), cni())
			r.shutDown(time.Minute)
			r.takeOver(true)
			r.exitInPlace("db")
			r.wantInPlace("")
			wantEqual(r, "an unmount", take[pass.Unmount](r)[0], pass.Unmount{UID: "db", Until: r.now.Add(10 * s)})
			if stuck {
				r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
				r.want(r.pod("disks").Remains, "both left running, with a warning")
				r.want(r.pod("wires").Remains, "both left running, with a warning")
				wantEqual(r, "both left running, with a warning", r.warned(pass.NoteFinished), 1)
			} else {
				r.send(pass.Unmounted{UID: "db"})
				r.exitInPlace("disks")
				r.exitInPlace("wires")
			}
			r.want(r.released(), "a release")
		})
	}
}

func TestASparedPodOutlivesOthersButNotItsVolumesPlugin(t *testing.T) {
	kept := with(app("kept"), func(p *model.Pod) { tier("skip")(p); p.Claims, p.Grace = []string{"data"}, time.Hour })
	r := newRig(t, inPlace(plan.InPlaceAlways), daemon("disks", "/var/lib/kubelet/plugins_registry"), cni(), kept)
	r.shutDown(61 * s)
	r.takeOver(true)
	wantEqual(r, "all the time that the others do not need", r.wantInPlace("kept")[0].Grace, 40*s)
	r.send(pass.StoppedInPlace{UID: "kept"})
	r.wantInPlace("")
	r.send(pass.Unmounted{UID: "kept"})
	r.exitInPlace("disks")
	r.exitInPlace("wires")
}

func TestAnEvictedPodKeepsItsGraceAndAStoppedOneMovesOnceItCan(t *testing.T) {
	long := func(p *model.Pod) { p.Grace = 30 * s }
	bare := with(app("bare"), func(p *model.Pod) { p.Owner = model.Owner{} })
	r := newRig(t, inPlace(plan.InPlaceAuto), with(app("web"), long), with(app("db"), long), bare)
	r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web db")[:1])
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true)
	stops := r.wantInPlace("web db bare")
	wantEqual(r, "what is left of one grace, and all of the other", stops[0].Grace, 20*s)
	wantEqual(r, "what is left of one grace, and all of the other", stops[1].Grace, 30*s)
	r.connect()
	move := r.wantStops("db")
	r.send(r.removePod("web"))
	r.want(r.pod("web").Exited.IsZero(), "no word of an exit that the host has not seen")
	r.send(pass.StoppedInPlace{UID: "web"}, pass.StoppedInPlace{UID: "db"}, pass.StoppedInPlace{UID: "bare"})
	r.want(!r.released(), "a wait for the eviction's answer")
	r.answer(move, accepted())
	r.want(r.released(), "a release")
	r.want(r.told("starts elsewhere"), "a release")
}

func TestAPodWhoseContainersAreNotFoundIsUnconfirmed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"), daemon("logs"))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")
	r.send(pass.StoppedInPlace{UID: "web", Failure: problem.Warn(problem.ContainersNotFound, "none found", "")})
	r.exitInPlace("logs")
	r.want(r.pod("web").Unconfirmed, "doubt, and a warning")
	r.want(r.pod("web").Exited.IsZero(), "doubt, and a warning")
	wantEqual(r, "doubt, and a warning", r.warned(pass.NoteFinished), 1)
	r.want(r.released(), "a release, and no claim that the node is drained")
	wantEqual(r, "a release, and no claim that the node is drained", r.drain().Outcome, pass.OutcomeUnconfirmed)
	r.want(!r.told("drained in"), "a release, and no claim that the node is drained")
}

func TestTheKubeletComesBackAfterACancellationOrACrash(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	r.takeOver(true, app("unseen"))
	r.exitInPlace("web unseen")
	wantEqual(r, "the kubelet kept stopped after the release", len(take[pass.HandBack](r)), 0)
	r.send(host(nil))
	wantEqual(r, "a hand-back", len(take[pass.HandBack](r)), 1)
	r.send(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "no answer", "")})
	next[pass.HandBack](r)
	r.shutDown(time.Minute)
	r.send(pass.HandedBack{})
	r.takeOver(true)
	r.wantInPlace("web")

	r.start()
	r.send(pass.TakeOverRecalled{All: true})
	wantEqual(r, "no hand-back before the host has spoken", len(take[pass.HandBack](r)), 0)
	r.send(host(nil))
	wantEqual(r, "a hand-back by the next process", len(take[pass.HandBack](r)), 1)
}

func TestAnAgentThatRestartsWithNoAPIServerGoesByWhatItHadKept(t *testing.T) {
	dns := with(app("dns"), func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" })
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.arrive(dns)
	kept := take[pass.RememberPods](r)
	shutdown := r.shutDownAmongOthers(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.pass(4 * s)
	r.start()
	r.cutOff()
	r.send(r.recalled(), pass.PodsRecalled(kept[len(kept)-1]), pass.TakeOverRecalled{All: true}, host(shutdown))
	r.pods = []*model.Pod{app("dns"), app("web")} // the runtime knows no priority
	r.takeOver(true)
	wantEqual(r, "the rest of the grace", r.wantInPlace("web")[0].Grace, 6*s)
	r.send(pass.StoppedInPlace{UID: "web"})
	r.wantInPlace("dns")
}

func TestBesideTheKubeletsOwnShutdownTheNetworkIsEvicted(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), cni())
	seen := host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)})
	seen.Host.KubeletShutdown = true
	r.send(seen)
	r.send(pass.NodesCounted{})
	r.wantStops("wires")
}

func TestAnEvictionThatTheKubeletMayNotHaveHeardOfCostsNoGrace(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.answer(r.wantStops("web"), accepted())
	r.send(clusterLost("refused"))
	r.pass(10 * s)
	r.takeOver(true)
	wantEqual(r, "the whole grace", r.wantInPlace("web")[0].Grace, 10*s)
}
