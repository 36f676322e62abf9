package pass

import "time"

// Observation is the outcome of a pass with dry-run on. It has no effects.
type Observation struct {
	Demand Demand
	View   View
	Notes  []Note
	// Wake is as in a Decision.
	Wake time.Time
}

// The kinds of note of an agent with dry-run on.
const (
	// NoteObserved is told in place of NoteProtected.
	NoteObserved NoteKind = "observed"
	// NoteDryRun sums up a drain that was not done, and NoteWould is one detail of it.
	NoteDryRun NoteKind = "dry-run"
	NoteWould  NoteKind = "would"
)
