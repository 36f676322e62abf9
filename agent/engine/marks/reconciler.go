package marks

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/text"
)

// Options say which process writes.
type Options struct {
	BootID string
	// NoTaint has the taint lifted, but never set.
	NoTaint bool
	// Command is true for a command, which cannot tell when the kubelet is back.
	Command bool
}

// Reconciler keeps the Node's marks as the causes need them, and restores the node after the last cause.
type Reconciler struct {
	options Options
	writer  Writer
	bare    bareCordon
	// demand is that of the last pass.
	demand pass.Demand
	// tried is true once this process has sent a write.
	tried bool
	// uncordoning is true while an uncordon may have taken effect unseen.
	uncordoning bool
	settled     bool
	// freshAfter is the oldest heartbeat that shows the kubelet to be back.
	freshAfter time.Time
	// waiting says what the restore waits for.
	waiting string
	// restored is a record that has been removed since the last pass.
	restored *model.Record
}

// NewReconciler returns a Reconciler that has written nothing.
func NewReconciler(options Options) *Reconciler {
	return &Reconciler{options: options, bare: bareCordon{allowed: !options.Command}}
}

// Apply takes in an event.
func (r *Reconciler) Apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.Marked:
		r.bare.answered(p, e, &r.writer, r.writer.Answered(p, e))
		if e.Answer.Kind == pass.Accepted && !r.demand.Signal.IsZero() {
			r.freshAfter = time.Time{} // it was for an earlier shutdown
		}
		if e.Node != nil {
			r.uncordoning = false
		}
	case pass.ClusterRegained:
		r.writer.retry.SkipWait()
	case pass.CordonRecalled:
		r.bare.nodeUID = cmp.Or(r.bare.nodeUID, e.NodeUID)
	case pass.NodeReplaced:
		r.freshAfter = time.Time{}
	case pass.RecordInherited:
		r.freshAfter = softRebootAfter(e.Record, r.options.BootID, p.Now)
	case pass.RecordRemoved:
		// On a node that is going down the record is only about to be written again.
		if !r.options.Command && r.demand.DownSince.IsZero() {
			r.tellRestored(p, e)
		}
	}
}

// softRebootAfter returns the time after which the host may have rebooted and
// kept its boot ID, or zero if a record gives no reason to think so.
func softRebootAfter(record *model.Record, bootID string, now time.Time) time.Time {
	switch {
	case record.BootID != bootID || !model.Involves(record, func(t model.Traits) bool { return t.HoldsHost }):
	case !record.Ended.IsZero():
		return record.Ended
	case record.Deadline.Add(-model.ReleaseMargin).Before(now):
		return record.Since // the drain's end was never written, and could be any time since
	}
	// A drain that has neither ended nor run out of time is under way, or was cancelled.
	return time.Time{}
}

func (r *Reconciler) tellRestored(p *pass.Pass, e pass.RecordRemoved) {
	r.freshAfter, r.restored = time.Time{}, e.Record
	if e.Cordoned {
		p.Tell(pass.NoteRestored, "removed bowout's marks; the node stays cordoned, since someone else cordoned it")
	} else {
		p.Tell(pass.NoteRestored, "the node is back in service after %s", text.Brief(max(0, p.Now.Sub(e.Record.Since))))
	}
}

// Write asks for the marks that are desired, if the Node lacks them. A nil desired leaves the Node alone.
func (r *Reconciler) Write(p *pass.Pass, desired *model.DesiredMarks, wait pass.RestoreWait, demand pass.Demand, view pass.View) pass.Marks {
	r.demand, r.settled = demand, false
	if desired != nil && !wait.Listing && !r.writer.writing {
		r.reconcile(p, *desired, wait, view)
	}
	state := r.State(demand, view)
	state.Restored, r.restored = r.restored, nil
	return state
}

func (r *Reconciler) reconcile(p *pass.Pass, desired model.DesiredMarks, wait pass.RestoreWait, view pass.View) {
	desired.AwaitsNetwork, desired.AwaitsHooks = wait.Network, wait.Hooks
	taintDenied, labelsDenied := r.writer.Denied(p)
	desired.Owned, desired.LeaveLabels = view.Owned, labelsDenied
	staysUntainted := r.options.NoTaint && !view.Node.Marks.Tainted
	desired.LeaveTaint = desired.LeaveTaint || view.Kubelet || taintDenied || staysUntainted
	desired.Uncordon = desired.Uncordon && (r.options.Command || r.kubeletBack(view.Node))
	marks := r.bare.marks(p, desired, view)

	r.settled = r.writer.Write(p, view.Node, marks, !r.demand.Deadline.IsZero())
	if r.writer.writing {
		r.bare.sent(p, view.Node, marks)
		r.tried, r.uncordoning = true, r.uncordoning || !marks.Cordoned
	}
	if !r.settled {
		return
	}
	r.uncordoning = false
	r.bare.settled(p, view)
	waiting := r.restoreWaitsFor(view, wait)
	if waiting != r.waiting && waiting != "" && !r.options.Command {
		p.Tell(pass.NoteWaiting, "the restore waits for %s", waiting)
	}
	r.waiting = waiting
}

// kubeletBack reports whether the Node is Ready by the word of a kubelet that runs now.
func (r *Reconciler) kubeletBack(n *model.Node) bool {
	// Heartbeats are cut to the second.
	fresh := !n.Condition("Ready").Heartbeat.Before(r.freshAfter.Truncate(time.Second))
	return n.Ready() && n.BootID == r.options.BootID && fresh
}

func (r *Reconciler) restoreWaitsFor(view pass.View, wait pass.RestoreWait) string {
	switch record := view.Record; {
	case record == nil || len(record.Causes) > 0:
		return ""
	case record.Marks.Taint || record.Marks.Seal || record.Marks.Exclude && !wait.Network && !wait.Hooks:
		return "marks that it has not been allowed to remove: run `bowout restore NODE` as an administrator"
	case view.Node.Held:
		return "the annotation bowout.dev/hold to be removed"
	case view.Node.BootID != r.options.BootID:
		return "the kubelet to report from this boot"
	case !view.Node.Ready():
		return "the node to be Ready"
	case wait.Network:
		return "the network and node-critical pods to be Ready"
	case wait.Hooks:
		return "the after hooks"
	}
	return "a heartbeat from the kubelet that is later than the drain"
}

// State returns how the writes stand.
func (r *Reconciler) State(demand pass.Demand, view pass.View) pass.Marks {
	// Ignore an earlier 403 while an uncordon is in flight: the next cordon has not been tried.
	worthAwaiting := r.bare.next || r.uncordoning && r.writer.writing
	return pass.Marks{
		Cordoned:   view.Node != nil && view.Node.Marks.Cordoned && !r.uncordoning && !demand.Unrecorded,
		Settled:    r.settled,
		Writing:    r.writer.writing,
		Tried:      r.tried,
		Refused:    r.writer.refused && !worthAwaiting,
		Unanswered: r.writer.unanswered,
		Problem:    r.writer.problem,
		Restoring:  r.restoring(demand, view),
	}
}

func (r *Reconciler) restoring(demand pass.Demand, view pass.View) bool {
	ofAnotherWriter := func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer != model.ByAgent }
	if view.Record == nil || hasCauses(demand) || slices.ContainsFunc(view.Record.Causes, ofAnotherWriter) {
		return false
	}
	return !r.settled || len(view.Record.Causes) == 0 && !view.Node.Held
}

func hasCauses(demand pass.Demand) bool { return len(demand.Active)+len(demand.Passive) > 0 }

// Describe adds the marks to a status, and the phase that they imply.
func (r *Reconciler) Describe(status *pass.Status, view pass.View) {
	status.Settled, status.Refused = r.settled, r.writer.refused
	switch {
	case r.restoring(r.demand, view):
		status.Phase, status.Waiting = pass.PhaseRestoring, r.waiting
	case view.Record != nil:
		status.Phase, status.Waiting = pass.PhaseCordoned, r.waiting
	}
}
