package sim

import (
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
)

// inboxDelay is more than an event can wait in the loop's queue.
const inboxDelay = 50 * time.Millisecond

// checkDrained judges a drain that has nothing left to wait for. Each pod that it should have
// stopped must be gone or be reported as left running, or else both it and the drain are unconfirmed.
func (w *world) checkDrained(by *process, drain *pass.DrainStatus) {
	stopsPerNode := !drain.Deadline.IsZero() || by.manual != nil && by.manual.Daemons
	for _, p := range w.pods {
		i := slices.IndexFunc(drain.Pods, func(status pass.PodStatus) bool { return status.UID == p.UID })
		// A relist can miss how a pod ended, but a pod that exited by itself is never called killed.
		if i >= 0 && drain.Pods[i].Killed {
			w.see("killed pod reported", true)
			if !p.Killed && !p.run.killed {
				w.fail(6, "%s is reported as killed", p.Name)
			}
		}
		// While the kubelet runs, only its word shows that a pod has exited.
		seenToExit := !p.runs() && (w.kubelet.stopped || p.Finished || p.Pending)
		if p.gone || seenToExit || p.exempt || p.replacement || p.PerNode() && !stopsPerNode {
			continue
		}
		// Only a pod that has just landed can be unknown: the others are in every list.
		if told, ok := by.toldOf[p.UID]; p.late && (!ok || drain.Ended.Sub(told) < inboxDelay) {
			continue
		}
		switch {
		case i >= 0 && drain.Pods[i].Unconfirmed && p.Terminating() && drain.Outcome == pass.OutcomeUnconfirmed:
			w.see("ended with an unconfirmed pod", true)
		case i >= 0 && drain.Pods[i].Remains && (p.bare || w.kept(p) || p.PerNode() || p.servesVolumes() || p.late && (p.IgnoresCordon || w.history.operatorInterfered)):
			// A bare or kept pod, what a pod that stays depends on, or a late pod that would come back.
		default:
			w.fail(6, "%s reports drained while %s still runs", by.name, p.Name)
		}
	}
}

// checkReport judges the report of a drain that has ended, however it did.
func (w *world) checkReport(by *process, drain *pass.DrainStatus) {
	if drain.Outcome == pass.OutcomeUnreachable {
		w.checkGivenUp(by, "the drain is given up")
	}
	if !by.isAgent() || drain.Deadline.IsZero() {
		return
	}
	for _, status := range drain.Pods {
		p := w.pod(status.UID)
		if !p.run.began.Before(drain.Started) && !status.Asked.IsZero() {
			w.checkReportedGrace(by, p, status)
		}
		// With no answer from the API server, an agent may never have learnt which volume is whose.
		known := w.history.healthyAPI || p.unmountFailed
		if !p.mounted || p.runs() || p.stoppedBy != by && p.run.inPlaceBy != by || !known || status.Exited.IsZero() {
			continue
		}
		w.see("volume given up on", true)
		named := slices.ContainsFunc(drain.Volumes, func(name string) bool { return strings.Contains(name, p.Name) || strings.Contains(name, p.volume) })
		if drain.Outcome == pass.OutcomeDrained || !named {
			w.fail(6, "the volume of %s is mounted, and the drain ends as %s, naming %q", p.Name, drain.Outcome, drain.Volumes)
		}
	}
}

// checkReportedGrace holds that the report gives the grace that a pod really had, where the agent saw to it.
func (w *world) checkReportedGrace(by *process, p *pod, status pass.PodStatus) {
	run := p.run
	if !p.inPlace() || run.inPlaceBy != by || run.byKubelet || !run.began.Equal(run.inPlaceAt) || !w.history.crashedAt.IsZero() || w.kubelet.old && p.Terminating() {
		return
	}
	if had := run.killAt.Sub(run.began); (status.Grace-had).Abs() > inboxDelay || status.Asked.Sub(run.began).Abs() > inboxDelay {
		w.fail(6, "%s had %s of grace, and the report gives it %s from %s earlier", p.Name, had, status.Grace, run.began.Sub(status.Asked))
	}
}
