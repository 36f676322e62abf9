package pass

import (
	"bowout/agent/model"
	"bowout/agent/problem"
)

// Event is a fact that reaches the engine.
type Event interface{ event() }

// HostSeen is the state of the lock and of any shutdown.
type HostSeen struct{ Host Host }

// FeedsChosen names the cloud feeds that will report. It comes before any FeedSeen.
type FeedsChosen struct{ Names []string }

// FeedSeen is the state of one cloud feed.
type FeedSeen struct{ Feed Feed }

// Identified says which node this is and whose credentials are in use.
type Identified struct {
	Node string
	// Kubelet is true for a node's own credentials, which can never taint.
	Kubelet bool
}

// NodeSeen is the Node as it now stands.
type NodeSeen struct {
	// Node is nil if there is no such Node.
	Node *model.Node
	// Listed is true if it was read afresh, so that its version may be lower
	// than one seen before, as after etcd is restored from a backup.
	Listed bool
}

// PodsListed is every pod on the node.
type PodsListed struct{ Pods []*model.Pod }

// PodSeen is a pod that arrived or changed.
type PodSeen struct{ Pod *model.Pod }

// PodGone is a pod whose object was removed.
type PodGone struct{ UID string }

// ClusterLost says that the pods or the Node cannot be followed, until they are listed again.
type ClusterLost struct {
	Problem problem.Problem
	// Busy is true if the API server did answer, and may serve other requests.
	Busy bool
}

// RightsSeen lists what a drain needs and the credentials may not do.
type RightsSeen struct{ Missing []string }

// BudgetSeen is a disruption budget that changed.
type BudgetSeen struct {
	Namespace, Name string
	// Open is true if it allows a disruption.
	Open, Deleted bool
}

// Answered is the result of a Stop.
type Answered struct {
	Stop   Stop
	Answer Answer
}

// Marked is the result of a Mark.
type Marked struct {
	Mark Mark
	// Node is the Node after the write, or as it stood if it had changed
	// meanwhile. It is nil if the write failed in any other way.
	Node *model.Node
	// Answer is Accepted if the write was made, and Replaced if the marks had changed.
	Answer Answer
}

// NodesCounted is the result of a CountNodes.
type NodesCounted struct{ Only bool }

// VolumesResolved is the result of a ResolveVolumes.
type VolumesResolved struct {
	UID string
	// Volumes are named as in the Node's volumesInUse.
	Volumes []string
	// Unknown counts the claims that could not be followed to a volume.
	Unknown int
	// Local is true if a volume is a disk of this node.
	Local bool
}

// Acknowledged is the result of an Acknowledge.
type Acknowledged struct{ ID, Problem string }

// Surveyed is the result of a Survey.
type Surveyed struct{ Missing []MissingWorkload }

// MissingWorkload is a per-node workload that has no pod on the node, and why.
type MissingWorkload struct {
	Workload model.Workload
	Reason   string
}

func (a MissingWorkload) String() string {
	return a.Workload.String() + " has not come back to this node: " + a.Reason
}

// GracesRecalled is what an earlier process of this boot last asked to have remembered.
type GracesRecalled struct{ Grants []Grant }

// CordonRecalled is what an earlier process of any boot last asked to have remembered.
type CordonRecalled struct{ NodeUID string }

// Withdrawn ends the engine's manual drain and has it undone.
type Withdrawn struct{}

// No adapter reports the events below. They are what the cluster's part makes of the others.

// RecordInherited is the record on the first Node that a process sees.
type RecordInherited struct{ Record *model.Record }

// RecordRemoved is a record that has been taken off the Node, by anyone.
type RecordRemoved struct {
	Record *model.Record
	// Cordoned is true if the Node is still cordoned.
	Cordoned bool
}

// NodeReplaced says that the Node was deleted or registered anew.
type NodeReplaced struct{}

// ClusterRegained says that the pods were listed after a ClusterLost.
type ClusterRegained struct{}

func (HostSeen) event()        {}
func (FeedsChosen) event()     {}
func (FeedSeen) event()        {}
func (Identified) event()      {}
func (NodeSeen) event()        {}
func (PodsListed) event()      {}
func (PodSeen) event()         {}
func (PodGone) event()         {}
func (ClusterLost) event()     {}
func (RightsSeen) event()      {}
func (BudgetSeen) event()      {}
func (Answered) event()        {}
func (Marked) event()          {}
func (NodesCounted) event()    {}
func (VolumesResolved) event() {}
func (Acknowledged) event()    {}
func (Surveyed) event()        {}
func (GracesRecalled) event()  {}
func (CordonRecalled) event()  {}
func (Withdrawn) event()       {}
func (RecordInherited) event() {}
func (RecordRemoved) event()   {}
func (NodeReplaced) event()    {}
func (ClusterRegained) event() {}
