// Package recovery looks after a node that has no drain. It follows per-node
// pods back after a restore, and deletes the pods that a shutdown left dead. It
// never touches a pod that runs.
package recovery

import (
	"time"

	"bowout/internal/node"
	"bowout/internal/pass"
)

// Recovery is the state of both jobs. The zero value does not delete dead pods.
type Recovery struct {
	ClearDeadPods bool

	// restored is the record of a restore whose per-node pods are awaited, since restoredAt.
	restored   *node.Record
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
	}
}

// Check does what is due of both jobs.
func (r *Recovery) Check(p *pass.Pass, progress pass.Progress, marks pass.Marks, view pass.View) {
	if marks.Restored != nil {
		r.restored, r.restoredAt = marks.Restored, p.Now
	}
	if progress.HasDrain {
		r.restored = nil
		return
	}
	if !view.Listed {
		return
	}
	if r.restored != nil {
		r.checkReturns(p, progress.Pods)
	}
	if r.ClearDeadPods {
		r.deleteDeadPods(p, progress.Pods, view.Name)
	}
}
