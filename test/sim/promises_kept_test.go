package sim

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// This file judges promise 8: what a plain reboot keeps is kept. It also holds promise 3 for the pods that are kept.

// kept reports whether an eviction would destroy what nothing makes again, and the settings do not ask for that.
func (w *world) kept(p *pod) bool {
	policy := w.options.Policy
	return p.bare && policy.Unmanaged != plan.EvictPods || p.precious || p.hasData && policy.EmptyDir == plan.KeepPods
}

// mayTakeOver reports whether the host and the settings let the agent take the kubelet's place.
func (w *world) mayTakeOver() bool {
	return w.kubelet.hasWay && w.options.Policy.InPlace != plan.InPlaceNever
}

// leftRunning reports whether a pod is kept and cannot be stopped in place, or is needed by one such.
func (w *world) leftRunning(p *pod) bool {
	if w.mayTakeOver() {
		return false
	}
	return w.kept(p) || w.neededByKept(p)
}

func (w *world) neededByKept(p *pod) bool {
	for _, user := range w.pods {
		// One that a command removes in mid-shutdown has already cost what it needs its time.
		if user.gone && !user.evictedForReboot || !w.kept(user) {
			continue
		}
		// A CSI plugin that stays needs the network in its turn.
		if user.volume != "" && p.servesVolumes() || p.tier == model.Network && (!user.HostNetwork || user.volume != "") {
			return true
		}
	}
	return false
}

// checkNothingDestroyed judges an eviction or a delete. Only a command can have the operator's consent.
func (w *world) checkNothingDestroyed(by *process, p *pod, stop pass.Stop) {
	switch {
	case stop.DryRun || stop.Confirm:
	case by.isAgent() && w.kept(p):
		w.fail(8, "%s is evicted or deleted, and nothing would make it or its data again", p.Name)
	case by.manual != nil && p.bare && !by.manual.Force:
		w.fail(8, "%s is evicted with no --force", p.Name)
	}
}

// checkKeptStop judges the first stop in place of a kept pod, unless all pods are stopped so.
func (w *world) checkKeptStop(by *process, p *pod) {
	w.see("kept pod stopped in place", true)
	if w.host.shutdown == nil {
		w.checkKeptUnderNotice(p)
	}
	b := p.budget
	// Another process may take the room between the question and the stop, and a new agent knows nothing of the last one's.
	if b == nil || w.history.manual || !w.history.crashedAt.IsZero() {
		return
	}
	// room is what the budget would let go, had it counted this agent's stops in place and none of its overrides.
	room, shared := b.allowed, false
	for _, other := range w.pods {
		switch {
		case other.budget != b || other.Terminating():
		case other.unhealthy && (other == p || other.overridden):
			room++
		case other.inPlace() && !other.unhealthy && !other.overridden:
			room--
		}
		shared = shared || other.budget == b && other.inPlace() && !other.Terminating()
	}
	w.see("kept pods share a budget", shared)
	if room > 0 || by.passed[p.UID] && !w.history.healthyAPI {
		return
	}
	w.see("kept pod's budget overridden", true)
	w.checkOverride(p, true)
}

// checkKeptUnderNotice holds that a notice, which may yet be withdrawn, costs a kept pod nothing before its last safe moment.
func (w *world) checkKeptUnderNotice(p *pod) {
	w.see("kept pod stopped under a notice", true)
	notice := w.history.noticeAt
	switch {
	case !w.noticeMayStand():
		w.fail(8, "%s is stopped although the node stays up", p.Name)
	case !notice.to.IsZero() && w.history.shutdowns == 0 && time.Now().Add(slack).Before(notice.lastSafe(p.Grace)):
		w.fail(8, "%s is stopped under a notice, %s before its time", p.Name, time.Until(notice.to))
	}
}

// noticeMayStand reports whether a notice with a deadline stands, or the agent cannot know that it was withdrawn.
func (w *world) noticeMayStand() bool {
	e := w.history
	return e.hadNotice && (w.cloud.notice != nil || e.feedFailed || w.cloud.garbled || time.Since(e.changedAt) < slack || !e.crashedAt.IsZero() || w.host.boots > 1)
}

// canCorrectJob reports, as a Job's pod finishes, whether an agent that interrupted it for a reboot could keep it from counting as complete.
func (w *world) canCorrectJob(p *pod) bool {
	if p.run.inPlaceBy != nil {
		return p.run.exitSeenInPlace
	}
	// The news and the write each take a trip to the API server, and no shutdown is held past its deadline for them.
	tooLate := w.host.shutdown != nil && time.Until(w.host.shutdown.Deadline) < model.ReleaseMargin+250*time.Millisecond
	return p.stoppedBy != nil && p.stoppedBy == w.agent && w.history.healthyAPI && p.evictedForReboot && !tooLate
}

func (w *world) checkJobCount(p *pod, correctable bool) {
	w.see("interrupted Job counted as failed", correctable && !p.Succeeded)
	if p.Succeeded && correctable {
		w.fail(8, "the Job of %s is complete, with its work half done", p.Name)
	}
}

// checkKeptAreBack holds that each kept pod runs again at the end, unless an operator's command removed it.
func (w *world) checkKeptAreBack() {
	for _, p := range w.pods {
		if w.kept(p) && p.stoppedBy == nil && (p.gone || !p.runs() || !p.Ready) {
			w.fail(8, "%s is not back", p.Name)
		}
		w.see("kept pod outlives a withdrawn notice", w.kept(p) && w.history.hadNotice && w.host.boots == 1 && !p.everStopped)
	}
}
