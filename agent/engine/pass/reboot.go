package pass

import (
	"time"

	"bowout/agent/model"
)

// DaemonSetTimeout is how long a DaemonSet gets to put a pod on a node that is Ready after its turn's reboot.
// One that does not has been deleted, or no longer selects the node. A kubelet's credentials cannot ask it.
const DaemonSetTimeout = 20 * time.Second

// ClaimKind says which of a node's two claims a request is for. The answer repeats it.
type ClaimKind int

// The kinds of claim.
const (
	// ForReboot is judged by all Nodes.
	ForReboot ClaimKind = iota
	// ForSlot is judged by the Nodes that have the label of a claim, so its lists and reports have no others.
	ForSlot
)

// WriteTurn changes the Node's turn marks, provided that they still are as in From.
type WriteTurn struct {
	For  ClaimKind
	From model.Node
	To   model.TurnMarks
}

// TurnWritten is the result of a WriteTurn.
type TurnWritten struct {
	For ClaimKind
	// Node is the Node after the write, or nil if that failed.
	Node    *model.Node
	Problem string
}

// ListPeers asks for a consistent list of the Nodes.
type ListPeers struct {
	For               ClaimKind
	Parked, ZoneLabel string
}

// PeersListed is the result of a ListPeers.
type PeersListed struct {
	For     ClaimKind
	Peers   []model.Peer
	Problem string
	// Denied is true if the problem is that the credentials may not list Nodes.
	Denied bool
}

// FollowQueue replaces the reports on other Nodes. A zero Rank ends them.
//
// For a reboot they are about one Node that precedes this one, for as long as there is one. Only then
// are they about all Nodes, so that few agents of a fleet ever watch it whole.
type FollowQueue struct {
	For               ClaimKind
	Rank              int64
	Parked, ZoneLabel string
	// Facts are the node's own. Which Nodes precede it depends on them.
	Facts model.PeerFacts
}

// Unranked is the Rank of a wait for a slot, since slots go in no order.
const Unranked = -1

// QueueSeen is a report for a FollowQueue. Besides For, it has at most one of its fields set.
type QueueSeen struct {
	For ClaimKind
	// Behind names a Node that precedes this one.
	Behind string
	// Peers are all the Nodes.
	Peers []model.Peer
	// Denied completes "waiting for ...", if the credentials may not read Nodes. Problem is any other failure.
	Denied, Problem string
}

// SentinelSeen is the oldest sentinel file that exists. Path is empty if none does.
type SentinelSeen struct {
	Path     string
	Modified time.Time
}

// RunCheckHooks asks whether the hooks of the point `check` allow a reboot now.
type RunCheckHooks struct{ Cause model.Cause }

// CheckHooksRan is the result of a RunCheckHooks. Refusal is empty if all passed.
type CheckHooksRan struct{ Refusal string }

// Reboot asks logind to reboot the host, unless someone is using it. With DryRun it only looks.
type Reboot struct{ DryRun bool }

// RebootAnswered is the result of a Reboot. Refusal is empty if nothing was in the way.
type RebootAnswered struct {
	DryRun  bool
	Refusal string
}

// CheckEvictions asks, by dry runs, whether a budget would refuse the eviction of any of some pods.
type CheckEvictions struct{ Pods []model.Pod }

// EvictionsChecked is the result of a CheckEvictions. UID is that of the first pod that cannot go.
type EvictionsChecked struct{ UID, Refusal string }

// CountHealthy asks for the counts of the budgets and Services that select some pods.
type CountHealthy struct{ Pods []model.Pod }

// HealthyCounted is the result of a CountHealthy. Hidden names what the credentials may not read.
type HealthyCounted struct {
	Counts []model.HealthyCount
	Hidden []string
	// Refusal completes "waiting for ...", after any other failure.
	Refusal string
}

// Recount asks for one count again.
type Recount struct{ Count model.HealthyCount }

// Recounted is the result of a Recount.
type Recounted struct {
	Count model.HealthyCount
	// Gone is true if the budget or the Service has been deleted.
	Gone    bool
	Problem string
}

// CheckControlPlane asks whether the etcd and API server pods of the other nodes are Ready.
type CheckControlPlane struct{}

// ControlPlaneChecked is the result of a CheckControlPlane. Hidden is true if the credentials may not see those pods.
type ControlPlaneChecked struct {
	Refusal string
	Hidden  bool
}

// LastTurn is the last turn that ended after a reboot for a sentinel file. The host keeps it, since the Node has no marks then.
type LastTurn struct {
	// BootID is the boot in which it ended.
	BootID  string    `json:"bootID"`
	Ended   time.Time `json:"ended"`
	Repeats int       `json:"repeats,omitempty"`
}

// RememberTurn keeps a LastTurn for a process that takes over.
type RememberTurn struct{ LastTurn }

// TurnRecalled is what an earlier process last asked to have remembered.
type TurnRecalled struct{ LastTurn }

// RebootStatus is the node's need of a reboot. The zero value is no need.
type RebootStatus struct {
	Step  model.RebootStep
	Need  string
	Since time.Time
	// Waiting completes "waiting for ...", be that the node's own affair or other nodes'.
	Waiting string
	// Rule is one of package turn's, if it is other nodes'.
	Rule string
	// Halted is true if this node's turn is a halt, or if the node knows that it waits for another's.
	Halted bool
	// Tries counts the turns that were undone for this need.
	Tries int
	// MissedWindow is the start of the last whole window through which the node has waited, unpaused.
	// Finished is when its last turn ended after the boot, even if it has no need now.
	MissedWindow, Finished time.Time
}

// The kinds of note about reboots.
const (
	// NoteReboot is a need that arose, or a turn that began, rebooted, was undone or ended.
	NoteReboot NoteKind = "reboot"
	// NoteHalt is a halt that began, which is a warning, or ended.
	NoteHalt NoteKind = "halt"
)

func (WriteTurn) effect()          {}
func (ListPeers) effect()          {}
func (FollowQueue) effect()        {}
func (RunCheckHooks) effect()      {}
func (Reboot) effect()             {}
func (CheckEvictions) effect()     {}
func (CountHealthy) effect()       {}
func (Recount) effect()            {}
func (CheckControlPlane) effect()  {}
func (RememberTurn) effect()       {}
func (TurnWritten) event()         {}
func (PeersListed) event()         {}
func (QueueSeen) event()           {}
func (SentinelSeen) event()        {}
func (CheckHooksRan) event()       {}
func (RebootAnswered) event()      {}
func (EvictionsChecked) event()    {}
func (HealthyCounted) event()      {}
func (Recounted) event()           {}
func (ControlPlaneChecked) event() {}
func (TurnRecalled) event()        {}
