package sim

import (
	"time"

	"bowout/agent/model"
)

// This file judges what must come before a stop or the release: the load-balancer
// label, settle, the seal, the unmounts and min-hold. All are part of promise 2.

// firstShutdown is the shutdown, if it alone decides when the node began to go down.
func (w *world) firstShutdown() *span {
	if w.history.shutdowns == 1 {
		return w.onlyShutdown()
	}
	return nil
}

// lastThird is the earliest time at which a later tier may stop waiting for anything.
func (s span) lastThird() time.Time {
	release := s.to.Add(-model.ReleaseMargin)
	return release.Add(-release.Sub(s.from) / 3)
}

// earliestLastSafe is the last safe moment of a workload with a long grace: a third into the two thirds that are the workloads' at least.
func (s span) earliestLastSafe() time.Time {
	return s.from.Add((s.to.Sub(s.from) - model.ReleaseMargin) * 2 / 9)
}

// minHold is what the setting comes to. Under auto, only an agent that was never cut off is sure to know of a balancer.
func (w *world) minHold() time.Duration {
	knows := w.history.healthyAPI && (w.history.crashedAt.IsZero() || !w.kubelet.costs.API)
	if w.options.Policy.AutoMinHold && (!w.api.balanced || w.api.onlyNode || !knows) {
		return 0
	}
	return w.options.Policy.MinHold
}

// marksExpected reports whether nothing has kept the marks off the Node.
func (w *world) marksExpected() bool {
	return w.history.healthyAPI && !w.history.operatorInterfered && !w.history.labelsWereForbidden && !w.history.powerCut
}

func (w *world) checkGates(by *process, p *pod, hard bool) {
	now, shutdown := time.Now(), w.firstShutdown()
	unhurried := !hard || shutdown != nil && shutdown.to.Sub(now) > 3*time.Second
	if p.PerNode() && unhurried && w.marksExpected() && !w.kubelet.stopped {
		w.see("stop after the seal", true)
		if w.node.Marks.Seal == "" {
			w.fail(2, "%s is stopped before the seal", p.Name)
		}
	}
	if p.servesVolumes() && w.history.healthyAPI && (!hard || shutdown != nil && now.Before(shutdown.lastThird())) {
		w.checkUnmounted(by, p.Name+" is stopped")
	}
	if !hard || shutdown == nil || w.history.powerCut {
		return
	}
	policy := w.options.Policy
	settled := shutdown.from.Add(policy.Settle)
	// When all stop in place in an outage no load balancer can be told, and a Job's eviction goes with the rest of its tier.
	untold := w.kubelet.stopped && w.kubelet.forAll && !w.history.healthyAPI
	if fits := settled.Add(2 * time.Second).Before(shutdown.lastThird()); fits && policy.Settle > 0 && !untold {
		w.see("stop after settle", true)
		if now.Before(settled) {
			w.fail(2, "%s is stopped %s before settle has passed", p.Name, settled.Sub(now))
		}
	}
	if p.tier == model.Network && now.Before(shutdown.from.Add(w.minHold())) && now.Before(shutdown.lastThird()) {
		w.fail(2, "%s is stopped before min-hold has passed", p.Name)
	}
}

// checkUnmounted fails if a pod that the process stopped still has its volume mounted.
func (w *world) checkUnmounted(by *process, what string) {
	for _, p := range w.pods {
		if p.volume == "" || p.stoppedBy != by || p.asked.Before(w.history.changedAt) || p.asked.Before(w.history.uncordonedAt) {
			continue
		}
		w.see("wait for an unmount", true)
		if p.mounted && p.gone && !w.kubelet.stopped {
			w.fail(2, "%s while the volume of %s is mounted", what, p.Name)
		}
	}
}

// checkGatesAtRelease allows a release at the deadline, whatever is still awaited.
func (w *world) checkGatesAtRelease() {
	now, shutdown := time.Now(), w.firstShutdown()
	if shutdown == nil || !w.history.healthyAPI || w.kubelet.forAll && !w.node.Marks.Cordoned || w.history.powerCut || shutdown.to.Sub(now) <= model.ReleaseMargin {
		return
	}
	if w.agent.cutOff() && len(w.agent.toldOf) == 0 {
		return // it took over from a dead agent, and cannot know that load balancers were told
	}
	w.see("release after min-hold", w.minHold() > 0)
	w.see("held for a LoadBalancer Service", w.minHold() > 0 && w.options.Policy.AutoMinHold)
	if now.Before(shutdown.from.Add(w.minHold())) {
		w.fail(2, "the host is released before min-hold has passed")
	}
	w.checkUnmounted(w.agent, "the host is released early")
	w.checkLabel()
}

// expectLabel checks the label again and again, for as long as the node is going down.
func (w *world) expectLabel(goingDown func() bool) {
	w.after(slack, func() {
		if goingDown() {
			w.checkLabel()
			w.expectLabel(goingDown)
		}
	})
}

func (w *world) checkLabel() {
	e := w.history
	hadTime := time.Since(e.crashedAt) > slack && time.Since(e.labelRemovedAt) > slack
	connected := w.agent != nil && !w.agent.cutOff() && time.Since(e.reconnectedAt) > slack
	if w.marksExpected() && hadTime && (connected || e.labelRemovedAt.IsZero()) && !w.node.Marks.Excluded {
		w.fail(2, "the node is going down without the load-balancer label")
	}
}
