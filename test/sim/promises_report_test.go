package sim

import (
	"slices"
	"time"

	"bowout/agent/machine"
	"bowout/internal/pass"
)

// inboxDelay is more than an event can wait in the loop's queue.
const inboxDelay = 50 * time.Millisecond

// checkDrained judges a drain that has nothing left to wait for. Each pod that it should have
// stopped must be gone or be reported as left running, or else both it and the drain are unconfirmed.
func (w *world) checkDrained(by *process, drain *machine.DrainStatus) {
	stopsPerNode := !drain.Deadline.IsZero() || by.manual != nil && by.manual.Daemons
	for _, p := range w.pods {
		i := slices.IndexFunc(drain.Pods, func(status machine.PodStatus) bool { return status.UID == p.UID })
		// A relist can miss how a pod ended, but a pod that exited by itself is never called killed.
		if i >= 0 && drain.Pods[i].Killed {
			w.see("killed pod reported", true)
			if !p.Killed {
				w.fail(6, "%s is reported as killed", p.Name)
			}
		}
		if p.gone || p.local.exited || p.exempt || p.replacement || p.PerNode() && !stopsPerNode {
			continue
		}
		// Only a pod that has just landed can be unknown: the others are in every list.
		if told, ok := by.toldOf[p.UID]; p.late && (!ok || drain.Ended.Sub(told) < inboxDelay) {
			continue
		}
		switch {
		case i >= 0 && drain.Pods[i].Unconfirmed && p.Terminating() && drain.Outcome == pass.OutcomeUnconfirmed:
			w.see("ended with an unconfirmed pod", true)
		case i >= 0 && drain.Pods[i].Remains && (p.Unmanaged() || p.PerNode() || p.SharesMounts || p.late && (p.IgnoresCordon || w.history.operatorInterfered)):
			// A bare pod, what a pod that stays depends on, or a late pod that would come back.
		default:
			w.fail(6, "%s reports drained while %s still runs", by.name, p.Name)
		}
	}
}
