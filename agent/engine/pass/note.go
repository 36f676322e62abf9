package pass

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

// Note is one thing that happened. Each is told once.
type Note struct {
	At   time.Time
	Kind NoteKind
	// Warning is true if an operator may have to act.
	Warning bool
	// Text is a whole message. It may quote the cluster, so it is not safe for a terminal.
	Text string
	// Pod is set if the note is about one pod, and is its state just then.
	Pod *PodStatus
	// Node is the node's name, once it is known.
	Node string
	// Drain is set if the note is of a drain's start or finish, and is that drain's state just then.
	Drain *DrainStatus
	// Code is set if the note tells of a problem.
	Code problem.Code
}

// NoteKind says what a note is about.
type NoteKind string

// The kinds of note.
const (
	NoteProtected   NoteKind = "protected"
	NoteUnprotected NoteKind = "unprotected"
	// NoteHealth is a change in a source or in the API server, or a warning about the host.
	NoteHealth NoteKind = "health"
	// NoteCause is a cause that arose, changed, waits or ended.
	NoteCause NoteKind = "cause"
	// NoteMarks is a change to the Node, or a failure to make one.
	NoteMarks NoteKind = "marks"

	NoteStarted NoteKind = "started"
	NoteTier    NoteKind = "tier"
	NoteWaiting NoteKind = "waiting"
	// NoteAsked is an eviction or a delete that the API server accepted.
	NoteAsked NoteKind = "asked"
	// NoteHandedOver is the end of the kubelet's pause, for each pod that was evicted in it.
	NoteHandedOver NoteKind = "handed-over"
	// NoteRefused is told once for each new kind of answer; Pod.Answer has it.
	NoteRefused     NoteKind = "refused"
	NoteOverridden  NoteKind = "overridden"
	NoteExited      NoteKind = "exited"
	NoteUnconfirmed NoteKind = "unconfirmed"
	// NoteFinished is the end of a drain; Drain.Outcome says how it ended.
	NoteFinished NoteKind = "finished"
	// NoteLate is about pods that came after a drain had finished. The drain does not finish again.
	NoteLate     NoteKind = "late"
	NoteReleased NoteKind = "released"

	NoteRestored NoteKind = "restored"
	// NoteReturned lists the per-node pods that came back after a restore.
	NoteReturned NoteKind = "returned"
	// NoteMissing is one per-node workload that did not, with the reason.
	NoteMissing NoteKind = "missing"
	// NoteCleared is a dead pod that was deleted, or a surge that was wound up after its drain.
	NoteCleared NoteKind = "cleared"
)

// PodStatus is one pod's part in a drain. A zero time is something that has not happened.
type PodStatus struct {
	UID       string
	Namespace string
	Name      string
	Tier      model.Tier
	// Verdict and Reason are the planner's, as of when the pod was last still to be asked.
	Verdict model.Verdict
	Reason  string
	// Remains is true of a workload that is left running.
	Remains bool
	// Asked is when the pod began to terminate, and Grace what it was given.
	Asked time.Time
	Grace time.Duration
	// Exited is when it was seen to be gone.
	Exited time.Time
	// Method is how bowout asked, if it did. Hook and HookDetail are set only in place.
	Method     model.Method
	Hook       HookResult
	HookDetail string
	// Answer is the last answer to a request for this pod.
	Answer AnswerKind
	// Blocker says what holds the pod up now. Budget names the last budget that did.
	Blocker string
	Budget  string
	// Override says why a budget or a hold was overridden, if one was.
	Override    string
	Unconfirmed bool
	// Handover is how long the kubelet was paused for the pod, and HandoverEnd why no longer.
	Handover    time.Duration
	HandoverEnd HandoverEnd
	// Killed is true if a container was still running at the end of Grace. OwnGrace is what the pod asks for.
	Killed   bool
	OwnGrace time.Duration
	// ExitCode is the highest among the pod's containers, if HasExitCode.
	ExitCode    int
	HasExitCode bool
	// Late is true if the pod came after the drain had finished.
	Late bool
}

// ID is the pod's namespace and name.
func (p PodStatus) ID() string { return p.Namespace + "/" + p.Name }

// The kinds of note of an agent with dry-run on.
const (
	// NoteObserved is told in place of NoteProtected.
	NoteObserved NoteKind = "observed"
	// NoteDryRun sums up a drain that was not done, and NoteWould is one detail of it.
	NoteDryRun NoteKind = "dry-run"
	NoteWould  NoteKind = "would"
)
