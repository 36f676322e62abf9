package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
)

const (
	eventBacklog = 256
	// eventTries spans some ten minutes, which outlasts an API server that boots with the node.
	eventTries = 16
)

// event is a Kubernetes Event about the note's pod, or about the Node.
type event struct {
	reason string
	pass.Note
}

// The kinds of note that this package raises itself.
const (
	noteMissed       pass.NoteKind = "missed"
	noteMetrics      pass.NoteKind = "metrics"
	noteReportFailed pass.NoteKind = "report-failed"
)

// eventReason is empty for the notes that get no Event. One for each eviction
// would double a drain's requests.
func eventReason(kind pass.NoteKind) string {
	return map[pass.NoteKind]string{
		pass.NoteStarted:    "DrainStarted",
		pass.NoteOverridden: "BudgetOverridden",
		pass.NoteFinished:   "DrainFinished",
		pass.NoteLate:       "LatePodsLeft",
		pass.NoteRestored:   "NodeRestored",
		pass.NoteMissing:    "PerNodePodMissing",
		pass.NoteDryRun:     "DryRun",
		noteMissed:          "ShutdownMissed",
		pass.NoteHook:       "HookFailed",
		pass.NoteReboot:     "RebootProgress",
		pass.NoteHalt:       "RebootHalt",
	}[kind]
}

// correctsOutcome reports whether a note says that a drain which had finished has since left pods behind.
func correctsOutcome(note pass.Note) bool {
	return note.Kind == pass.NoteLate && note.Warning && note.Drain != nil
}

func (r *Reporter) queueEvent(note pass.Note) {
	if note.Kind == pass.NoteLate && !correctsOutcome(note) || note.Kind == pass.NoteHook && note.Code != problem.HostHookFailed {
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
	if e.Drain == nil || !tellsOfDrain(e.Kind) {
		return r.opts.Cluster.Event(ctx, e.reason, e.Note, nil)
	}
	// The Event outlives the Node, and the report on its disk may not.
	summary := history.Summarize(r.outgoingReport(cmp.Or(e.Node, r.opts.NodeName), e.Drain))
	text, err := json.Marshal(summary)
	if err != nil {
		return fmt.Errorf("encode the summary: %w", err)
	}
	if e.Kind != pass.NoteStarted {
		e.Text = clip(e.Text + ". Cause: " + model.DescribeCauses(e.Drain.Causes) + ". Pods: " + summary.Counts.String())
	}
	return r.opts.Cluster.Event(ctx, e.reason, e.Note, map[string]string{model.SummaryAnnotation: string(text)})
}

func tellsOfDrain(kind pass.NoteKind) bool {
	return kind == pass.NoteStarted || kind == pass.NoteFinished || kind == pass.NoteLate
}
