package pass

// SaveMissedDrain asks for a report of the drain that an agent with dry-run on has just forecast.
type SaveMissedDrain struct{}

func (SaveMissedDrain) effect() {}

// The kinds of note of an agent with dry-run on.
const (
	// NoteObserved is told in place of NoteProtected.
	NoteObserved NoteKind = "observed"
	// NoteDryRun sums up a drain that was not done, and NoteWould is one detail of it.
	NoteDryRun NoteKind = "dry-run"
	NoteWould  NoteKind = "would"
)
