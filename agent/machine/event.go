package machine

import (
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/internal/problem"
)

// Event is a fact that reaches the machine.
type Event interface {
	apply(m *Machine, now time.Time)
}

// HostSeen is the state of the lock and of any shutdown.
type HostSeen struct{ Host trigger.Host }

// FeedsChosen names the cloud feeds that will report. It comes before any FeedSeen.
type FeedsChosen struct{ Names []string }

// FeedSeen is the state of one cloud feed.
type FeedSeen struct{ Feed trigger.Feed }

// Identified says which node this is and whose credentials are in use.
type Identified struct {
	Node string
	// Kubelet is true for a node's own credentials, which can never taint.
	Kubelet bool
}

// NodeSeen is the Node as it now stands.
type NodeSeen struct {
	// Node is nil if there is no such Node.
	Node *Node
	// Listed is true if it was read afresh, so that its version may be lower
	// than one seen before, as after etcd is restored from a backup.
	Listed bool
}

// PodsListed is every pod on the node.
type PodsListed struct{ Pods []*plan.Pod }

// PodSeen is a pod that arrived or changed.
type PodSeen struct{ Pod *plan.Pod }

// PodGone is a pod whose object was removed.
type PodGone struct{ UID string }

// ClusterLost says that the pods or the Node cannot be followed, until they are listed again.
type ClusterLost struct {
	// Problem says why, and what to do about it.
	Problem string
	// Fault is the same with its code.
	Fault problem.Problem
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

// Answer is what the API server said to an eviction or a delete.
type Answer struct {
	Kind AnswerKind
	// Budget names the budget that refused, if one did and the server said which.
	Budget string
	// Detail is the server's or the transport's own words.
	Detail string
	// RetryAfter is how long the server asked to be left alone.
	RetryAfter time.Duration
}

// AnswerKind tells the answers to an eviction apart by cause.
type AnswerKind string

// The kinds of answer.
const (
	Accepted AnswerKind = "accepted"
	// BudgetClosed is a refusal by a disruption budget.
	BudgetClosed AnswerKind = "budget-closed"
	// Overloaded is a 429 that no budget caused.
	Overloaded AnswerKind = "overloaded"
	// TwoBudgets is the 500 for a pod that more than one budget selects.
	TwoBudgets AnswerKind = "two-budgets"
	// ServerError is any other failure of the server that may pass.
	ServerError AnswerKind = "server-error"
	// NamespaceTerminating is the 403 that allows a delete but no eviction.
	NamespaceTerminating AnswerKind = "namespace-terminating"
	// Forbidden is any other refusal.
	Forbidden AnswerKind = "forbidden"
	// NotFound is a 404: the pod is gone.
	NotFound AnswerKind = "not-found"
	// Replaced is a 409 on the UID: the pod is gone and another has its name.
	Replaced AnswerKind = "replaced"
	// Unreachable is no answer at all, or credentials that are not accepted.
	Unreachable AnswerKind = "unreachable"
)

// Marked is the result of a Mark.
type Marked struct {
	Mark Mark
	// Node is the Node after the write, or as it stood if it had changed
	// meanwhile. It is nil if the write failed in any other way.
	Node *Node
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
}

// SlotAnswered is the result of a TakeSlot or a FreeSlot.
type SlotAnswered struct {
	Held bool
	// Holders are the nodes that have the slots, if none was free.
	Holders []string
	// Problem says why the slots could not be read or changed. Denied is true
	// if the credentials are the reason.
	Problem string
	Denied  bool
}

// Acknowledged is the result of an Acknowledge.
type Acknowledged struct{ ID, Problem string }

// Surveyed is the result of a Survey.
type Surveyed struct{ Missing []Absence }

// Absence is a per-node workload that has no pod on the node, and why.
type Absence struct {
	Workload Workload
	Reason   string
}

// Withdrawn ends the machine's manual drain and has it undone.
type Withdrawn struct{}
