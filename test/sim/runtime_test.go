package sim

import (
	"context"
	"slices"
	"time"

	"bowout/agent/plan"
	"bowout/internal/pass"
	"bowout/internal/problem"
)

// kubelet is the kubelet's unit, and whether pods can be stopped in place at all.
type kubelet struct {
	hasWay  bool
	stopped bool
	// forAll is the scope of the take-over that stopped it.
	forAll bool
	// pause is nil unless its process is paused.
	pause     *pause
	resumedAt time.Time
}

// local is a pod's stop in place.
type local struct {
	asked, ends     time.Time
	exited, mounted bool
}

func (p *pod) inPlace() bool { return !p.local.asked.IsZero() }

// startKubelet brings back the containers that were stopped in place.
func (w *world) startKubelet() {
	w.kubelet.stopped, w.kubelet.forAll = false, false
	w.resumeKubelet()
	for _, p := range w.pods {
		p.local = local{}
	}
}

type runtimeHost struct{ *process }

// hostCall runs on the host, which is quick and does not need the API server.
func hostCall[T any](ctx context.Context, p *process, key string, serve func(reply func(T))) T {
	return blockingCall(ctx, &p.w.engine, p.name+key, func(reply func(T)) {
		p.w.after(p.w.between(0.005, 0.1), func() {
			if !p.dead {
				serve(reply)
			}
		})
	})
}

func (h runtimeHost) Recall(ctx context.Context) (pass.TakeOverRecalled, bool) {
	k := blockingCall(ctx, &h.w.engine, "recall", func(reply func(kubelet)) { reply(h.w.kubelet) })
	return pass.TakeOverRecalled{All: k.forAll}, k.stopped
}

func (h runtimeHost) TakeOver(ctx context.Context, take pass.TakeOver) pass.TookOver {
	w := h.w
	h.submit("take over check", func() { w.checkTakeOver(take) })
	return hostCall(ctx, h.process, "take over", func(reply func(pass.TookOver)) {
		if !w.kubelet.hasWay {
			reply(pass.TookOver{Failure: problem.Warn(problem.KubeletInactive, "no kubelet", "")})
			return
		}
		w.logf("the kubelet is stopped, for all pods: %t", take.All)
		w.kubelet.stopped, w.kubelet.forAll = true, w.kubelet.forAll || take.All
		var found []*plan.Pod
		for _, p := range w.pods {
			if !p.gone && p.Node == nodeName && !p.Mirror() {
				facts := p.Pod
				facts.Node, facts.GraceEnds, facts.Finished = "", time.Time{}, p.Finished || p.local.exited
				found = append(found, &facts)
			}
		}
		reply(pass.TookOver{Pods: found})
	})
}

func (h runtimeHost) StopInPlace(ctx context.Context, stop pass.StopInPlace) pass.StoppedInPlace {
	w := h.w
	return blockingCall(ctx, &w.engine, h.name+"in place"+stop.UID, func(reply func(pass.StoppedInPlace)) {
		p := w.pod(stop.UID)
		if h.dead {
			return
		}
		if p.gone {
			reply(pass.StoppedInPlace{UID: p.UID, Failure: problem.Warn(problem.ContainersNotFound, "none", "")})
			return
		}
		w.checkStopInPlace(p, stop)
		if !p.inPlace() {
			p.local = local{asked: time.Now(), mounted: p.volume != ""}
		}
		p.local.ends = time.Now().Add(stop.Grace)
		asked := p.local.asked
		w.after(max(0, min(time.Until(asked.Add(p.stopTime)), stop.Grace)), func() {
			if p.local.asked.Equal(asked) {
				w.logf("%s has exited in place", p.Name)
				p.local.exited = true
			}
			reply(pass.StoppedInPlace{UID: p.UID})
		})
	})
}

func (h runtimeHost) Unmount(ctx context.Context, unmount pass.Unmount) pass.Unmounted {
	w := h.w
	return hostCall(ctx, h.process, "unmount"+unmount.UID, func(reply func(pass.Unmounted)) {
		if w.pod(unmount.UID).local.mounted && w.chance(0.2) {
			w.see("volume stays mounted", true)
			reply(pass.Unmounted{UID: unmount.UID, Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
			return
		}
		w.pod(unmount.UID).local.mounted = false
		reply(pass.Unmounted{UID: unmount.UID})
	})
}

func (h runtimeHost) HandBack(ctx context.Context) pass.HandedBack {
	w := h.w
	return hostCall(ctx, h.process, "hand back", func(reply func(pass.HandedBack)) {
		if w.chance(0.2) {
			reply(pass.HandedBack{Failure: problem.Warn(problem.KubeletNotStarted, "no answer", "")})
			return
		}
		w.logf("the kubelet is started")
		w.see("kubelet handed back", w.kubelet.stopped)
		w.startKubelet()
		reply(pass.HandedBack{})
	})
}

// checkTakeOver holds that pods stop in place only as the OS goes down, and as the setting allows.
func (w *world) checkTakeOver(take pass.TakeOver) {
	shutdown, mode := w.host.shutdown, w.options.Policy.InPlace
	switch {
	case shutdown == nil:
		w.fail(3, "the kubelet is stopped on a host that is not going down")
	case shutdown.PowerCut:
	case w.kubelet.stopped && !take.All:
		// It has not started since a power cut was cancelled, so nothing else would signal an evicted pod.
	case mode == plan.InPlaceNever:
		w.fail(3, "the kubelet is stopped although stop-in-place is never")
	case take.All && mode == plan.InPlaceAuto && w.history.healthyAPI && !w.api.onlyNode:
		w.fail(3, "budgets are bypassed although the API server answers")
	}
}

func (w *world) checkStopInPlace(p *pod, stop pass.StopInPlace) {
	w.logf("%s is stopped in place, with %s of grace", p.Name, stop.Grace)
	w.see("network stopped in place", !w.kubelet.forAll && p.tier == plan.Network)
	w.see("stopped in place with no API server", w.api.down)
	now, shutdown := time.Now(), w.onlyShutdown()
	// With no CNI on the host network left, a mesh's installer passes for one.
	hasCNI := slices.ContainsFunc(w.pods, func(other *pod) bool { return other.tier == plan.Network && !other.gone })
	network := p.tier == plan.Network || slices.Contains(p.HostPaths, "/opt/cni/bin") && !hasCNI
	switch {
	case !w.kubelet.stopped:
		w.fail(2, "%s is stopped under a kubelet that would restart it", p.Name)
	case p.Node != nodeName || p.Exempt():
		w.fail(4, "%s must never be touched", p.Name)
	case stop.Grace > max(p.Grace, time.Second):
		w.fail(2, "%s has %s of grace and is given %s", p.Name, p.Grace, stop.Grace)
	case !w.kubelet.forAll && !network && !p.Terminating() && w.history.healthyAPI && !p.dryRun:
		w.fail(3, "%s is stopped in place instead of being evicted", p.Name)
	}
	if shutdown == nil || p.Terminating() || p.inPlace() || p.exempt || !now.Before(shutdown.lastThird()) {
		return
	}
	for _, other := range w.pods {
		workload := other.tier == plan.Apps && !other.gone && !other.exempt && !other.late
		if workload && p.tier > plan.Apps && !other.local.exited && !other.Terminating() && w.kubelet.forAll {
			w.fail(2, "%s is stopped in place while %s runs", p.Name, other.Name)
		}
		if workload && other.local.mounted && (p.csi || p.tier == plan.Network) && w.history.crashedAt.IsZero() {
			w.fail(2, "%s is stopped while the volume of %s is mounted", p.Name, other.Name)
		}
	}
}

// checkInPlaceAtRelease holds that promise 2 takes no API server.
func (w *world) checkInPlaceAtRelease() {
	shutdown := w.onlyShutdown()
	if shutdown == nil || !w.kubelet.hasWay || w.options.Policy.InPlace == plan.InPlaceNever || w.history.crashedAt.After(shutdown.from) {
		return
	}
	lostThroughout := w.api.down && w.api.downSince.Before(shutdown.from) && w.options.Window > 5*time.Second
	early := time.Until(shutdown.to) > time.Second
	stuck := slices.ContainsFunc(w.pods, func(p *pod) bool { return p.local.mounted })
	for _, p := range w.pods {
		switch {
		case p.inPlace() && !p.local.exited && early:
			w.fail(6, "the host is let go early while %s, stopped in place, still runs", p.Name)
		case lostThroughout && !stuck && !p.gone && !p.exempt && !p.inPlace() && !p.Terminating():
			w.fail(2, "with no API server, %s was never asked to stop", p.Name)
		}
	}
}
