package model

import (
	"encoding/json"
	"time"

	"bowout/agent/text"
	"bowout/agent/when"
)

// Pause is the text of PausedKey, FleetPausedKey or ParkedKey: an operator's word that reboots
// are to keep off. The empty Pause is none. Nobody removes one that has ended, so ask Holds.
type Pause string

// PauseTerms are what a command writes into a Pause. One that was set by hand has none.
type PauseTerms struct {
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Until is zero if the pause has no end.
	Until time.Time `json:"until,omitzero"`
}

// Encode returns a Pause with these terms.
func (t PauseTerms) Encode() Pause {
	t.Since, t.Until = t.Since.UTC().Truncate(time.Second), t.Until.UTC()
	encoded, _ := json.Marshal(t) // it holds only plain values
	return Pause(encoded)
}

// String is empty, or a phrase to follow a word such as "paused".
func (t PauseTerms) String() (phrase string) {
	if t.By != "" {
		phrase += " by " + t.By
	}
	if !t.Since.IsZero() {
		phrase += " at " + text.Clock(t.Since)
	}
	if !t.Until.IsZero() {
		phrase += " until " + text.Clock(t.Until)
	}
	if t.Reason != "" {
		phrase += " (" + t.Reason + ")"
	}
	return phrase
}

// Terms reads the pause. One that cannot be read has no end.
func (p Pause) Terms() PauseTerms {
	var terms PauseTerms
	if json.Unmarshal([]byte(p), &terms) != nil {
		return PauseTerms{}
	}
	return terms
}

// Holds reports whether there is a pause, and it has not ended.
func (p Pause) Holds(now time.Time) bool {
	if p == "" {
		return false
	}
	until := p.Terms().Until
	return until.IsZero() || now.Before(until)
}

func pauseOf(annotations map[string]string, key string) Pause {
	value, set := annotations[key]
	if set && value == "" {
		return "true"
	}
	return Pause(value)
}

// NextPauseEnd returns when the next of the Node's pauses ends, or zero if none will.
func (m TurnMarks) NextPauseEnd(now time.Time) (next time.Time) {
	for _, pause := range []Pause{m.Paused, m.FleetPaused, m.Parking} {
		if pause.Holds(now) {
			next = when.Soonest(next, pause.Terms().Until)
		}
	}
	return next
}
