package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"bowout/agent/machine"
	"bowout/agent/report/history"
	"bowout/internal/pass"
	"bowout/internal/problem"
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
		pass.NoteDryRun:        "DryRun",
		noteMissed:             "ShutdownMissed",
		pass.NoteHook:          "HookFailed",
		pass.NoteReboot:        "RebootProgress",
		pass.NoteHalt:          "RebootHalt",
	}[kind]
}

// correctsOutcome reports whether a note says that a drain which had finished has since left pods behind.
func correctsOutcome(note machine.Note) bool {
	return note.Kind == machine.NoteLate && note.Warning && note.Drain != nil
}

func (r *Reporter) queueEvent(note machine.Note) {
	if note.Kind == machine.NoteLate && !correctsOutcome(note) || note.Kind == pass.NoteHook && note.Code != problem.HostHookFailed {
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
	cluster, canAnnotate := r.opts.Cluster.(eventAnnotator)
	if !canAnnotate || e.Drain == nil || !tellsOfDrain(e.Kind) {
		return r.opts.Cluster.Event(ctx, e.reason, e.Note)
	}
	// The Event outlives the Node, and the report on its disk may not.
	summary := history.Summarize(r.outgoingReport(cmp.Or(e.Node, r.opts.NodeName), e.Drain))
	text, err := json.Marshal(summary)
	if err != nil {
		return fmt.Errorf("encode the summary: %w", err)
	}
	if e.Kind != machine.NoteStarted {
		e.Text = clip(e.Text + ". Cause: " + machine.Describe(e.Drain.Causes) + ". Pods: " + summary.Counts.String())
	}
	return cluster.AnnotatedEvent(ctx, e.reason, e.Note, map[string]string{history.SummaryAnnotation: string(text)})
}

func tellsOfDrain(kind machine.NoteKind) bool {
	return kind == machine.NoteStarted || kind == machine.NoteFinished || kind == machine.NoteLate
}

// eventAnnotator is a Cluster that can also give an Event annotations.
type eventAnnotator interface {
	AnnotatedEvent(ctx context.Context, reason string, note machine.Note, annotations map[string]string) error
}
