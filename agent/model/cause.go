package model

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Cause is one reason to drain.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// ID tells causes of one kind apart: a condition's type, or a feed and its event.
	ID     string    `json:"id,omitempty"`
	Detail string    `json:"detail,omitempty"`
	Since  time.Time `json:"since"`
	// Deadline is hard for a shutdown or a notice. A manual drain that is still
	// under way then is undone.
	Deadline time.Time `json:"deadline,omitzero"`
	// GoingDown is true while the cause needs the load-balancer label.
	GoingDown bool `json:"goingDown,omitempty"`
	// Sealed is when the cause came to need the taint and the seal.
	Sealed time.Time `json:"sealed,omitzero"`
	// Done is true once a manual drain has succeeded.
	Done bool `json:"done,omitempty"`
	// Unconfirmed is true if it is done, but did not see every pod exit.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Reason and By are an operator's words for a manual drain, and who that was.
	Reason string `json:"operatorReason,omitempty"`
	By     string `json:"operator,omitempty"`
	// Extra holds the fields that a newer bowout wrote.
	Extra UnknownFields `json:"-"`

	storedAsManual bool
}

func (c Cause) String() string {
	if c.Detail == "" {
		return string(c.Kind)
	}
	return string(c.Kind) + " (" + c.Detail + ")"
}

// DescribeCauses lists causes for a person to read.
func DescribeCauses(causes []Cause) string {
	words := make([]string, len(causes))
	for i, cause := range causes {
		words[i] = cause.String()
	}
	return strings.Join(words, ", ")
}

// TakesHostDown reports whether the host is still expected to go down for a cause.
func TakesHostDown(c Cause) bool { return TraitsOf(c.Kind).GoingDown && c.GoingDown }

// EndsInReboot reports whether a cause has that trait.
func EndsInReboot(c Cause) bool { return TraitsOf(c.Kind).EndsInReboot }

// RebootCause is the cause of a turn. need is the sentinel file, or "requested".
func RebootCause(need string, since time.Time) Cause {
	return Cause{Kind: Reboot, Detail: need, Since: since, GoingDown: true}
}

// Agents up to commit e8a0bcc store a reboot as a Manual cause with this ID and this start of its detail.
const manualRebootID, manualRebootPrefix = "reboot", "reboot: "

// asRead gives such a cause its kind.
func (c Cause) asRead() Cause {
	if c.Kind == Manual && c.ID == manualRebootID {
		c.Kind, c.ID, c.Detail, c.storedAsManual = Reboot, "", strings.TrimPrefix(c.Detail, manualRebootPrefix), true
	}
	return c
}

// asStored undoes asRead, so that such an agent still knows its cause after a command has rewritten the record.
func (c Cause) asStored() Cause {
	if c.storedAsManual {
		c.Kind, c.ID = Manual, manualRebootID
		if c.Detail != "" {
			c.Detail = manualRebootPrefix + c.Detail
		}
	}
	return c
}

// CauseKey identifies a cause, in the record and in bowout.dev/handled.
type CauseKey string

// KeyOf returns a cause's key.
func KeyOf(c Cause) CauseKey { return CauseKey(string(c.Kind) + "/" + c.ID) }

// Cause returns a cause that has this key, and nothing else set.
func (k CauseKey) Cause() Cause {
	kind, id, _ := strings.Cut(string(k), "/")
	return Cause{Kind: CauseKind(kind), ID: id}
}

// FindCause returns the cause in a list that has the same key as like.
func FindCause(causes []Cause, like Cause) (Cause, bool) {
	for _, cause := range causes {
		if KeyOf(cause) == KeyOf(like) {
			return cause, true
		}
	}
	return Cause{}, false
}

// HasCause reports whether a cause in a list has the same key as like.
func HasCause(causes []Cause, like Cause) bool {
	_, found := FindCause(causes, like)
	return found
}

// Handled returns the keys in a Node's bowout.dev/handled, or none if that cannot be read.
func Handled(n *Node) []CauseKey {
	var keys []CauseKey
	if n == nil || json.Unmarshal([]byte(n.Marks.Handled), &keys) != nil {
		return nil
	}
	return keys
}

func encodeKeys(keys []CauseKey) string {
	if len(keys) == 0 {
		return ""
	}
	text, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(keys)))) // strings always encode
	return string(text)
}

// ReleaseMargin is how long before a deadline the host is let go.
const ReleaseMargin = time.Second
