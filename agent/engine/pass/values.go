package pass

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

// GiveUpAfter is how long a silent API server may hold up a shutdown.
const GiveUpAfter = 10 * time.Second

// View is what is known of the API server and the Node.
type View struct {
	// Name is the node's, and Kubelet is true for its own credentials.
	Name    string
	Kubelet bool
	// Heard is true once the Node has been read or found missing.
	Heard bool
	// Node is nil if there is none.
	Node *model.Node
	// Record is nil if the Node has none, or none that can be read.
	Record *model.Record
	// Owned is what the last record owned, in case someone deletes it.
	Owned model.OwnedMarks
	// Foreign is true if the Node has turned out to be another machine's.
	Foreign bool
	// ControlPlane outlives the Node object.
	ControlPlane bool

	// Listed is true while the pods known are all that there are. EverListed stays true.
	Listed, EverListed bool
	// Lost says why the cluster cannot be followed, if it cannot.
	Lost problem.Problem
	// Denied is what a drain needs and the credentials may not do.
	Denied []string
	// SilentSince is zero unless an answer is overdue.
	SilentSince time.Time
	// Regained is when the pods were last listed after a loss.
	Regained time.Time
}

// Recorded returns the causes in the record.
func (v View) Recorded() []model.Cause {
	if v.Record == nil {
		return nil
	}
	return v.Record.Causes
}

// CordonLifted reports whether someone has uncordoned the node against its record.
// The two are written together, so no other state looks like this.
func (v View) CordonLifted() bool { return len(v.Recorded()) > 0 && !v.Node.Marks.Cordoned }

// Demand is what this process's own causes ask for, and by when.
type Demand struct {
	// Active causes have pods stopped. Passive ones only keep the node out of service.
	Active, Passive []model.Cause
	// Unrecorded is true until a command has seen its cause on the Node. Until
	// then the cordon is not its own, and the agent may be lifting it.
	Unrecorded bool
	// UpdateUnrecorded keeps a turn's drained hooks from starting until the Node says that they may have.
	UpdateUnrecorded bool

	// Deadline is the earliest hard one, or zero.
	Deadline time.Time
	// DownSince is zero unless the node is going down.
	DownSince time.Time
	// Sealed is when the seal was first asked for, or zero.
	Sealed time.Time
	// Signal is when the OS began to shut down, or zero. Released is when it was let go.
	Signal, Released time.Time

	// HostKnown is true once the host has said whether it is going down.
	HostKnown bool
	// PowerCut and Bypass are as in Shutdown.
	PowerCut, Bypass bool

	// The rest is for the planner, as in plan.Drain.
	Daemons, DaemonsLate, KubeletShutdown, Force, Blind bool
}

// Progress is how far the drain has come.
type Progress struct {
	// HasDrain is true while there are active causes, even after their drain has ended.
	HasDrain bool
	// Fresh is true in the pass in which a drain begins or a shutdown joins it.
	Fresh bool
	// Deadline is zero unless it is hard.
	Deadline time.Time
	// Outcome and Ended are zero while the drain is under way.
	Outcome Outcome
	Ended   time.Time
	// Reported is Outcome as a report has it, which tells unconfirmed from drained.
	Reported Outcome
	// Waiting completes "waiting for ...", in a turn's drain.
	Waiting string
	// Hooks says which of them may run, and until when.
	Hooks HooksDue
	// AwaitsShutdown is true under a notice once nothing more can be stopped before the OS shuts down.
	AwaitsShutdown bool
	// Offline is true if the drain's own stop of the kubelet has cut the way to the API server.
	Offline bool
	// PerNode lists the per-node workloads, from when the first of their pods is due.
	PerNode []model.Workload
	// NeedsSeal is true once one of them is evicted under a kubelet that would start its replacement.
	NeedsSeal bool
	// Pods are all that are on the node. They must not be changed, or kept past the pass.
	Pods []*model.Pod
}

// UnderWay reports whether there is a drain that has not ended.
func (p Progress) UnderWay() bool { return p.HasDrain && p.Outcome == "" }

// Results is what the other parts have made of a Demand in one pass.
type Results struct {
	Progress
	HookResults
	Marks Marks
}

// RestoreWait is what keeps a node that has no cause left out of service.
type RestoreWait struct {
	Network, Hooks bool
	// Listing leaves the Node alone for a moment, so that a host with no after hooks is restored in one write.
	Listing bool
}

// Marks is how the writes to the Node stand.
type Marks struct {
	// Cordoned is true if the node has a cordon that will last.
	Cordoned bool
	// Settled is true if the last pass found nothing to write.
	Settled bool
	// Writing is true while a write is under way. Tried is true once this process has sent one.
	Writing, Tried bool
	// Refused is true if the last write was forbidden, with nothing left to leave out.
	Refused bool
	// Unanswered is true if the last write had no answer.
	Unanswered bool
	// Problem says why writes fail, if they do.
	Problem problem.Problem
	// Restoring is true while marks are left that no cause and no hold needs.
	Restoring bool
	// Restored is the record that a restore has removed since the last pass, if one has.
	Restored *model.Record
}
