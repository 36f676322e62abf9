package pass

import (
	"time"

	"bowout/agent/model"
)

// Effect is something that the engine wants done.
type Effect interface{ effect() }

// Stop asks one pod to stop.
type Stop struct {
	UID, Namespace, Name string
	Grace                time.Duration
	// Delete is true for a graceful delete, which no budget can refuse, and
	// false for an eviction.
	Delete bool
	// DryRun only asks whether an eviction would be accepted.
	DryRun bool
	// AsksRoom, in a dry run, also asks how many pods the pod's budget would let go.
	AsksRoom bool
	// Confirm only asks whether an eviction that was accepted has taken effect. The
	// answer is Accepted if the pod is terminating, and NotStopping if it is not.
	Confirm bool
}

// Mark changes the Node's marks, provided that they still are as in From.
type Mark struct {
	From model.Node
	To   model.Marks
}

// Release lets the host go at a time, whatever happens after.
type Release struct{ At time.Time }

// Reconnect says whether there is a drain or a restore to do. On each change to true
// the credentials are read again and the pods are listed afresh.
type Reconnect struct{ On bool }

// CountNodes asks whether this is the cluster's only node.
type CountNodes struct{}

// WatchBudgets starts, or with no namespaces ends, the reports on disruption budgets.
type WatchBudgets struct{ Namespaces []string }

// ResolveVolumes asks which volumes a pod's claims are bound to.
type ResolveVolumes struct {
	UID, Namespace string
	Claims         []string
}

// Acknowledge tells the cloud to go ahead with an event.
type Acknowledge struct{ ID string }

// Survey asks why per-node workloads have no pod on the node.
type Survey struct {
	// Absent had a pod evicted and have none now.
	Absent []model.Workload
	// Present have a pod on the node.
	Present []model.Workload
	// Since is when the node was cordoned. Per-node jobs created from then on may have passed it over.
	Since time.Time
}

// RememberGraces keeps the graces that are running for a process that takes over from this one.
type RememberGraces struct{ Grants []Grant }

// Grant is the grace that a pod was given.
type Grant struct {
	UID   string
	Grace time.Duration
	Ends  time.Time
	// Unproven is true if the pod may not be stopping, as when a request has had no answer.
	Unproven bool
}

// RememberCordon keeps, across boots, that a Node has a cordon of bowout's which
// its record does not show. An empty NodeUID forgets that.
type RememberCordon struct{ NodeUID string }

func (RememberGraces) effect() {}
func (RememberCordon) effect() {}
func (Stop) effect()           {}
func (Mark) effect()           {}
func (Release) effect()        {}
func (Reconnect) effect()      {}
func (CountNodes) effect()     {}
func (WatchBudgets) effect()   {}
func (ResolveVolumes) effect() {}
func (Acknowledge) effect()    {}
func (Survey) effect()         {}

// SaveMissedDrain asks for a report of the drain that an agent with dry-run on has just forecast.
type SaveMissedDrain struct{}

func (SaveMissedDrain) effect() {}
