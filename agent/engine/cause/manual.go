package cause

import (
	"fmt"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/text"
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
	// DeleteEmptyDirs destroys emptyDir data without Force. KeepEmptyDirs does not, even with it.
	DeleteEmptyDirs, KeepEmptyDirs bool
	// Partial is true if the policy selects only some pods.
	Partial bool
	// Reason and By go into the cause.
	Reason, By string
}

// Situation is what the planner must know of a manual drain of this node.
func (d ManualDrain) Situation(n *model.Node) plan.Drain {
	return plan.Drain{Node: n.Name, ControlPlane: n.ControlPlane, Manual: true, Daemons: d.Daemons, Force: d.Force,
		Blind: d.Force && d.Remove && !n.Ready()}
}

// DestroysEmptyDirs reports whether the operator has agreed to lose emptyDir data.
func (d ManualDrain) DestroysEmptyDirs() bool {
	return d.DeleteEmptyDirs || d.Force && !d.KeepEmptyDirs
}

// Objection says why the drain must not begin, or returns nil.
func (d ManualDrain) Objection(n *model.Node, pods []*model.Pod, policy plan.Policy, now time.Time) error {
	if d.Remove && !n.Ready() && !d.Force {
		return fmt.Errorf("node %s is not Ready, so it cannot confirm that its pods have stopped: "+
			"make sure that the machine is off, then add --force", n.Name)
	}
	situation := d.Situation(n)
	situation.Force = true
	if d.Remove {
		// No pod outlives its Node.
		policy.Unmanaged, policy.EmptyDir = plan.EvictPods, plan.EvictPods
	}
	var unmanaged, emptyDir []string
	for _, entry := range plan.Make(pods, policy, situation, now).Entries {
		switch {
		case entry.Verdict != model.Evict:
		case entry.Pod.Unmanaged() && !d.Force:
			unmanaged = append(unmanaged, entry.Pod.ID())
		case entry.Pod.HasData() && !d.DestroysEmptyDirs():
			emptyDir = append(emptyDir, entry.Pod.ID())
		}
	}
	var lost string
	if len(unmanaged) > 0 {
		lost += "\n  pods with no controller to recreate them: " + text.Few(unmanaged)
	}
	if len(emptyDir) > 0 {
		lost += "\n  the emptyDir data of: " + text.Few(emptyDir)
	}
	if lost == "" {
		return nil
	}
	return fmt.Errorf("the drain would destroy%s\n%s", lost, d.advice(len(unmanaged) > 0))
}

func (d ManualDrain) advice(unmanaged bool) string {
	advice := "Add --delete-emptydir-data or --force to go ahead"
	switch {
	case unmanaged:
		advice = "Add --force to go ahead"
	case d.KeepEmptyDirs:
		advice = "Set --delete-emptydir-data to true to go ahead"
	}
	if d.Remove {
		return advice
	}
	return advice + ", or leave them with --unmanaged-pods=skip or --emptydir-pods=skip"
}
