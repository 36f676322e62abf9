package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

type runtimeHost struct{ *process }

// hostCall runs on the host, which is quick and does not need the API server.
func hostCall[T any](ctx context.Context, p *process, key string, serve func(reply func(T))) T {
	return blockingCall(ctx, &p.w.scheduler, p.name+key, func(reply func(T)) {
		p.w.after(p.w.between(0.005, 0.1), func() {
			if !p.dead {
				serve(reply)
			}
		})
	})
}

func (h runtimeHost) Recall(ctx context.Context) (pass.TakeOverRecalled, bool) {
	k := blockingCall(ctx, &h.w.scheduler, "recall", func(reply func(kubelet)) { reply(h.w.kubelet) })
	return pass.TakeOverRecalled{All: k.forAll}, k.stopped
}

func (h runtimeHost) TakeOver(ctx context.Context, take pass.TakeOver) pass.TookOver {
	w := h.w
	h.submit("take over check", func() {
		if !w.kubelet.stopped {
			w.kubelet.askedAt = time.Now()
		}
		w.checkTakeOver(h.process, take)
	})
	return hostCall(ctx, h.process, "take over", func(reply func(pass.TookOver)) {
		if !w.kubelet.hasWay {
			reply(pass.TookOver{Failure: problem.Warn(problem.KubeletInactive, "no kubelet", "")})
			return
		}
		k := &w.kubelet
		if !k.stopped && k.costs.Exceed(take.Accepts) {
			w.logf("the take-over is declined: %+v", k.costs)
			reply(pass.TookOver{Declined: true, Costs: k.costs})
			return
		}
		w.logf("the kubelet is stopped, for all pods: %t", take.All)
		if !k.stopped {
			w.checkHooksSurvive(h.process)
		}
		k.stopped, k.forAll = true, k.forAll || take.All
		if k.costs.API {
			h.relist()
		}
		var found []*model.Pod
		for _, p := range w.pods {
			if !p.gone && !p.Pending && !p.run.removed && p.Node == nodeName && !p.Mirror() {
				facts := p.Pod
				facts.Node, facts.GraceEnds, facts.Finished = "", time.Time{}, !p.runs()
				// The runtime knows none of these.
				facts.EmptyDirs, facts.MemoryDirs, facts.RestartPolicy, facts.Ready, facts.ObservedGeneration = nil, nil, "", false, 0
				found = append(found, &facts)
			}
		}
		reply(pass.TookOver{Pods: found, Costs: k.costs})
	})
}

func (h runtimeHost) AwaitStopped(ctx context.Context, await pass.AwaitStopped) pass.PodsStopped {
	w := h.w
	return hostCall(ctx, h.process, "stopped", func(reply func(pass.PodsStopped)) {
		var poll func()
		poll = func() {
			switch {
			case h.dead || ctx.Err() != nil:
			case !w.kubelet.hasWay || time.Now().After(await.Until):
				reply(pass.PodsStopped{})
			case slices.ContainsFunc(await.UIDs, func(uid string) bool { return w.pod(uid).runs() }):
				w.after(250*time.Millisecond, poll)
			default:
				w.see("exit seen before the kubelet reports it", slices.ContainsFunc(await.UIDs, func(uid string) bool { return !w.pod(uid).gone }))
				reply(pass.PodsStopped{UIDs: await.UIDs})
			}
		}
		poll()
	})
}

func (h runtimeHost) StopInPlace(ctx context.Context, stop pass.StopInPlace) pass.StoppedInPlace {
	w := h.w
	return blockingCall(ctx, &w.scheduler, h.name+"in place"+stop.UID, func(reply func(pass.StoppedInPlace)) {
		p := w.pod(stop.UID)
		if h.dead {
			return
		}
		if p.gone || p.Pending || p.run.removed {
			reply(pass.StoppedInPlace{UID: p.UID, Failure: problem.Warn(problem.ContainersNotFound, "none", "")})
			return
		}
		w.checkStopInPlace(h.process, p, stop)
		run := p.run
		run.inPlaceAt, run.inPlaceBy = cmp.Or(run.inPlaceAt, time.Now()), h.process
		if !p.runs() {
			run.removed = stop.Rerun && !run.killed
			reply(pass.StoppedInPlace{UID: p.UID})
			return
		}
		run.rerun, p.everStopped = stop.Rerun, true
		run.answer = func() {
			w.see("Job's container removed", p.OfJob() && run.removed)
			reply(pass.StoppedInPlace{UID: p.UID, Killed: run.killed})
		}
		if run.began.IsZero() {
			w.beginStop(p)
		}
		w.killAfter(p, stop.Grace, func() bool { return run.answer != nil && !h.dead })
	})
}

func (h runtimeHost) Unmount(ctx context.Context, unmount pass.Unmount) pass.Unmounted {
	w := h.w
	return hostCall(ctx, h.process, "unmount"+unmount.UID, func(reply func(pass.Unmounted)) {
		p := w.pod(unmount.UID)
		switch {
		case !w.kubelet.stopped:
		case p.mounted && (p.neverUnmounts || w.chance(0.1)):
			w.see("volume stays mounted", true)
			p.unmountFailed = true
			reply(pass.Unmounted{UID: unmount.UID, Failure: problem.Warn(problem.VolumeMounted, "busy", "")})
			return
		default:
			w.logf("the agent unmounts the volume of %s", p.Name)
			p.mounted = false
		}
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
