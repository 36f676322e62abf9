package cause

import (
	"fmt"
	"time"

	"bowout/agent/plan"
	"bowout/internal/node"
	"bowout/internal/words"
)

// ManualDrain is what an operator asked of `bowout drain`.
type ManualDrain struct {
	// Deadline is when the drain is undone if it has not succeeded, or zero.
	Deadline time.Time
	// Daemons stops per-node pods too.
	Daemons bool
	// Remove is true if the Node is to be deleted once drained.
	Remove bool
	// Force evicts what cannot be recreated, and removes a node that is not Ready.
	Force bool
}

// Situation is what the planner must know of a manual drain of this node.
func (d ManualDrain) Situation(n *node.Node) plan.Drain {
	return plan.Drain{Node: n.Name, ControlPlane: n.ControlPlane, Daemons: d.Daemons, Force: d.Force,
		Blind: d.Force && d.Remove && !n.Ready()}
}

// Objection says why the drain must not begin, or returns nil.
func (d ManualDrain) Objection(n *node.Node, pods []*plan.Pod, policy plan.Policy, now time.Time) error {
	if d.Force {
		return nil
	}
	if d.Remove && !n.Ready() {
		return fmt.Errorf("node %s is not Ready, so it cannot confirm that its pods have stopped: "+
			"make sure that the machine is off, then add --force", n.Name)
	}
	advice := ", or leave them with --unmanaged-pods=skip or --emptydir-pods=skip"
	d.Force = true
	if d.Remove {
		// No pod outlives its Node.
		policy.SkipUnmanaged, policy.SkipEmptyDir, advice = false, false, ""
	}
	var unmanaged, emptyDir []string
	for _, entry := range plan.Make(pods, policy, d.Situation(n), now).Entries {
		switch {
		case entry.Verdict != plan.Evict:
		case entry.Pod.Unmanaged():
			unmanaged = append(unmanaged, entry.Pod.ID())
		case len(entry.Pod.EmptyDirs) > 0:
			emptyDir = append(emptyDir, entry.Pod.ID())
		}
	}
	var lost string
	if len(unmanaged) > 0 {
		lost += "\n  pods with no controller to recreate them: " + words.Few(unmanaged)
	}
	if len(emptyDir) > 0 {
		lost += "\n  the emptyDir data of: " + words.Few(emptyDir)
	}
	if lost == "" {
		return nil
	}
	return fmt.Errorf("the drain would destroy%s\nAdd --force to go ahead%s", lost, advice)
}
