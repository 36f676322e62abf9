package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	harmless = "the rule that a handover costs nothing"
	// readyTime is the pause after which a kubelet reports its runtime down, less the 5 s between its checks.
	readyTime = 25 * time.Second
)

// pause is a SIGSTOP of the kubelet.
type pause struct {
	since time.Time
	by    *process
	// unheard are the pods that began to terminate meanwhile.
	unheard []*pod
	// atResume is what the kubelet would have done meanwhile.
	atResume []func()
	// crashed is true once a container has, and onCrash tells the agent.
	crashed bool
	onCrash func()
}

// traffic is what a pod serves, and what becomes of its Service.
type traffic struct {
	serves bool
	// alone has no replica on another node, and sole none at all.
	alone, sole bool
	strategy    model.Strategy
	// replacedIn is how long its replacement takes to be ready. One that flaps is then unready for a while.
	replacedIn time.Duration
	flaps      bool
}

func (w *world) drawTraffic() traffic {
	t := traffic{serves: w.chance(0.5), alone: w.chance(0.4), replacedIn: oneOf(&w.scheduler, time.Second, 4*time.Second, 12*time.Second, time.Minute), flaps: w.chance(0.1)}
	t.sole, t.strategy = t.alone && w.chance(0.7), oneOf(&w.scheduler, "", model.Rolling, model.Rolling, model.Rolling, model.Recreate)
	return t
}

// runsOnce reports whether the pod must not be left running beside its replacement.
func (w *world) runsOnce(p *pod) bool {
	declared := p.strategy == model.Recreate || p.strategy == "" && w.options.Policy.AutoHandover
	return p.serves && p.sole && (p.OfJob() || declared && p.WhyNoReplacement() == "" && len(p.Claims) == 0)
}

// servedElsewhere is the state of a Service, at a time.
func (w *world) servedElsewhere(service string, at time.Time) bool {
	return slices.ContainsFunc(w.pods, func(p *pod) bool {
		since := at.Sub(p.asked) - p.replacedIn
		replaced := !p.asked.IsZero() && since >= 0 && (!p.flaps || since < time.Second || since > 6*time.Second)
		return p.Owner.Name == service && (!p.alone || replaced)
	})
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
		if w.chance(0.15) {
			w.after(w.between(0, 5), func() { w.crashContainer(paused) })
		}
		w.after(3*time.Second, func() {
			if w.kubelet.pause == paused && !k.dead && len(paused.unheard) == 0 && w.history.healthyAPI && !w.anyDryRun() {
				w.breakRule(harmless, "a pause goes on although no eviction is accepted")
			}
		})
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
		reply(pass.KubeletPaused{Supervised: w.kubelet.costs.API})
	})
}

// anyDryRun reports whether a webhook may have made the agent take an eviction for accepted.
func (w *world) anyDryRun() bool {
	return slices.ContainsFunc(w.pods, func(p *pod) bool { return p.dryRun })
}

func (w *world) crashContainer(paused *pause) {
	if w.kubelet.pause != paused {
		return
	}
	w.logf("a container crashes")
	w.see("container crashes in a pause", true)
	if paused.crashed = true; paused.onCrash != nil {
		paused.onCrash()
	}
	w.after(time.Second/2, func() {
		if w.kubelet.pause == paused && !paused.by.dead {
			w.breakRule(harmless, "a container that has crashed is not restarted")
		}
	})
}

func (k pauser) AwaitExit(ctx context.Context, _ pass.AwaitExit) pass.ContainerExited {
	return hostCall(ctx, k.process, "exit", func(reply func(pass.ContainerExited)) {
		if paused := k.w.kubelet.pause; paused != nil {
			if paused.onCrash = func() { reply(pass.ContainerExited{}) }; paused.crashed {
				paused.onCrash()
			}
		}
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
	// With no time to run in between, two pauses are one to the kubelet.
	if paused.since.Sub(w.kubelet.resumedAt) > time.Second || paused.by != w.kubelet.pausedBy {
		w.kubelet.silentSince = paused.since
	}
	w.history.notReady = w.history.notReady || time.Since(w.kubelet.silentSince) > readyTime && w.host.up
	w.kubelet.pause, w.kubelet.pausedBy, w.kubelet.resumedAt = nil, paused.by, time.Now()
	for _, p := range paused.unheard {
		shutdown := w.onlyShutdown()
		ours := p.stoppedBy == paused.by && shutdown != nil && paused.since.After(shutdown.from)
		if ours && w.history.healthyAPI && !paused.by.dead && time.Now().Add(p.Granted).After(shutdown.to) {
			w.fail(2, "the pause costs %s some of its grace", p.Name)
		}
		if p.stoppedBy == paused.by && w.history.healthyAPI && w.runsOnce(p) {
			w.breakRule(harmless, "%s has run beside its replacement", p.Name)
		}
		p.GraceEnds = time.Now().Add(p.Granted)
	}
	for _, do := range paused.atResume {
		do()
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

// checkHandedOver holds that a replacement which is reported is there. The agent's last look may be a moment old.
func (w *world) checkHandedOver(status pass.PodStatus) {
	p, now := w.pod(status.UID), time.Now()
	w.see("handover to a replacement", status.HandoverEnd == pass.HandoverReplaced && p.alone)
	w.see("handover cut short", status.HandoverEnd == pass.HandoverCut)
	served := w.servedElsewhere(p.Owner.Name, now) || w.servedElsewhere(p.Owner.Name, now.Add(-time.Second))
	if status.HandoverEnd == pass.HandoverReplaced && p.serves && !served && w.history.healthyAPI {
		w.fail(6, "%s is reported as handed over, and nothing serves its Service", p.Name)
	}
}

func (p *process) FindServices(ctx context.Context, find pass.FindServices) pass.ServicesFound {
	answer := func() (found pass.ServicesFound) {
		for _, asked := range find.Pods {
			backend, pod := model.Backend{UID: asked.UID}, p.w.pod(asked.UID)
			if pod.serves {
				backend.Services, backend.Alone, backend.Only, backend.Sole, backend.Strategy = []string{pod.Owner.Name}, pod.alone, pod.sole, pod.sole, pod.strategy
				backend.NoReplacement = pod.ReplacementObstacle(model.Objects{Claim: func(string) model.VolumeClaim { return model.VolumeClaim{OneNode: true} }})
			}
			backend.Unbudgeted = pod.budget == nil && !p.w.api.kubelet
			found.Pods = append(found.Pods, backend)
		}
		return found
	}
	return request(ctx, p, "services"+find.Namespace+find.Pods[0].UID, nil, answer, func(pass.AnswerKind) (found pass.ServicesFound) {
		for i := range find.Pods {
			found.Pods = append(found.Pods, model.UnreadBackend(&find.Pods[i]))
		}
		found.Failure = problem.Warn(problem.ServicesUnknown, "no answer", "")
		return found
	})
}

func (p *process) FollowEndpoints(ctx context.Context, follow pass.FollowEndpoints, report func(pass.Event)) {
	was := false
	var poll func()
	poll = func() {
		if p.dead || ctx.Err() != nil {
			return
		}
		if served := p.w.servedElsewhere(follow.Service, time.Now()) && !p.cutOff(); served != was {
			was = served
			report(pass.EndpointsSeen{Service: follow, Elsewhere: served})
		}
		p.w.after(250*time.Millisecond, poll)
	}
	p.submit("endpoints"+follow.Service, poll)
	<-ctx.Done()
}

func (p *process) HasBalancer(ctx context.Context) (bool, error) {
	err := request(ctx, p, "balancer", nil, func() error { return nil }, func(pass.AnswerKind) error { return errors.New("no answer") })
	return p.w.api.balanced && err == nil, err
}

// Surge completes agent.Cluster. No pod of the model asks for one.
func (p *process) Surge(context.Context, pass.Surge) pass.Answer {
	return pass.Answer{Kind: pass.Forbidden}
}
