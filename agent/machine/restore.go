package machine

import (
	"fmt"
	"time"
)

// Restore returns the marks that a Node should have once an operator has put it
// back into service. With force it also clears a record that it cannot read, and
// one of a node that is going down.
func Restore(node *Node, force bool, now time.Time) (Marks, error) {
	record, err := recordToUndo(node, force, now)
	if err != nil {
		return Marks{}, err
	}
	if record == nil {
		marks := node.Marks
		marks.Tainted, marks.Seal, marks.Unreadable = false, "", ""
		return marks, nil
	}
	want := wish{uncordon: true, handled: parseKeys(node.Marks.Handled), owned: record.Marks}
	for _, cause := range record.Causes {
		sameBoot := record.BootID == node.BootID
		if cause.Kind.hard() && cause.GoingDown && sameBoot && now.Before(cause.Deadline) && !force {
			return Marks{}, fmt.Errorf("the node is going down for a %s, due in %s; --force restores it anyway", cause, brief(cause.Deadline.Sub(now)))
		}
		if cause.dismissible() {
			want.handled = append(want.handled, cause.key())
		}
	}
	marks := want.marks(node, record, now)
	marks.Unreadable = ""
	return marks, nil
}

// Abandon returns the marks that a Node should have once bowout is taken off it:
// none of bowout's. A cordon that is held, or is someone else's, stays.
func Abandon(node *Node, force bool, now time.Time) (Marks, error) {
	record, err := recordToUndo(node, force, now)
	marks := Marks{Cordoned: node.Marks.Cordoned, Excluded: node.Marks.Excluded}
	if record != nil {
		marks.Cordoned = marks.Cordoned && (node.Held || !record.Marks.Cordon)
		marks.Excluded = marks.Excluded && !record.Marks.Exclude
	}
	return marks, err
}

// recordToUndo returns the Node's record, if it has one. With force, one that
// cannot be read is taken to own every mark.
func recordToUndo(node *Node, force bool, now time.Time) (*Record, error) {
	record, err := ParseRecord(node.Marks.Record)
	switch {
	case err == nil:
		return record, nil
	case !force:
		return nil, fmt.Errorf("cannot tell which marks are bowout's: %w; --force uncordons the node and clears them all", err)
	}
	// kubeadm keeps every control-plane node out of load balancers.
	return &Record{Since: now, Marks: Owned{Cordon: true, Exclude: !node.ControlPlane}}, nil
}
