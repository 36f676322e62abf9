package model

import (
	"fmt"
	"time"

	"bowout/agent/text"
)

// Restore returns the marks that a Node should have once an operator has put it
// back into service. With force it also clears a record that it cannot read, and
// one of a node that is going down.
func Restore(n *Node, force bool, now time.Time) (Marks, error) {
	record, err := recordToUndo(n, force, now)
	if err != nil {
		return Marks{}, err
	}
	if record == nil {
		marks := n.Marks
		marks.Tainted, marks.Seal, marks.Unreadable = false, "", ""
		return marks, nil
	}
	desired := DesiredMarks{Uncordon: true, Handled: Handled(n), Owned: StillOwned(record.Marks, n)}
	for _, cause := range record.Causes {
		sameBoot := record.BootID == n.BootID
		if TakesHostDown(cause) && sameBoot && now.Before(cause.Deadline) && !force {
			return Marks{}, fmt.Errorf("the node is going down for a %s, due in %s; --force restores it anyway", cause, text.Brief(cause.Deadline.Sub(now)))
		}
		if TraitsOf(cause.Kind).DismissedByUncordon {
			desired.Handled = append(desired.Handled, KeyOf(cause))
		}
	}
	marks := desired.Marks(n, record, now)
	marks.Unreadable = ""
	return marks, nil
}

// Abandon returns the marks that a Node should have once bowout is taken off it:
// none of bowout's. A cordon that is held, or is someone else's, stays.
func Abandon(n *Node, force bool, now time.Time) (Marks, error) {
	record, err := recordToUndo(n, force, now)
	marks := Marks{Cordoned: n.Marks.Cordoned, Excluded: n.Marks.Excluded, OtherExclude: n.Marks.OtherExclude}
	if record != nil {
		owned := StillOwned(record.Marks, n)
		marks.Cordoned = marks.Cordoned && (n.Held || !owned.Cordon)
		putExcludeBack(&marks, &owned)
	}
	return marks, err
}

// recordToUndo returns the Node's record, if it has one. With force, one that
// cannot be read is taken to own every mark.
func recordToUndo(n *Node, force bool, now time.Time) (*Record, error) {
	record, err := ParseRecord(n.Marks.Record)
	switch {
	case err == nil:
		return record, nil
	case !force:
		return nil, fmt.Errorf("cannot tell which marks are bowout's: %w; --force uncordons the node and clears them all", err)
	}
	// kubeadm keeps every control-plane node out of load balancers.
	return &Record{Since: now, Marks: OwnedMarks{Cordon: true, Exclude: !n.ControlPlane}}, nil
}
