package report

import (
	"fmt"
	"strings"
	"testing"

	"bowout/agent/engine/pass"
	"bowout/test/golden"
)

// Log queries and alerts depend on these.
func TestTheNamesOfLogEventsAndOfKubernetesEvents(t *testing.T) {
	var names strings.Builder
	for _, kind := range []pass.NoteKind{
		pass.NoteProtected, pass.NoteUnprotected, pass.NoteHealth, pass.NoteCause, pass.NoteMarks,
		pass.NoteStarted, pass.NoteTier, pass.NoteWaiting, pass.NoteAsked, pass.NoteRefused,
		pass.NoteOverridden, pass.NoteExited, pass.NoteUnconfirmed, pass.NoteFinished, pass.NoteLate, pass.NoteReleased,
		pass.NoteRestored, pass.NoteReturned, pass.NoteMissing, pass.NoteCleared, noteMissed, noteMetrics, noteReportFailed,
		pass.NoteReboot, pass.NoteHalt,
	} {
		fmt.Fprintln(&names, strings.TrimSpace(string(kind)+" "+eventReason(kind)))
	}
	golden.Equal(t, "events.txt", names.String())
}
