package report

import (
	"context"

	"github.com/sirupsen/logrus"

	"bowout/agent/machine"
)

func (r *Reporter) writeLog(_ context.Context, note machine.Note) error {
	fields := logrus.Fields{fieldEvent: string(note.Kind)}
	if note.Code != "" {
		fields[fieldCode] = string(note.Code)
	}
	if pod := note.Pod; pod != nil {
		fields["pod"], fields["tier"] = pod.ID(), pod.Tier.String()
		if note.Kind == machine.NoteRefused {
			fields["answer"] = string(pod.Answer)
		}
		if pod.Budget != "" && (note.Kind == machine.NoteRefused || note.Kind == machine.NoteOverridden) {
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
