package sim

import (
	"context"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// pause is a SIGSTOP of the kubelet.
type pause struct {
	since time.Time
	by    *process
	// unheard are the pods that began to terminate meanwhile.
	unheard []*pod
}

type pauser struct{ *process }

func (k pauser) Pause(ctx context.Context, e pass.PauseKubelet) pass.KubeletPaused {
	w := k.w
	return hostCall(ctx, k.process, "pause", func(reply func(pass.KubeletPaused)) {
		if !w.kubelet.hasWay {
			reply(pass.KubeletPaused{Failure: problem.Warn(problem.HandoverImpossible, "no process of its own", "")})
			return
		}
		if time.Until(e.Until) > w.options.Policy.Handover {
			w.breakRule("the rule that a pause ends", "a pause of %s is asked for", time.Until(e.Until))
		}
		w.resumeKubelet()
		w.logf("the kubelet is paused")
		w.see("second pause", !w.kubelet.resumedAt.IsZero())
		paused := &pause{since: time.Now(), by: k.process}
		w.kubelet.pause, w.kubelet.pausedAt = paused, paused.since
		if w.chance(0.05) {
			w.after(100*time.Millisecond, w.crash)
		}
		// systemd's guard is for an agent that has died.
		w.after(time.Until(e.Until)+time.Second, func() {
			if w.kubelet.pause != paused {
				return
			}
			if !k.dead {
				w.breakRule("the rule that a pause ends", "the agent leaves the kubelet paused")
			}
			w.resumeKubelet()
		})
		reply(pass.KubeletPaused{})
	})
}

func (k pauser) Resume(ctx context.Context) pass.KubeletResumed {
	return hostCall(ctx, k.process, "pause", func(reply func(pass.KubeletResumed)) {
		k.w.resumeKubelet()
		reply(pass.KubeletResumed{})
	})
}

// resumeKubelet starts the graces that the pause has put off.
func (w *world) resumeKubelet() {
	paused := w.kubelet.pause
	if paused == nil {
		return
	}
	w.logf("the kubelet is resumed")
	w.see("crash in a pause", paused.by.dead)
	w.kubelet.pause, w.kubelet.resumedAt = nil, time.Now()
	for _, p := range paused.unheard {
		shutdown := w.onlyShutdown()
		ours := p.stoppedBy == paused.by && shutdown != nil && paused.since.After(shutdown.from)
		if ours && w.history.healthyAPI && !paused.by.dead && time.Now().Add(p.Granted).After(shutdown.to) {
			w.fail(2, "the pause costs %s some of its grace", p.Name)
		}
		p.GraceEnds = time.Now().Add(p.Granted)
	}
	w.syncPods()
}

// signal lets the kubelet act on a pod's deletion timestamp.
func (w *world) signal(p *pod) {
	if paused := w.kubelet.pause; paused != nil {
		paused.unheard = append(paused.unheard, p)
	}
	w.syncPod(p)
	w.expectTakeOver(p)
}

func (p *process) FindServices(ctx context.Context, find pass.FindServices) pass.ServicesFound {
	answer := func(failure problem.Problem) pass.ServicesFound {
		found := pass.ServicesFound{Failure: failure}
		for _, pod := range find.Pods {
			backend := pass.Backend{UID: pod.UID}
			if failure.Code == "" && p.w.pod(pod.UID).serves {
				backend.Services = []string{pod.Owner.Name}
			}
			found.Pods = append(found.Pods, backend)
		}
		return found
	}
	return request(ctx, p, "services"+find.Namespace+find.Pods[0].UID, nil, func() pass.ServicesFound { return answer(problem.Problem{}) },
		func(pass.AnswerKind) pass.ServicesFound {
			return answer(problem.Warn(problem.ServicesUnknown, "no answer", ""))
		})
}

func (p *process) AwaitEndpoint(ctx context.Context, await pass.AwaitEndpoint) {
	blockingCall(ctx, &p.w.scheduler, "endpoint"+await.Service, func(reply func(bool)) {
		p.w.after(oneOf(&p.w.scheduler, 0, time.Second, 4*time.Second, time.Minute), func() { reply(true) })
	})
}

// Surge completes agent.Cluster. No pod of the model asks for one.
func (p *process) Surge(context.Context, pass.Surge) pass.Answer {
	return pass.Answer{Kind: pass.Forbidden}
}
