package machine

import (
	"time"

	"bowout/agent/plan"
	"bowout/internal/cause"
	"bowout/internal/node"
	"bowout/internal/pass"
	"bowout/internal/recovery"
	"bowout/internal/words"
)

// The names in this file are how the adapters, and programs outside this module,
// speak to the machine. Each is documented where it is defined.

//nolint:revive // see above
type (
	// The Node and its record.
	Node          = node.Node
	Marks         = node.Marks
	Shape         = node.Shape
	NodeCondition = node.StatusCondition
	Record        = node.Record
	Owned         = node.Owned
	Workload      = node.Workload
	Cause         = node.Cause
	CauseKind     = node.Kind

	// A manual drain, and what came back after one.
	ManualDrain = cause.ManualDrain
	Roll        = recovery.Roll

	// What goes in.
	Event           = pass.Event
	HostSeen        = pass.HostSeen
	FeedsChosen     = pass.FeedsChosen
	FeedSeen        = pass.FeedSeen
	Identified      = pass.Identified
	NodeSeen        = pass.NodeSeen
	PodsListed      = pass.PodsListed
	PodSeen         = pass.PodSeen
	PodGone         = pass.PodGone
	ClusterLost     = pass.ClusterLost
	RightsSeen      = pass.RightsSeen
	BudgetSeen      = pass.BudgetSeen
	Answered        = pass.Answered
	Marked          = pass.Marked
	NodesCounted    = pass.NodesCounted
	VolumesResolved = pass.VolumesResolved
	SlotAnswered    = pass.SlotAnswered
	Acknowledged    = pass.Acknowledged
	Surveyed        = pass.Surveyed
	Absence         = pass.Absence
	Withdrawn       = pass.Withdrawn
	Answer          = pass.Answer
	AnswerKind      = pass.AnswerKind

	// What comes out.
	Decision       = pass.Decision
	Effect         = pass.Effect
	Stop           = pass.Stop
	Mark           = pass.Mark
	Release        = pass.Release
	Hurry          = pass.Hurry
	CountNodes     = pass.CountNodes
	WatchBudgets   = pass.WatchBudgets
	ResolveVolumes = pass.ResolveVolumes
	TakeSlot       = pass.TakeSlot
	FreeSlot       = pass.FreeSlot
	Acknowledge    = pass.Acknowledge
	Survey         = pass.Survey
	Note           = pass.Note
	NoteKind       = pass.NoteKind
	PodStatus      = pass.PodStatus
	Status         = pass.Status
	Phase          = pass.Phase
	DrainStatus    = pass.DrainStatus
	Outcome        = pass.Outcome
)

// The kinds of cause.
const (
	Shutdown  = node.Shutdown
	Notice    = node.Notice
	Advice    = node.Advice
	Condition = node.Condition
	Manual    = node.Manual
)

// The kinds of answer.
const (
	Accepted             = pass.Accepted
	BudgetClosed         = pass.BudgetClosed
	Overloaded           = pass.Overloaded
	TwoBudgets           = pass.TwoBudgets
	ServerError          = pass.ServerError
	NamespaceTerminating = pass.NamespaceTerminating
	Forbidden            = pass.Forbidden
	NotFound             = pass.NotFound
	Replaced             = pass.Replaced
	Unauthorized         = pass.Unauthorized
	Deferred             = pass.Deferred
	NotStopping          = pass.NotStopping
	Unreachable          = pass.Unreachable
)

// The kinds of note.
const (
	NoteProtected   = pass.NoteProtected
	NoteUnprotected = pass.NoteUnprotected
	NoteHealth      = pass.NoteHealth
	NoteCause       = pass.NoteCause
	NoteMarks       = pass.NoteMarks
	NoteStarted     = pass.NoteStarted
	NoteTier        = pass.NoteTier
	NoteWaiting     = pass.NoteWaiting
	NoteAsked       = pass.NoteAsked
	NoteHandedOver  = pass.NoteHandedOver
	NoteRefused     = pass.NoteRefused
	NoteOverridden  = pass.NoteOverridden
	NoteExited      = pass.NoteExited
	NoteUnconfirmed = pass.NoteUnconfirmed
	NoteFinished    = pass.NoteFinished
	NoteLate        = pass.NoteLate
	NoteReleased    = pass.NoteReleased
	NoteRestored    = pass.NoteRestored
	NoteReturned    = pass.NoteReturned
	NoteMissing     = pass.NoteMissing
	NoteCleared     = pass.NoteCleared
)

// The phases and the outcomes.
const (
	PhaseInService     = pass.PhaseInService
	PhaseQueued        = pass.PhaseQueued
	PhaseDraining      = pass.PhaseDraining
	PhaseDrained       = pass.PhaseDrained
	PhaseCordoned      = pass.PhaseCordoned
	PhaseRestoring     = pass.PhaseRestoring
	OutcomeDrained     = pass.OutcomeDrained
	OutcomeDeadline    = pass.OutcomeDeadline
	OutcomeUnreachable = pass.OutcomeUnreachable
	OutcomeCancelled   = pass.OutcomeCancelled
)

// ParseRecord reads the annotation bowout.dev/drain. It returns nil if text is empty.
func ParseRecord(text string) (*Record, error) { return node.ParseRecord(text) }

// Restore returns the marks that a Node should have once an operator has put it back into service.
func Restore(n *Node, force bool, now time.Time) (Marks, error) { return node.Restore(n, force, now) }

// Abandon returns the marks that a Node should have once bowout is taken off it.
func Abandon(n *Node, force bool, now time.Time) (Marks, error) { return node.Abandon(n, force, now) }

// CallRoll compares the record of a restored node with the pods on it now.
func CallRoll(record *Record, pods []*plan.Pod) Roll { return recovery.CallRoll(record, pods) }

// Describe lists causes for a person to read.
func Describe(causes []Cause) string { return node.Describe(causes) }

// Few names the first few of a list and counts the rest.
func Few(names []string) string { return words.Few(names) }
