package sim

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

// This file judges what the agent does in the kubelet's place.

const (
	endOfShutdown = "the rule for the end of a shutdown"
	// leastSilence is how long the API server must have been silent, since the signal, to count as lost.
	leastSilence = 10 * time.Second
	// takeOverWithin is how long an evicted pod may wait for a kubelet that hangs, and for requests to stop coming.
	takeOverWithin = 8 * time.Second
)

// lastSafe is the earliest that a workload's last safe moment can be.
func (s span) lastSafe(grace time.Duration) time.Time {
	if at := s.lastThird().Add(-max(grace, time.Second)); at.After(s.earliestLastSafe()) {
		return at
	}
	return s.earliestLastSafe()
}

// nearLastSafe reports whether the last safe moment may have come for a pod that the agent does not know to be stopping.
func (w *world) nearLastSafe(by *process, shutdown span) bool {
	now := time.Now().Add(slack / 3)
	if len(by.toldOf) == 0 {
		return now.After(shutdown.earliestLastSafe())
	}
	return now.After(shutdown.lastThird()) || slices.ContainsFunc(w.pods, func(p *pod) bool {
		stopping := w.knewStopping(by, p) && !w.kubelet.old
		return !by.toldOf[p.UID].IsZero() && !p.exempt && !stopping && now.After(shutdown.lastSafe(p.Grace))
	})
}

// checkTakeOver holds that the kubelet is stopped only as the host goes down, and as the setting allows.
func (w *world) checkTakeOver(by *process, take pass.TakeOver) {
	shutdown, mode := w.host.shutdown, w.options.Policy.InPlace
	switch {
	case shutdown == nil && (take.All || !w.noticeMayStand()):
		w.fail(3, "the kubelet is stopped on a host that is not going down")
	case shutdown != nil && shutdown.PowerCut:
	case w.kubelet.stopped && !take.All:
		// It has not started since a power cut was cancelled, so nothing else would signal an evicted pod.
	case mode == plan.InPlaceNever:
		w.fail(3, "the kubelet is stopped although stop-in-place is never")
	case !take.All || mode == plan.InPlaceAlways || w.api.onlyNode:
	case w.kubelet.forAll, w.kubelet.stopped && w.kubelet.costs.API && len(by.toldOf) == 0:
		// It goes on with what an earlier agent began.
	case w.history.healthyAPI:
		w.fail(3, "budgets are bypassed although the API server answers")
	default:
		w.checkGivenUp(by, "budgets are bypassed")
	}
}

// checkGivenUp holds that the API server has been silent for long enough.
func (w *world) checkGivenUp(by *process, what string) {
	shutdown := w.onlyShutdown()
	if shutdown == nil || w.nearLastSafe(by, *shutdown) {
		return
	}
	w.see("API server given up on after its silence", true)
	if silence := min(time.Since(shutdown.from), time.Since(by.spokenToAt)); silence < leastSilence {
		w.fail(3, "%s after only %s of silence since the signal", what, silence)
	}
}

// knewStopping reports whether an agent could know, as it asked for the kubelet's stop, that this was stopping a pod.
func (w *world) knewStopping(by *process, p *pod) bool {
	told, ok := by.toldStopping[p.UID]
	return ok && told.Before(w.kubelet.askedAt)
}

// checkHooksSurvive holds that the kubelet is not stopped in the middle of a preStop hook while there is time.
func (w *world) checkHooksSurvive(by *process) {
	shutdown := w.firstShutdown()
	if shutdown == nil || w.kubelet.hung || w.host.shutdown.PowerCut || w.options.Policy.InPlace != plan.InPlaceAuto || w.api.onlyNode {
		return
	}
	for _, p := range w.pods {
		if p.inHook() && p.stoppedBy == by && w.knewStopping(by, p) && p.asked.After(shutdown.from) && !w.nearLastSafe(by, *shutdown) {
			w.fail(2, "the kubelet is stopped in the middle of the preStop hook of %s", p.Name)
		}
	}
}

// expectTakeOver requires the agent to stop an evicted pod itself, soon, if the kubelet does not.
func (w *world) expectTakeOver(p *pod) {
	shutdown, agent, run := w.host.shutdown, w.agent, p.run
	if shutdown == nil || p.stoppedBy != agent || !w.kubelet.hung || !w.mayTakeOver() || !w.history.healthyAPI || !p.runs() {
		return
	}
	var check func()
	check = func() {
		undisturbed := w.host.shutdown == shutdown && w.agent == agent && w.kubelet.pause == nil && when.Later(w.kubelet.resumedAt, w.history.changedAt).Before(p.asked)
		switch {
		case !undisturbed || !run.began.IsZero() || time.Until(shutdown.Deadline) < 2*model.ReleaseMargin:
		case slices.ContainsFunc(w.pods, func(other *pod) bool { return w.hidesHang(other, p) }):
			w.after(time.Second, check)
		default:
			w.fail(2, "%s was evicted %s ago, and nothing has begun to stop it", p.Name, time.Since(p.asked))
		}
	}
	w.after(takeOverWithin, check)
}

// hidesHang reports whether a pod's grace must run out before the agent can take over for one that waits. Nothing
// else shows that an old kubelet hangs, or that a preStop hook is over which the kubelet may have begun.
func (w *world) hidesHang(p, waiting *pod) bool {
	inGrace := p.Terminating() && !p.gone && time.Now().Before(p.GraceEnds.Add(takeOverWithin))
	return inGrace && (p == waiting && w.kubelet.old || p.HasPreStop && (p.run.byKubelet || w.kubelet.old))
}

func (w *world) checkStopInPlace(by *process, p *pod, stop pass.StopInPlace) {
	w.logf("%s is stopped in place, with %s of grace, begun: %t", p.Name, stop.Grace, !stop.Began.IsZero())
	w.see("network stopped in place", !w.kubelet.forAll && p.tier == model.Network)
	w.see("stopped in place with no API server", w.api.down)
	w.see("stopped in place with the connection cut", w.kubelet.costs.API && !w.kubelet.forAll)
	// With no CNI on the host network left, a mesh's installer passes for one.
	hasCNI := slices.ContainsFunc(w.pods, func(other *pod) bool { return other.tier == model.Network && !other.gone })
	network := p.tier == model.Network || slices.Contains(p.HostPaths, "/opt/cni/bin") && !hasCNI
	evictable := !w.kubelet.forAll && !network && !w.kept(p) && !w.kubelet.costs.API
	switch {
	case !w.kubelet.stopped:
		w.fail(2, "%s is stopped under a kubelet that would restart it", p.Name)
	case p.Node != nodeName || p.Exempt():
		w.fail(4, "%s must never be touched", p.Name)
	case stop.Grace > max(p.Grace, time.Second):
		w.fail(2, "%s has %s of grace and is given %s", p.Name, p.Grace, stop.Grace)
	case evictable && !p.Terminating() && w.history.healthyAPI && !p.dryRun:
		w.fail(3, "%s is stopped in place instead of being evicted", p.Name)
	}
	if !p.runs() || p.inPlace() {
		return
	}
	w.checkHookAndGrace(by, p, stop)
	if p.Terminating() || p.exempt {
		return
	}
	if w.kept(p) && !w.kubelet.forAll {
		w.checkKeptStop(by, p)
	}
	w.checkOrderInPlace(p)
}

// checkHookAndGrace holds that a pod gets its preStop hook once, and its grace from when it really began to stop.
func (w *world) checkHookAndGrace(by *process, p *pod, stop pass.StopInPlace) {
	run, now := p.run, time.Now()
	if run.byKubelet {
		// Nothing shows whether an old kubelet heard of an eviction just before a pause, or when it caught up after one.
		heldUp := !run.began.Equal(p.asked) || w.kubelet.pausedAt.After(p.asked) && w.kubelet.pausedAt.Before(by.toldStopping[p.UID])
		knows := w.knewStopping(by, p) && now.Before(run.killAt) && (!w.kubelet.old || !heldUp)
		w.see("kubelet's stop finished by the agent", knows)
		// A list does not show when the kubelet began, and a second request may name another grace.
		watched := w.history.healthyAPI && w.history.crashedAt.IsZero() && w.history.reconnectedAt.Before(p.asked) && p.sentAt.Before(p.asked) && !p.shortened
		switch {
		case !knows:
		case p.HasPreStop && stop.Began.IsZero():
			w.fail(2, "the preStop hook of %s is begun a second time", p.Name)
		case now.Add(stop.Grace+slack).Before(run.killAt) && watched:
			w.fail(2, "%s loses %s of the grace that it was granted", p.Name, run.killAt.Sub(now)-stop.Grace)
		}
		return
	}
	// An old kubelet gives no sign of whether it has begun, before the grace is over. A paused one hears of it only as it resumes.
	graceSeenToEnd := when.Later(p.GraceEnds, when.Later(by.toldOf[p.UID], w.kubelet.resumedAt).Add(p.Granted))
	if !run.began.IsZero() || w.kubelet.old && p.Terminating() && now.Before(graceSeenToEnd.Add(takeOverWithin)) {
		return
	}
	w.see("hung kubelet's pod stopped by the agent", p.Terminating() && w.history.kubeletHung)
	own, shutdown := max(p.Grace, time.Second), w.onlyShutdown()
	if p.Terminating() {
		own = min(own, p.Granted)
	}
	switch {
	case p.HasPreStop && !stop.Began.IsZero():
		w.fail(2, "%s never gets its preStop hook", p.Name)
	case shutdown != nil && p.tier == model.Apps && !p.exempt && stop.Grace < min(own, shutdown.lastThird().Sub(now)-slack):
		w.fail(2, "%s gets only %s of grace in place", p.Name, stop.Grace)
	}
}

func (w *world) checkOrderInPlace(p *pod) {
	shutdown := w.onlyShutdown()
	if shutdown == nil || !time.Now().Before(shutdown.lastThird()) {
		return
	}
	for _, other := range w.pods {
		workload := other.tier == model.Apps && !other.gone && !other.exempt && !other.late
		if workload && p.tier > model.Apps && other.runs() && !other.Terminating() && (w.kubelet.forAll || w.kept(other)) && !w.mayPrecede(p, other) {
			w.fail(2, "%s is stopped in place while %s runs", p.Name, other.Name)
		}
		if workload && other.inPlace() && other.mounted && (p.servesVolumes() || p.tier == model.Network) && w.history.crashedAt.IsZero() {
			w.fail(2, "%s is stopped while the volume of %s is mounted", p.Name, other.Name)
		}
	}
}

// checkPodWrite judges a write to a pod as it is sent.
func (w *world) checkPodWrite(by *process, p *pod, change pass.PodChange) {
	w.logf("%s writes to %s: %s", by.name, p.Name, change)
	switch {
	case p.Node != nodeName || p.Exempt() || !by.isAgent():
		w.fail(4, "%s must never be touched", p.Name)
	case p.gone:
	case change == pass.MarkNotReady:
		if w.host.shutdown == nil && !w.noticeMayStand() {
			w.fail(4, "%s is marked as not Ready on a host that is not going down", p.Name)
		}
	case !p.Terminating():
		w.fail(8, "%s was never evicted, and the agent writes %q", p.Name, change)
	case p.runs():
		w.breakRule(endOfShutdown, "%s still runs, and the agent writes %q", p.Name, change)
	case change == pass.MarkFailed && !p.OfJob():
		w.fail(4, "%s is marked as failed", p.Name)
	case change == pass.RemoveObject && p.mounted:
		w.breakRule(endOfShutdown, "the object of %s is removed while its volume is mounted", p.Name)
	}
}

// checkReplacementStart holds that nothing starts on the dying node in the place of a per-node pod that the shutdown evicted.
func (w *world) checkReplacementStart(p *pod) {
	shutdown, old := w.host.shutdown, p.replaces
	// Where the runtime goes with the kubelet, a preStop hook is worth more.
	if shutdown == nil || !p.PerNode() || !w.mayTakeOver() || w.kubelet.costs.Hooks {
		return
	}
	if old.stoppedBy.isAgent() && old.sentAt.After(shutdown.Since) {
		w.breakRule(endOfShutdown, "%s starts on the dying node", p.Name)
	}
}

// checkInPlaceAtRelease holds that promise 2 takes no API server and no working kubelet.
func (w *world) checkInPlaceAtRelease() {
	shutdown := w.onlyShutdown()
	if shutdown == nil || !w.mayTakeOver() || w.history.crashedAt.After(shutdown.from) {
		return
	}
	lostThroughout := w.api.down && w.api.downSince.Before(shutdown.from) && w.options.Window > 5*time.Second
	early := time.Until(shutdown.to) > time.Second
	stuck := slices.ContainsFunc(w.pods, func(p *pod) bool { return p.unmountFailed })
	for _, p := range w.pods {
		switch {
		case p.gone || !p.runs():
		case p.inPlace() && early:
			w.fail(6, "the host is let go early while %s, stopped in place, still runs", p.Name)
		case p.Terminating() && early && w.history.healthyAPI && !p.exempt && !p.replacement && !p.late:
			w.fail(2, "the host is let go early while %s, which was evicted, still runs", p.Name)
		case lostThroughout && !stuck && !p.exempt && !p.inPlace() && !p.Terminating():
			w.fail(2, "with no API server, %s was never asked to stop", p.Name)
		}
	}
}
