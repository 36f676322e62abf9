package report

import (
	"fmt"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func stoppedInPlace(drain *pass.DrainStatus) (n int) {
	for i := range drain.Pods {
		n += boolToInt(drain.Pods[i].Method == model.InPlace)
	}
	return n
}

// withInPlace has the last line of a drain say that budgets were bypassed, wherever that line goes.
func withInPlace(note pass.Note) pass.Note {
	if drain := note.Drain; note.Kind == pass.NoteFinished && drain != nil && drain.InPlace != "" {
		note.Text += fmt.Sprintf("; %d stopped in place with no budget asked, since %s", stoppedInPlace(drain), drain.InPlace)
	}
	return note
}
