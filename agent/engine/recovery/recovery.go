// Package recovery looks after a node that has no drain. It holds a restore
// until the network is back, follows per-node pods back after it, deletes the pods
// that a shutdown left dead, and winds up surges. It touches no other pod.
package recovery

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// Recovery is the state of those jobs. The zero value does not delete dead pods.
type Recovery struct {
	ClearDeadPods bool
	Policy        plan.Policy
	// BootID is the host's, or empty for a command.
	BootID string

	// boot is nil unless the restore waits for the network.
	boot *boot
	// orphans holds the pods of surges that have outlived their drain, by UID.
	orphans map[string]*orphan
	// restored is the record of a restore whose per-node pods are awaited, since restoredAt.
	restored   *model.Record
	restoredAt time.Time
	// deletions holds the dead pods for which a delete has been sent, by UID.
	deletions map[string]*deletion
}

// Apply takes in an event.
func (r *Recovery) Apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.Surveyed:
		warnMissing(p, e.Missing)
	case pass.Answered:
		r.answered(p, e)
		r.orphanEvicted(p, e)
	case pass.Surged:
		r.orphanGivenBack(p, e)
	case pass.ProxyProbed:
		r.proxyProbed(p, e)
	case pass.RecordInherited:
		r.inherit(p, e.Record)
	}
}

// Check does what is due after the marks have been written.
func (r *Recovery) Check(p *pass.Pass, progress pass.Progress, marks pass.Marks, view pass.View) {
	if marks.Restored != nil {
		r.restored, r.restoredAt = marks.Restored, p.Now
	}
	if progress.HasDrain {
		r.restored, r.orphans = nil, nil
		return
	}
	if !view.Listed {
		return
	}
	r.finishSurges(p, progress.Pods, view)
	if r.restored != nil {
		r.checkReturns(p, progress.Pods)
	}
	if r.ClearDeadPods {
		r.deleteDeadPods(p, progress.Pods, view.Name)
	}
}

// Describe keeps a command from exiting while it has a surge to wind up.
func (r *Recovery) Describe(status *pass.Status) {
	status.Settled = status.Settled && len(r.orphans) == 0
}
