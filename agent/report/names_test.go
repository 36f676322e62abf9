package report

import (
	"fmt"
	"strings"
	"testing"

	"bowout/agent/machine"
	"bowout/internal/pass"
	"bowout/test/golden"
)

// Log queries and alerts depend on these.
func TestTheNamesOfLogEventsAndOfKubernetesEvents(t *testing.T) {
	var names strings.Builder
	for _, kind := range []machine.NoteKind{
		machine.NoteProtected, machine.NoteUnprotected, machine.NoteHealth, machine.NoteCause, machine.NoteMarks,
		machine.NoteStarted, machine.NoteTier, machine.NoteWaiting, machine.NoteAsked, machine.NoteRefused,
		machine.NoteOverridden, machine.NoteExited, machine.NoteUnconfirmed, machine.NoteFinished, machine.NoteLate, machine.NoteReleased,
		machine.NoteRestored, machine.NoteReturned, machine.NoteMissing, machine.NoteCleared, noteMissed, noteMetrics, noteReportFailed,
		pass.NoteReboot, pass.NoteHalt,
	} {
		fmt.Fprintln(&names, strings.TrimSpace(string(kind)+" "+eventReason(kind)))
	}
	golden.Equal(t, "events.txt", names.String())
}
