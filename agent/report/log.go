package report

import (
	"context"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/engine/pass"
)

// logRebootWait logs what a reboot waits for, each time that changes. What
// follows a colon may be a hook's output, which can differ with every run.
func (r *Reporter) logRebootWait() {
	reboot := r.now.Reboot
	subject, _, _ := strings.Cut(reboot.Waiting, ": ")
	switch {
	case reboot.Step == "":
		r.queued.rebootWait = ""
	case subject != "" && subject != r.queued.rebootWait:
		r.queued.rebootWait = subject
		r.logs.put(pass.Note{At: time.Now(), Kind: pass.NoteWaiting, Text: "the reboot waits for " + reboot.Waiting})
	}
}

func (r *Reporter) writeLog(_ context.Context, note pass.Note) error {
	fields := logrus.Fields{fieldEvent: string(note.Kind)}
	if note.Code != "" {
		fields[fieldCode] = string(note.Code)
	}
	if pod := note.Pod; pod != nil {
		fields["pod"], fields["tier"] = pod.ID(), pod.Tier.String()
		if note.Kind == pass.NoteRefused {
			fields["answer"] = string(pod.Answer)
		}
		if pod.Budget != "" && (note.Kind == pass.NoteRefused || note.Kind == pass.NoteOverridden) {
			fields["budget"] = pod.Budget
		}
	}
	level := logrus.InfoLevel
	if note.Warning {
		level = logrus.WarnLevel
	}
	r.opts.Log.WithFields(fields).WithTime(note.At).Log(level, note.Text)
	return nil
}
