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
	r.want(len(takes) == 1 && takes[0].All == all, "one take-over, of the right scope")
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
	r.want(strings.Join(got, " ") == uids, "stops in place for "+uids+", not "+strings.Join(got, " "))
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
	r.want(len(take[pass.TakeOver](r)) == 0, "patience for 10 s")
	r.pass(ms)
	r.takeOver(true, static("etcd"), static("kube-apiserver"), app("unseen"))
	stops := r.wantInPlace("web job unseen")
	r.want(stops[0].Grace == 10*s && stops[0].Sidecars[0] == "proxy", "the pod's grace and sidecars")
	r.send(pass.StoppedInPlace{UID: "web", Hook: pass.HookTimedOut, Killed: true, ExitCode: 137, HasExitCode: true},
		pass.StoppedInPlace{UID: "job"}, pass.StoppedInPlace{UID: "unseen"})
	for _, next := range []string{"logs", "kept", "wires", "kube-apiserver", "etcd"} {
		r.exitInPlace(next)
	}
	r.pass(s)
	status := r.pod("web")
	r.want(r.released() && r.drain().Outcome == pass.OutcomeDrained && r.drain().InPlace != "" && len(r.drain().Pods) == 9, "a drained node, with no mirror listed")
	r.want(status.Method == model.InPlace && status.Killed && status.Hook == pass.HookTimedOut && r.told("preStop"), "the story of web")
	r.want(r.pod("pending").Verdict == model.Leave, "no wait for a pod that never started")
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
			r.want(after == c.want, "a take-over after "+c.want.String()+", not "+after.String())
		})
	}
}

func TestTheNetworkTierStopsInPlaceAndKeepsItsObject(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"), cni(), with(app("kept"), func(p *model.Pod) { tier("skip")(p); p.HostNetwork = true }))
	shutdown := r.shutDownAmongOthers(time.Minute)
	r.exit(r.wantStops("web"))
	asked := r.takeOver(false)
	r.want(slices.Equal(asked.Need, []string{"wires"}) && asked.Deadline.Equal(shutdown.Deadline), "a take-over for the network pod")
	r.exitInPlace("wires")
	r.wantStops("")
	r.want(r.released() && r.node.Marks.Seal == "" && r.drain().InPlace == "", "a release with no seal")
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
	r.want(r.released() && r.said("in place: no kubelet") == 2 && len(take[pass.HandBack](r)) == 0, "two warnings, and nothing to hand back")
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
	r.want(r.released() && len(take[pass.TakeOver](r)) == 0, "no take-over")
}

func TestTheOnlyNodeWaitsForNoBudget(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("db"))
	r.shutDown(time.Minute)
	r.send(pass.NodesCounted{Only: true})
	r.takeOver(true)
	r.exitInPlace("db")
	r.wantStops("")
	r.want(r.released() && r.node.Marks.Cordoned, "a release, with no eviction")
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
			r.want(take[pass.Unmount](r)[0] == pass.Unmount{UID: "db", Until: r.now.Add(10 * s)}, "an unmount")
			if stuck {
				r.send(pass.Unmounted{UID: "db", Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
				r.want(r.pod("disks").Remains && r.pod("wires").Remains && r.warned(pass.NoteFinished) == 1, "both left running, with a warning")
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
	r.want(r.wantInPlace("kept")[0].Grace == 40*s, "all the time that the others do not need")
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
	r.want(stops[0].Grace == 20*s && stops[1].Grace == 30*s, "what is left of one grace, and all of the other")
	r.connect()
	move := r.wantStops("db")
	r.send(r.removePod("web"))
	r.want(r.pod("web").Exited.IsZero(), "no word of an exit that the host has not seen")
	r.send(pass.StoppedInPlace{UID: "web"}, pass.StoppedInPlace{UID: "db"}, pass.StoppedInPlace{UID: "bare"})
	r.want(!r.released(), "a wait for the eviction's answer")
	r.answer(move, accepted())
	r.want(r.released() && r.told("starts elsewhere"), "a release")
}

func TestAPodWhoseContainersAreNotFoundIsUnconfirmed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"), daemon("logs"))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")
	r.send(pass.StoppedInPlace{UID: "web", Failure: problem.Warn(problem.ContainersNotFound, "none found", "")})
	r.exitInPlace("logs")
	r.want(r.pod("web").Unconfirmed && r.pod("web").Exited.IsZero() && r.warned(pass.NoteFinished) == 1, "doubt, and a warning")
	r.want(r.released() && r.drain().Outcome == pass.OutcomeUnconfirmed && !r.told("drained in"), "a release, and no claim that the node is drained")
}

func TestTheKubeletComesBackAfterACancellationOrACrash(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"))
	r.shutDown(time.Minute)
	r.takeOver(true, app("unseen"))
	r.exitInPlace("web unseen")
	r.want(len(take[pass.HandBack](r)) == 0, "the kubelet kept stopped after the release")
	r.send(host(nil))
	r.want(len(take[pass.HandBack](r)) == 1, "a hand-back")
	r.send(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "no answer", "")})
	next[pass.HandBack](r)
	r.shutDown(time.Minute)
	r.send(pass.HandedBack{})
	r.takeOver(true)
	r.wantInPlace("web")

	r.start()
	r.send(pass.TakeOverRecalled{All: true})
	r.want(len(take[pass.HandBack](r)) == 0, "no hand-back before the host has spoken")
	r.send(host(nil))
	r.want(len(take[pass.HandBack](r)) == 1, "a hand-back by the next process")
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
	r.want(r.wantInPlace("web")[0].Grace == 6*s, "the rest of the grace")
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
	r.want(r.wantInPlace("web")[0].Grace == 10*s, "the whole grace")
}
