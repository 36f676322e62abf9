// Package turn is how nodes take turns to reboot with no controller: the marks that
// each leaves on its own Node, and the rules that all of them apply to those marks.
// It holds no state, and reads no clock and no cluster.
package turn

import (
	"cmp"
	"encoding/json"
	"time"

	"bowout/internal/extra"
)

// The labels and annotations.
const (
	// Label is the claim. Its value is the token of a reboot's State, or else SlotToken.
	Label = "bowout.dev/turn"
	// QueueLabel is the Rank of a node that waits for nothing but other nodes.
	QueueLabel = "bowout.dev/queue"
	// StateKey holds a State. Only the node's agent writes it.
	StateKey = "bowout.dev/reboot"
	// SlotKey holds a Slot. It counts only while Label is there.
	SlotKey = "bowout.dev/slot"
	// RequestKey holds a Request. A command writes it, and the agent removes it once it is met.
	RequestKey = "bowout.dev/reboot-request"
	// PausedKey, with any value, keeps its own Node from rebooting.
	PausedKey = "bowout.dev/reboot-paused"
	// FleetPausedKey, with any value and on any Node, keeps all Nodes from rebooting.
	FleetPausedKey = "bowout.dev/fleet-paused"
)

// SlotToken is the value of Label on a Node whose only claim is a Slot.
const SlotToken = "condition"

// Marks are the texts of a Node's labels and annotations. An absent one is empty.
type Marks struct {
	Turn, Queue          string
	State, Slot, Request string
	Paused, FleetPaused  bool
}

// MarksOf picks the marks out of a Node's labels and annotations.
func MarksOf(labels, annotations map[string]string) Marks {
	_, paused := annotations[PausedKey]
	_, fleetPaused := annotations[FleetPausedKey]
	return Marks{
		Turn: labels[Label], Queue: labels[QueueLabel],
		State: annotations[StateKey], Slot: annotations[SlotKey], Request: annotations[RequestKey],
		Paused: paused, FleetPaused: fleetPaused,
	}
}

// WithoutTurn returns the marks less a reboot's claim. That is all there is to
// releasing a halt: the agent sees that its claim is gone, and tidies up.
func (m Marks) WithoutTurn() Marks {
	if m.Turn != "" && m.Slot != "" {
		m.Turn = SlotToken
	} else {
		m.Turn = ""
	}
	return m
}

// Step is how far a node has come with its need of a reboot.
type Step string

// The steps, in order. A node holds its claim from Claimed to Returning, and in Failed until it is released.
const (
	// Waiting waits for something of the node's own, which State.Waiting names.
	Waiting Step = "waiting"
	// Queued waits for other nodes.
	Queued Step = "queued"
	// Claimed has yet to learn whether all the claims together keep the rules.
	Claimed   Step = "claimed"
	Draining  Step = "draining"
	Rebooting Step = "rebooting"
	// Returning has booted, and is not yet back in service for long enough.
	Returning Step = "returning"
	// Failed has booted and still has its need, for which it never reboots again.
	Failed Step = "failed"
)

// State is what an agent says of its node's need.
type State struct {
	Step Step `json:"step"`
	// Need is the sentinel file, or "requested".
	Need  string    `json:"need"`
	Since time.Time `json:"since"`
	// Requested is the Since of the request that this state answers, if any.
	Requested time.Time `json:"requested,omitzero"`
	// BootID is the boot that has the need.
	BootID string `json:"bootID"`
	// Survived is true if the sentinel file has outlasted a turn's boot, so that only the request counts.
	Survived bool `json:"survived,omitempty"`
	// Waiting completes "waiting for ...", if the node waits for something of its own.
	Waiting string `json:"waiting,omitempty"`
	// Opens is when the node's next window does, if it waits for that.
	Opens time.Time `json:"opens,omitzero"`
	// Expires is when others stop letting this node go first, since its agent may be dead.
	// It is zero if they need not do so at all. A claim never expires.
	Expires time.Time `json:"expires,omitzero"`
	// Limit and Parked are the node's max-unavailable and parked-nodes.
	Limit  string `json:"limit"`
	Parked string `json:"parked,omitempty"`
	// Token is the claim's.
	Token string `json:"token,omitempty"`
	// Began is when the claim was made.
	Began time.Time `json:"began,omitzero"`
	// PerNode names the DaemonSets and static pods that were Ready before the reboot.
	PerNode []string `json:"perNode,omitempty"`
	// Due is when a drain is undone, or when a node that has rebooted and is not back is a halt.
	Due time.Time `json:"due,omitzero"`
	// Retry is when a turn that was undone may be tried again, and Tries how many have been.
	Retry time.Time `json:"retry,omitzero"`
	Tries int       `json:"tries,omitempty"`
	// Undone says why the last one was, and UndoneAt when.
	Undone   string    `json:"undone,omitempty"`
	UndoneAt time.Time `json:"undoneAt,omitzero"`
	// Extra holds the fields that a newer bowout wrote.
	Extra extra.Fields `json:"-"`
}

// ParseState returns the zero State for a text that is empty or cannot be read.
func ParseState(text string) State {
	var state State
	fields, err := extra.Decode([]byte(text), &state)
	if err != nil {
		return State{}
	}
	state.Extra = fields
	return state
}

// Place is the time that ranks the node in the queue. A turn that is undone sends it to the
// back, or a few old needs on nodes that cannot be drained would take every turn between them.
func (s State) Place() time.Time { return cmp.Or(s.UndoneAt, s.Since) }

// Encode returns the text of StateKey, which is empty for the zero State.
func (s State) Encode() string {
	if s.Step == "" {
		return ""
	}
	for _, t := range []*time.Time{&s.Since, &s.Requested, &s.Opens, &s.Expires, &s.Began, &s.Due, &s.Retry, &s.UndoneAt} {
		*t = t.UTC()
	}
	text, _ := extra.Encode(s, s.Extra) // Extra came from valid JSON
	return string(text)
}

// Request is an operator's wish for one reboot.
type Request struct {
	// Since tells requests apart, and orders them.
	Since time.Time `json:"since"`
	// Now skips the window.
	Now bool `json:"now,omitempty"`
}

// ParseRequest returns the zero Request, which asks for nothing, for a text that is empty or cannot be read.
func ParseRequest(text string) Request {
	var request Request
	if json.Unmarshal([]byte(text), &request) != nil || request.Since.IsZero() {
		return Request{}
	}
	return request
}

// Encode returns the text of RequestKey.
func (r Request) Encode() string {
	r.Since = r.Since.UTC()
	text, _ := json.Marshal(r) // a time and a switch always encode
	return string(text)
}

// Slot is the claim of a drain for a condition.
type Slot struct {
	Token string `json:"token"`
	// Limit is the node's condition-slots.
	Limit int `json:"limit"`
}
