package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/sorting"
)

const recordVersion = 1

// Record is the annotation bowout.dev/drain: why the node is out of service and
// which marks are bowout's to remove. It is all that a restore needs.
type Record struct {
	Version int `json:"version"`
	// Causes is empty while the node waits to be Ready, or is held.
	Causes []Cause `json:"causes"`
	// After is the kind of the last cause, once there is none.
	After CauseKind `json:"after,omitempty"`
	// Since is when the node was taken out of service.
	Since time.Time `json:"since"`
	// Deadline is the hard deadline, if there is or was one.
	Deadline time.Time `json:"deadline,omitzero"`
	// BootID is that of the boot in which the node was drained.
	BootID string `json:"bootID,omitempty"`
	// Ended is when the drain ended.
	Ended time.Time `json:"ended,omitzero"`
	// Outcome is how the agent's drain ended. An older agent leaves it out.
	Outcome Outcome    `json:"outcome,omitempty"`
	Marks   OwnedMarks `json:"marks"`
	// PerNode lists the controllers of evicted per-node pods, which should come back.
	PerNode []Workload `json:"perNode,omitempty"`
	// Extra holds the fields that a newer bowout wrote.
	Extra UnknownFields `json:"-"`
}

// Outcome is how a drain ended. Package pass has the values.
type Outcome string

// OwnedMarks says which marks bowout set.
type OwnedMarks struct {
	Cordon  bool `json:"cordon,omitempty"`
	Exclude bool `json:"excludeFromLoadBalancers,omitempty"`
	// ExcludeWas is the value, such as "false", that the label had before, and gets back.
	ExcludeWas string `json:"excludeFromLoadBalancersWas,omitempty"`
	Taint      bool   `json:"taint,omitempty"`
	Seal       bool   `json:"seal,omitempty"`
	// Extra holds the fields that a newer bowout wrote.
	Extra UnknownFields `json:"-"`
}

// StillOwned returns those of the marks that a Node still has as bowout wrote
// them. One that someone has removed or changed is theirs from then on.
func StillOwned(owned OwnedMarks, n *Node) OwnedMarks {
	owned.Cordon = owned.Cordon && n.Marks.Cordoned
	if !n.Marks.Excluded || n.Marks.OtherExclude.Set {
		owned.Exclude, owned.ExcludeWas = false, ""
	}
	return owned
}

// Involves reports whether a record has, or last had, a cause whose traits match.
func Involves(r *Record, match func(Traits) bool) bool {
	return r != nil && (match(TraitsOf(r.After)) || slices.ContainsFunc(r.Causes, func(c Cause) bool { return match(TraitsOf(c.Kind)) }))
}

// ParseRecord reads the annotation. It returns nil if text is empty.
func ParseRecord(text string) (*Record, error) {
	if text == "" {
		return nil, nil
	}
	// The version is read alone, since a newer record may give other fields new types.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal([]byte(text), &head); err != nil {
		return nil, fmt.Errorf("the record is corrupt: %w", err)
	}
	if head.Version > recordVersion {
		return nil, fmt.Errorf("the record has version %d, and this bowout reads up to %d", head.Version, recordVersion)
	}
	if head.Version < 1 {
		return nil, errors.New("the record is corrupt: it has no version")
	}
	var record Record
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return nil, fmt.Errorf("the record is corrupt: %w", err)
	}
	if slices.ContainsFunc(record.Causes, func(c Cause) bool { return c.Kind == "" }) {
		return nil, errors.New("the record is corrupt: one of its causes has no kind")
	}
	return &record, nil
}

// encode is canonical, so that equal records are equal text and cause no write.
func (r Record) encode() string {
	r.Version = recordVersion
	r.Since, r.Deadline, r.Ended = stamp(r.Since), stamp(r.Deadline), stamp(r.Ended)
	r.Causes = append([]Cause{}, r.Causes...)
	for i := range r.Causes {
		cause := &r.Causes[i]
		cause.Since, cause.Deadline, cause.Sealed = stamp(cause.Since), stamp(cause.Deadline), stamp(cause.Sealed)
		cause.ID, cause.Detail = strings.ToValidUTF8(cause.ID, "?"), strings.ToValidUTF8(cause.Detail, "?")
	}
	sorting.By(r.Causes, func(a, b Cause) int { return strings.Compare(string(KeyOf(a.asStored())), string(KeyOf(b.asStored()))) })
	text, _ := json.Marshal(r) // only a time can fail to encode, and stamp rules that out
	return string(text)
}

func stamp(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t.Truncate(time.Millisecond)
}

// Each object in the record keeps the fields that it does not know. The plain
// types have the same fields and no methods, which ends the recursion.
type (
	plainRecord   Record
	plainCause    Cause
	plainOwned    OwnedMarks
	plainWorkload Workload
)

// MarshalJSON writes Extra too.
func (r Record) MarshalJSON() ([]byte, error) { return EncodeKeeping(plainRecord(r), r.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (r *Record) UnmarshalJSON(data []byte) (err error) {
	r.Extra, err = DecodeKeeping(data, (*plainRecord)(r))
	return err
}

// MarshalJSON writes Extra too.
func (c Cause) MarshalJSON() ([]byte, error) { return EncodeKeeping(plainCause(c.asStored()), c.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (c *Cause) UnmarshalJSON(data []byte) (err error) {
	c.Extra, err = DecodeKeeping(data, (*plainCause)(c))
	*c = c.asRead()
	return err
}

// MarshalJSON writes Extra too.
func (o OwnedMarks) MarshalJSON() ([]byte, error) { return EncodeKeeping(plainOwned(o), o.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (o *OwnedMarks) UnmarshalJSON(data []byte) (err error) {
	o.Extra, err = DecodeKeeping(data, (*plainOwned)(o))
	return err
}
