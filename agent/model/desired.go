package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"bowout/agent/sorting"
)

// DesiredMarks is what one writer wants of the Node. The agent and the commands turn
// it into marks with the same function, so they never undo each other.
type DesiredMarks struct {
	// Causes are all that should be in the record, other writers' included.
	Causes []Cause
	Owned  OwnedMarks
	// BootID is set by an agent that has causes of its own.
	BootID string
	// Times is set by a writer whose drain the record should describe.
	Times   *DrainTimes
	PerNode []Workload
	Handled []CauseKey
	// Uncordon is true if the node may return to service once no cause is left.
	Uncordon bool
	// AwaitsNetwork keeps the cordon and the load-balancer label all the same.
	AwaitsNetwork bool
	// AwaitsHooks does too, and keeps the record even if it owns no mark.
	AwaitsHooks bool
	// LeaveTaint and LeaveLabels are true if the writer may not change those.
	LeaveTaint, LeaveLabels bool
	// Reseal is true if the seal must hold now. Otherwise one that a boot has made lapse stays lapsed.
	Reseal bool
	// AsCommand leaves the agent's causes out of the taint. A command must not set
	// one for a shutdown, since the agent's credentials may be unable to lift it.
	AsCommand bool
}

// DrainTimes are a drain's hard deadline, its end and its outcome. Any may be zero.
type DrainTimes struct {
	Deadline, Ended time.Time
	Outcome         Outcome
}

// Marks returns the marks that a Node should have. old is its record, or nil if
// it has none that can be read.
func (d DesiredMarks) Marks(n *Node, old *Record, now time.Time) Marks {
	marks := n.Marks
	marks.Handled = encodeKeys(d.Handled)
	if old == nil && len(d.Causes) == 0 {
		return marks
	}
	if old == nil && marks.Record != "" {
		marks.Unreadable = marks.Record
	}
	record := d.record(n, old, now)
	owned := &record.Marks

	switch {
	case len(d.Causes) > 0:
		owned.Cordon = owned.Cordon || !marks.Cordoned
		marks.Cordoned = true
	case !marks.Cordoned || owned.Cordon && d.Uncordon && !d.AwaitsNetwork && !d.AwaitsHooks && !n.Held:
		owned.Cordon, marks.Cordoned = false, false
	}
	if !d.LeaveTaint {
		marks.Tainted = slices.ContainsFunc(d.Causes, d.needsTaint)
	}
	if !d.LeaveLabels {
		d.exclude(&marks, owned)
		marks.Seal = d.seal(n)
	}
	owned.Taint, owned.Seal = marks.Tainted, marks.Seal != ""

	marks.Record = ""
	if len(d.Causes) > 0 || d.AwaitsHooks || owned.Cordon || owned.Exclude || owned.Taint || owned.Seal {
		marks.Record = record.encode()
	}
	return marks
}

func sealed(c Cause) bool { return !c.Sealed.IsZero() }

func (d DesiredMarks) needsTaint(c Cause) bool {
	return sealed(c) && (!d.AsCommand || TraitsOf(c.Kind).Writer != ByAgent)
}

func (d DesiredMarks) exclude(marks *Marks, owned *OwnedMarks) {
	switch needed := slices.ContainsFunc(d.Causes, func(c Cause) bool { return c.GoingDown }); {
	case needed && !marks.Excluded:
		owned.Exclude, owned.ExcludeWas = true, marks.OtherExclude.Value
		marks.Excluded, marks.OtherExclude = true, Label{}
	case !needed && !d.AwaitsNetwork && !d.AwaitsHooks:
		putExcludeBack(marks, owned)
	}
}

// putExcludeBack gives the load-balancer label the value that it had before, if bowout changed it.
func putExcludeBack(marks *Marks, owned *OwnedMarks) {
	if owned.Exclude {
		marks.Excluded, marks.OtherExclude = false, Label{Set: owned.ExcludeWas != "", Value: owned.ExcludeWas}
		owned.Exclude, owned.ExcludeWas = false, ""
	}
}

// seal is the boot ID until which the seal holds, or "" for no seal.
func (d DesiredMarks) seal(n *Node) string {
	switch {
	case !slices.ContainsFunc(d.Causes, sealed):
		return ""
	case d.BootID != "" && slices.ContainsFunc(d.Causes, TakesHostDown):
		return d.BootID
	case d.Reseal:
		return cmp.Or(n.BootID, "unknown")
	}
	return cmp.Or(n.Marks.Seal, n.BootID, "unknown")
}

func (d DesiredMarks) record(n *Node, old *Record, now time.Time) Record {
	record := Record{Since: now, BootID: n.BootID}
	if old != nil {
		record = *old
	}
	if len(d.Causes) > 0 {
		record.After = ""
	} else if len(record.Causes) > 0 {
		record.After = kindToRemember(record.Causes)
	}
	causes := slices.Clone(d.Causes)
	for i := range causes {
		// A source makes its causes afresh, without what a newer bowout added to them.
		if stored, ok := FindCause(record.Causes, causes[i]); ok {
			causes[i].Extra = stored.Extra
		}
	}
	record.Causes, record.Marks = causes, d.Owned
	record.BootID = cmp.Or(d.BootID, record.BootID)
	if d.Times != nil {
		record.Deadline, record.Ended, record.Outcome = d.Times.Deadline, d.Times.Ended, d.Times.Outcome
	}
	// The sort is stable so that, of two equal workloads, the stored one stays.
	record.PerNode = slices.Concat(record.PerNode, d.PerNode)
	sorting.By(record.PerNode, func(a, b Workload) int { return strings.Compare(a.String(), b.String()) })
	record.PerNode = slices.CompactFunc(record.PerNode, func(a, b Workload) bool { return a.String() == b.String() })
	return record
}

// kindToRemember prefers a cause that took the host down, since that decides what counts as Ready.
func kindToRemember(causes []Cause) CauseKind {
	for _, kind := range CauseKinds() {
		if TraitsOf(kind).GoingDown && slices.ContainsFunc(causes, func(c Cause) bool { return c.Kind == kind }) {
			return kind
		}
	}
	return causes[0].Kind
}
