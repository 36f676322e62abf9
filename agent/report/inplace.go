package report

import (
	"fmt"

	"bowout/agent/machine"
	"bowout/internal/pass"
)

func stoppedInPlace(drain *machine.DrainStatus) (n int) {
	for i := range drain.Pods {
		n += boolToInt(drain.Pods[i].Method == pass.InPlace)
	}
	return n
}

// withInPlace has the last line of a drain say that budgets were bypassed, wherever that line goes.
func withInPlace(note machine.Note) machine.Note {
	if drain := note.Drain; note.Kind == machine.NoteFinished && drain != nil && drain.InPlace != "" {
		note.Text += fmt.Sprintf("; %d stopped in place with no budget asked, since %s", stoppedInPlace(drain), drain.InPlace)
	}
	return note
}
