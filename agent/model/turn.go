package model

import (
	"cmp"
	"encoding/json"
	"time"
)

// The labels and annotations.
const (
	// TurnLabel is the claim. Its value is the token of a reboot's State, or else SlotToken.
	TurnLabel = "bowout.dev/turn"
	// QueueLabel is the Rank of a node that waits for nothing but other nodes.
	QueueLabel = "bowout.dev/queue"
	// RebootStateKey holds a State. Only the node's agent writes it.
	RebootStateKey = "bowout.dev/reboot"
	// SlotKey holds a Slot. It counts only while Label is there.
	SlotKey = "bowout.dev/slot"
	// RebootRequestKey holds a Request. A command writes it, and the agent removes it once it is met.
	RebootRequestKey = "bowout.dev/reboot-request"
	// PausedKey holds a Pause, which keeps its own Node from rebooting.
	PausedKey = "bowout.dev/reboot-paused"
	// FleetPausedKey holds a Pause, which on any Node keeps all Nodes from rebooting.
	FleetPausedKey = "bowout.dev/fleet-paused"
	// ParkedKey holds a Pause of its own Node, which meanwhile does not count as out either.
	ParkedKey = "bowout.dev/parked"
)

// SlotToken is the value of Label on a Node whose only claim is a Slot.
const SlotToken = "condition"

// TurnMarks are the texts of a Node's labels and annotations. An absent one is empty.
type TurnMarks struct {
	Turn, Queue          string
	State, Slot, Request string
	// Autoscalers are the values of AutoscalerKeys, whoever set them.
	Autoscalers         [2]string
	Paused, FleetPaused Pause
	Parking             Pause
}

// TurnMarksOf picks the marks out of a Node's labels and annotations.
func TurnMarksOf(labels, annotations map[string]string) TurnMarks {
	return TurnMarks{
		Turn: labels[TurnLabel], Queue: labels[QueueLabel],
		Autoscalers: [2]string{annotations[AutoscalerKeys()[0]], annotations[AutoscalerKeys()[1]]},
		State:       annotations[RebootStateKey], Slot: annotations[SlotKey], Request: annotations[RebootRequestKey],
		Paused: pauseOf(annotations, PausedKey), FleetPaused: pauseOf(annotations, FleetPausedKey), Parking: pauseOf(annotations, ParkedKey),
	}
}

// WithoutTurn returns the marks less a reboot's claim. That is all there is to
// releasing a halt: the agent sees that its claim is gone, and tidies up.
func (m TurnMarks) WithoutTurn() TurnMarks {
	if m.Turn != "" && m.Slot != "" {
		m.Turn = SlotToken
	} else {
		m.Turn = ""
	}
	return m.LetAutoscalersBack()
}

// RebootStep is how far a node has come with its need of a reboot.
type RebootStep string

// The steps, in order. A node holds its claim from Claimed to Returning, and in Failed until it is released.
const (
	// StepWaiting waits for something of the node's own, which State.Waiting names.
	StepWaiting RebootStep = "waiting"
	// StepQueued waits for other nodes.
	StepQueued RebootStep = "queued"
	// StepClaimed has yet to learn whether all the claims together keep the rules.
	StepClaimed  RebootStep = "claimed"
	StepDraining RebootStep = "draining"
	// StepUndoing has given its drain up, and waits for what that disturbed to recover.
	StepUndoing   RebootStep = "undoing"
	StepRebooting RebootStep = "rebooting"
	// StepReturning has booted, and is not yet back in service for long enough.
	StepReturning RebootStep = "returning"
	// StepFailed needs an operator, for the reason that RebootState.Failure gives.
	StepFailed RebootStep = "failed"
)

// RebootState is what an agent says of its node's need.
type RebootState struct {
	Step RebootStep `json:"step"`
	// Need is the sentinel file, or "requested".
	Need  string    `json:"need"`
	Since time.Time `json:"since"`
	// Requested is the Since of the request that this state answers, if any.
	Requested time.Time `json:"requested,omitzero"`
	// BootID is the boot that has the need.
	BootID string `json:"bootID"`
	// Survived is true if the sentinel file has outlasted a turn's boot, so that only the request counts.
	Survived bool `json:"survived,omitempty"`
	// Repeats counts the reboots in a row soon after which the sentinel file came back.
	Repeats int `json:"repeats,omitempty"`
	// HookFailed names the drained hook whose failure has halted the turn.
	HookFailed string `json:"hookFailed,omitempty"`
	// Updating names a drained hook from before it starts until the last has ended, so that a boot in between is known.
	Updating string `json:"updating,omitempty"`

	// Waiting completes "waiting for ...", if the node waits for something of its own. In a turn that
	// is a pod, its budget, a hook or a workload, and Due is when the turn gives up on it.
	Waiting string `json:"waiting,omitempty"`
	// Opens is when the node's next window does, if it waits for that.
	Opens time.Time `json:"opens,omitzero"`
	// Expires is when others stop letting this node go first, since its agent may be dead.
	// It is zero if they need not do so at all. A claim never expires.
	Expires time.Time `json:"expires,omitzero"`
	// Yields is true if the node lets the others go first, since its turn would have to wait for a pod.
	Yields bool `json:"yields,omitempty"`
	// Limit, Parked and ZoneLabel are the node's max-unavailable, parked-nodes and reboot-zone-label.
	ZoneLabel string `json:"zoneLabel,omitempty"`
	Limit     string `json:"limit"`
	Parked    string `json:"parked,omitempty"`
	// Token is the claim's.
	Token string `json:"token,omitempty"`
	// Began is when the claim was made.
	Began time.Time `json:"began,omitzero"`
	// CordonOnly is true while a drain evicts nothing, since one of its pods cannot go yet. WaitEnded is when that ended.
	CordonOnly bool      `json:"cordonOnly,omitempty"`
	WaitEnded  time.Time `json:"waitEnded,omitzero"`
	// Replaced has what each of AutoscalerKeys was before the turn set it, which is empty if it was not there.
	Replaced map[string]string `json:"replaced,omitempty"`
	// PerNode names the DaemonSets and static pods that were Ready before the reboot, and Workloads the other controllers.
	PerNode   []string `json:"perNode,omitempty"`
	Workloads []string `json:"workloads,omitempty"`
	// Broken names the DaemonSets whose pod was there and not Ready, which tells them from new ones. It is nil until that is noted.
	Broken []string `json:"broken,omitzero"`
	// Counts are from before the cordon, and from before the first eviction.
	Counts []HealthyCount `json:"counts,omitempty"`
	// Due is when a drain is undone, or when a node that has rebooted and is not back is a halt.
	Due time.Time `json:"due,omitzero"`
	// Retry is when a turn that was undone may be tried again, and Tries how many have been.
	Retry time.Time `json:"retry,omitzero"`
	Tries int       `json:"tries,omitempty"`
	// Undone says why the last one was, and UndoneAt when.
	Undone   string    `json:"undone,omitempty"`
	UndoneAt time.Time `json:"undoneAt,omitzero"`
	// Extra holds the fields that a newer bowout wrote.
	Extra UnknownFields `json:"-"`
}

// ParseRebootState returns the zero State for a text that is empty or cannot be read.
func ParseRebootState(text string) RebootState {
	var state RebootState
	fields, err := DecodeKeeping([]byte(text), &state)
	if err != nil {
		return RebootState{}
	}
	state.Extra = fields
	return state
}

// Recurs reports whether reboots have been seen not to cure the need.
func (s RebootState) Recurs() bool { return s.Repeats >= 2 }

// Failure says why the step is StepFailed.
func (s RebootState) Failure() string {
	switch {
	case s.HookFailed != "":
		return "its update failed, in " + s.HookFailed
	case s.Recurs():
		return s.Need + " has come back soon after each of its last two reboots"
	}
	return "it has rebooted, and " + s.Need + " is still there"
}

// Place is the time that ranks the node in the queue. A turn that is undone sends it to the
// back, or a few old needs on nodes that cannot be drained would take every turn between them.
func (s RebootState) Place() time.Time {
	place := cmp.Or(s.UndoneAt, s.Since)
	if s.Yields {
		return place.AddDate(100, 0, 0) // behind any need that does not
	}
	return place
}

// Encode returns the text of StateKey, which is empty for the zero State.
func (s RebootState) Encode() string {
	if s.Step == "" {
		return ""
	}
	for _, t := range []*time.Time{&s.Since, &s.Requested, &s.Opens, &s.Expires, &s.Began, &s.WaitEnded, &s.Due, &s.Retry, &s.UndoneAt} {
		*t = t.UTC()
	}
	text, _ := EncodeKeeping(s, s.Extra) // Extra came from valid JSON
	return string(text)
}

// RebootRequest is an operator's wish for one reboot.
type RebootRequest struct {
	// Since tells requests apart, and orders them.
	Since time.Time `json:"since"`
	// Now skips the window.
	Now bool `json:"now,omitempty"`
	// Named is true if the node was asked for by name, which overrides a cordon.
	Named bool `json:"named,omitempty"`
}

// ParseRebootRequest returns the zero Request, which asks for nothing, for a text that is empty or cannot be read.
func ParseRebootRequest(text string) RebootRequest {
	var request RebootRequest
	if json.Unmarshal([]byte(text), &request) != nil || request.Since.IsZero() {
		return RebootRequest{}
	}
	return request
}

// Encode returns the text of RequestKey.
func (r RebootRequest) Encode() string {
	r.Since = r.Since.UTC()
	text, _ := json.Marshal(r) // a time and a switch always encode
	return string(text)
}

// SlotClaim is the claim of a drain for a condition. The zero SlotClaim is none.
type SlotClaim struct {
	Token string `json:"token"`
	// Limit is the node's condition-slots.
	Limit int `json:"limit"`
	// Admitted is true once a consistent list has shown that the claim fits. It is never judged again.
	Admitted bool `json:"admitted,omitempty"`
}

// Exists reports whether this is a claim.
func (c SlotClaim) Exists() bool { return c.Token != "" }

// SlotClaim reads the Node's claim of a slot. One that cannot be read allows one node out.
func (m TurnMarks) SlotClaim() SlotClaim {
	if m.Turn == "" || m.Slot == "" {
		return SlotClaim{}
	}
	var claim SlotClaim
	if json.Unmarshal([]byte(m.Slot), &claim) != nil || claim.Token == "" || claim.Limit < 1 {
		return SlotClaim{Token: "unreadable", Limit: 1}
	}
	return claim
}

// WithSlot returns the marks with a slot's claim. A reboot's claim keeps the label.
func (m TurnMarks) WithSlot(claim SlotClaim) TurnMarks {
	text, _ := json.Marshal(claim) // it holds only plain values
	m.Turn, m.Slot = cmp.Or(m.Turn, SlotToken), string(text)
	return m
}

// WithoutSlot returns the marks less every part of a slot's claim.
func (m TurnMarks) WithoutSlot() TurnMarks {
	if m.Slot = ""; m.Turn == SlotToken {
		m.Turn = ""
	}
	return m
}

// HasSlot reports whether the Node has any part of a slot's claim.
func (m TurnMarks) HasSlot() bool { return m != m.WithoutSlot() }
