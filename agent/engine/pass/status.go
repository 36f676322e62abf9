package pass

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

// Status is the whole present state. It shares nothing that the engine later changes.
type Status struct {
	// Node and NodeUID are empty until the Node has been found.
	Node, NodeUID string
	// Foreign is true if that Node has turned out to be another machine's.
	Foreign bool
	Phase   Phase
	// Protected is true if the lock is held and a drain could run.
	Protected bool
	// Problems say why it is not, each with its fix. While the host is starting,
	// and before the first word from it and the cluster, Protected is false with no problems.
	Problems []problem.Problem
	// Reachable is true while the API server answers.
	Reachable bool
	Host      Host
	Feeds     []Feed
	// Causes are all that keep the node out of service, a manual drain included.
	Causes []model.Cause
	// Observed are the causes that an agent with dry-run on sees, and does not act on.
	Observed []model.Cause
	// CordonedSince is zero unless the Node carries bowout's record.
	CordonedSince time.Time
	// Settled is true if the Node's marks are as they should be for now.
	Settled bool
	// Refused is true if a write that the drain needs is forbidden, so that waiting will not help.
	Refused bool
	// Waiting completes "waiting for ...", if something other than a pod is awaited.
	Waiting string
	Reboot  RebootStatus
	// Hooks are those that have been reached since the node last left service, in order.
	Hooks []Hook
	// Drain is the drain under way or the last one since the start, or nil.
	Drain *DrainStatus
}

// Phase is the state of the node in one word.
type Phase string

// The phases.
const (
	PhaseInService Phase = "in-service"
	// PhaseQueued has a cause that waits for a slot.
	PhaseQueued   Phase = "queued"
	PhaseDraining Phase = "draining"
	// PhaseDrained has a cause whose drain has ended, with any outcome.
	PhaseDrained Phase = "drained"
	// PhaseCordoned is out of service for a reason that this engine does not
	// drain for: a manual drain, a hold, or a condition that has just cleared.
	PhaseCordoned Phase = "cordoned"
	// PhaseRestoring has no cause left and still has marks.
	PhaseRestoring Phase = "restoring"
)

// DrainStatus is one drain, pod by pod.
type DrainStatus struct {
	// Started identifies the drain. One resumed after a crash keeps it.
	Started time.Time
	// Resumed is true if another process began the drain, and so saw pods that are not listed.
	Resumed bool
	// Causes are all that the drain has had.
	Causes []model.Cause
	// Deadline is zero unless it is hard.
	Deadline time.Time
	// Ended and Outcome are zero while the drain is under way. A drain that has
	// ended is under way again while it stops a late pod.
	Ended   time.Time
	Outcome Outcome
	// Released is when the host was let go.
	Released time.Time
	// InPlace says why all pods that were left were stopped in place, if they were.
	InPlace string
	// Volumes names those that were given up on, and may still be mounted.
	Volumes []string
	// Pods has every pod seen on the node during the drain, by tier and name.
	Pods []PodStatus
}

// Outcome is how a drain ended.
type Outcome = model.Outcome

// The outcomes.
const (
	OutcomeDrained Outcome = "drained"
	// OutcomeUnconfirmed had nothing left to wait for, but did not see every pod exit and every volume unmounted. Progress calls that drained.
	OutcomeUnconfirmed Outcome = "unconfirmed"
	// OutcomeDeadline ran out of time with something left to wait for.
	OutcomeDeadline Outcome = "deadline"
	// OutcomeUnreachable gave up on an API server that did not answer.
	OutcomeUnreachable Outcome = "unreachable"
	// OutcomeCancelled lost its causes before it was done.
	OutcomeCancelled Outcome = "cancelled"
)
