package report

import (
	"context"

	"bowout/agent/machine"
)

const (
	eventBacklog = 256
	// eventTries spans some ten minutes, which outlasts an API server that boots with the node.
	eventTries = 16
)

// event is a Kubernetes Event about the note's pod, or about the Node.
type event struct {
	reason string
	machine.Note
}

// The kinds of note that this package raises itself.
const (
	noteMissed       machine.NoteKind = "missed"
	noteMetrics      machine.NoteKind = "metrics"
	noteReportFailed machine.NoteKind = "report-failed"
)

// eventReason is empty for the notes that get no Event. One for each eviction
// would double a drain's requests.
func eventReason(kind machine.NoteKind) string {
	return map[machine.NoteKind]string{
		machine.NoteStarted:    "DrainStarted",
		machine.NoteOverridden: "BudgetOverridden",
		machine.NoteFinished:   "DrainFinished",
		machine.NoteLate:       "LatePodsLeft",
		machine.NoteRestored:   "NodeRestored",
		machine.NoteMissing:    "PerNodePodMissing",
		noteMissed:             "ShutdownMissed",
	}[kind]
}

// correctsOutcome reports whether a note says that a drain which had finished has since left pods behind.
func correctsOutcome(note machine.Note) bool {
	return note.Kind == machine.NoteLate && note.Warning && note.Drain != nil
}

func (r *Reporter) queueEvent(note machine.Note) {
	if note.Kind == machine.NoteLate && !correctsOutcome(note) {
		return
	}
	if reason := eventReason(note.Kind); reason != "" && r.opts.Cluster != nil {
		note.Text = clip(note.Text)
		r.events.put(event{reason, note})
	}
}

func (r *Reporter) writeEvent(ctx context.Context, e event) error {
	r.awaitHeadStart(ctx)
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return r.opts.Cluster.Event(ctx, e.reason, e.Note)
}
