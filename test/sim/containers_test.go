package sim

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// kubelet is the kubelet's unit, and whether pods can be stopped in place at all.
type kubelet struct {
	hasWay bool
	// costs are what goes with the unit.
	costs model.KubeletCosts
	// old is true of one that does not say which generation of a pod it has acted on.
	old bool
	// hung is true from when it does nothing, though its unit is active, until it is restarted or recovers.
	hung bool

	stopped bool
	// askedAt is when it was last asked to stop while it ran.
	askedAt time.Time
	// forAll is the scope of the take-over that stopped it.
	forAll bool
	// pause is nil unless its process is paused.
	pause               *pause
	pausedAt, resumedAt time.Time
	// pausedBy ended the last pause, or began it. silentSince is when the kubelet last ran for long before that.
	pausedBy    *process
	silentSince time.Time
}

func (k *kubelet) works() bool { return !k.stopped && !k.hung && k.pause == nil }

// containers is the real state of a pod's containers, since they last started.
type containers struct {
	// began is when their stop did, with the preStop hook, and killAt when their grace ends.
	began, killAt time.Time
	// byKubelet is true if the kubelet began it.
	byKubelet bool
	// inPlaceBy is the agent that last asked the host to stop them, and inPlaceAt when one first did.
	inPlaceBy *process
	inPlaceAt time.Time
	// answer is called at their exit. rerun is true if they are then removed, should they exit with 0.
	answer func()
	rerun  bool

	exited, killed bool
	// tornDownAt is when the kubelet can report their exit.
	tornDownAt time.Time
	// exitSeenInPlace is true if that agent was alive at their exit.
	exitSeenInPlace bool
	// removed is true if the runtime has no trace of how they ended.
	removed bool
}

func (p *pod) inPlace() bool { return !p.run.inPlaceAt.IsZero() }

func (p *pod) runs() bool { return !p.Pending && !p.run.exited && !p.dead }

// inHook reports whether the kubelet is running the pod's preStop hook.
func (p *pod) inHook() bool {
	return p.HasPreStop && p.runs() && p.run.byKubelet && time.Since(p.run.began) < p.stopTime/2
}

func (w *world) hangKubelet(hung bool) {
	if w.kubelet.hung != hung && w.host.up {
		w.logf("the kubelet hangs: %t", hung)
		w.kubelet.hung, w.history.kubeletHung = hung, true
		w.syncPods()
	}
}

// startKubelet also ends the stops in place that are under way. Their signals have been sent.
func (w *world) startKubelet() {
	if w.kubelet.costs.API {
		w.history.reconnectedAt = time.Now()
	}
	w.kubelet.stopped, w.kubelet.forAll, w.kubelet.hung = false, false, false
	for _, p := range w.pods {
		p.run.inPlaceAt, p.run.answer, p.run.rerun, p.unmountFailed = time.Time{}, nil, false, false
	}
	w.resumeKubelet()
	w.syncPods()
}

func (w *world) syncPods() {
	for _, p := range slices.Clone(w.pods) {
		w.syncPod(p)
	}
}

// syncPod is the kubelet bringing a pod's containers in line with its object.
func (w *world) syncPod(p *pod) {
	switch run := p.run; {
	case p.gone || p.dead || !w.host.up || !w.kubelet.works():
	case p.Terminating() && !p.runs() && time.Now().Before(run.tornDownAt):
		w.after(time.Until(run.tornDownAt), func() { w.syncPod(p) })
	case p.Terminating() && !p.runs():
		w.reportExit(p)
	case p.Terminating() && run.began.IsZero():
		run.byKubelet = true
		w.beginStop(p)
		w.killAfter(p, p.Granted, w.kubelet.works)
		w.after(w.between(0, 1), func() { w.acknowledge(p) })
	case p.Terminating():
		w.killAfter(p, max(0, time.Until(run.killAt)), w.kubelet.works)
		w.acknowledge(p)
	case p.Pending:
		w.checkReplacementStart(p)
		p.Pending, p.Ready = false, true
		w.acknowledge(p)
		w.broadcast(pass.PodSeen{Pod: p.object(w)})
	case run.exited && p.OfJob() && !run.killed && !run.removed:
		w.reportExit(p)
	case run.exited:
		w.logf("%s starts again", p.Name)
		w.see("kept pod starts again", w.kept(p))
		p.run, p.mounted = &containers{}, p.volume != ""
		w.reportReady(p)
	case run.began.IsZero():
		w.reportReady(p)
	}
}

func (w *world) beginStop(p *pod) {
	run := p.run
	run.began = time.Now()
	hook := time.Duration(0)
	if p.HasPreStop {
		hook = p.stopTime / 2
	}
	signal := func() { w.after(p.stopTime-hook, func() { w.exit(p, run, false) }) }
	w.after(hook, func() {
		if paused := w.kubelet.pause; paused != nil && run.byKubelet && hook > 0 && paused.since.After(run.began) {
			paused.atResume = append(paused.atResume, signal)
		} else {
			signal()
		}
	})
}

// killAfter ends the grace, if whoever granted it is still there to do that.
func (w *world) killAfter(p *pod, grace time.Duration, enforced func() bool) {
	run, at := p.run, time.Now().Add(grace)
	run.killAt = at
	w.after(grace, func() {
		if run.killAt.Equal(at) && enforced() {
			w.exit(p, run, true)
		}
	})
}

func (w *world) exit(p *pod, run *containers, killed bool) {
	if run.exited {
		return
	}
	w.logf("%s has exited, killed: %t", p.Name, killed)
	run.exited, run.killed = true, killed
	if !p.OfJob() {
		run.tornDownAt = time.Now().Add(p.stopTime % time.Second) // as good as a draw, and the same in two runs
	}
	run.exitSeenInPlace = run.inPlaceBy != nil && !run.inPlaceBy.dead
	if run.answer != nil && run.exitSeenInPlace {
		run.removed = run.rerun && !killed
		run.answer()
	}
	w.syncPod(p)
}

// report is a write of the kubelet's, which it repeats until it can be made.
func (w *world) report(p *pod, write func()) {
	switch {
	case p.gone || !w.host.up || !w.kubelet.works():
	case w.api.down || !w.host.kubeletReported:
		w.after(time.Second, func() { w.report(p, write) })
	default:
		write()
	}
}

func (w *world) acknowledge(p *pod) {
	w.report(p, func() {
		if !w.kubelet.old && p.ObservedGeneration != p.Generation {
			p.ObservedGeneration = p.Generation
			w.broadcast(pass.PodSeen{Pod: p.object(w)})
		}
	})
}

func (w *world) reportReady(p *pod) {
	w.report(p, func() {
		if !p.Ready && !p.Terminating() && p.run.began.IsZero() {
			p.Ready = true
			w.broadcast(pass.PodSeen{Pod: p.object(w)})
			w.countHealthy(p)
		}
	})
}

func (w *world) reportExit(p *pod) {
	if !p.reportsExit && p.Terminating() && p.asked.After(w.history.bootedAt) {
		return
	}
	w.report(p, func() {
		if p.OfJob() {
			w.finishJobPod(p, !p.run.killed && !p.run.removed)
		} else {
			w.removePod(p)
		}
	})
}

// jobSync is how long the Job controller takes to count a pod that has finished.
const jobSync = time.Second

// finishJobPod sets the phase. Every Job of the model exits with 0 on SIGTERM, with its work half done.
func (w *world) finishJobPod(p *pod, succeeded bool) {
	if p.Finished {
		return
	}
	w.logf("%s finishes, succeeded: %t", p.Name, succeeded)
	p.Finished, p.Succeeded, p.Ready, p.Killed = true, succeeded, false, p.run.killed
	w.broadcast(pass.PodSeen{Pod: p.object(w)})
	correctable := w.canCorrectJob(p)
	w.after(jobSync, func() {
		w.checkJobCount(p, correctable)
		if !p.gone && !p.runs() && !w.kubelet.stopped {
			w.removePod(p)
		}
	})
}
