package sim

import (
	"slices"
	"time"

	"bowout/agent/machine"
)

// inboxDelay is more than an event can wait in the loop's queue.
const inboxDelay = 50 * time.Millisecond

// checkDrained judges a drain that is reported as drained. Each pod that it should
// have stopped must be gone, or be reported as unconfirmed or as left running.
func (w *world) checkDrained(by *process, drain *machine.DrainStatus) {
	stopsPerNode := !drain.Deadline.IsZero() || by.manual != nil && by.manual.Daemons
	for _, p := range w.pods {
		if p.gone || p.exempt || p.replacement || p.PerNode() && !stopsPerNode {
			continue
		}
		// Only a pod that has just landed can be unknown: the others are in every list.
		if told, ok := by.toldOf[p.UID]; p.late && (!ok || drain.Ended.Sub(told) < inboxDelay) {
			continue
		}
		i := slices.IndexFunc(drain.Pods, func(status machine.PodStatus) bool { return status.UID == p.UID })
		switch {
		case i >= 0 && drain.Pods[i].Unconfirmed && p.Terminating():
			w.see("drained with an unconfirmed pod", true)
		case i >= 0 && drain.Pods[i].Remains && (p.Unmanaged() || p.PerNode() || p.late):
			// A bare pod, what it depends on, or a late pod that was taken for a replacement.
		default:
			w.fail(6, "%s reports drained while %s still runs", by.name, p.Name)
		}
	}
}
