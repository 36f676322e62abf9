package drain_test

import (
	"slices"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// A turn's cause says that the host will go down, and yet its drain has no hard deadline.
func TestARestartInATurnResumesTheDrainThatWasUnderWay(t *testing.T) {
	for name, inShutdown := range map[string]bool{"the turn's own": false, "its shutdown's": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(app("a"))
			began := r.p.Now.Add(-time.Minute)
			r.demand.Active = []model.Cause{model.RebootCause("requested", began)}
			if inShutdown {
				began = r.p.Now.Add(-time.Second)
				shutdown := model.Cause{Kind: model.Shutdown, Since: began, Deadline: began.Add(time.Minute), GoingDown: true}
				r.demand = pass.Demand{Active: append(r.demand.Active, shutdown), Signal: began, Deadline: shutdown.Deadline}
			}
			r.view.Record = &model.Record{Causes: r.demand.Active}
			r.pass(0)
			if got := r.status().Drain; !got.Resumed || !got.Started.Equal(began) {
				t.Errorf("want the drain of %s resumed: %+v", began, got)
			}
		})
	}
}

// A restarted process knows only when the causes arose, and reports are filed by their start.
func TestATurnAndItsShutdownStartWhenTheirCausesDid(t *testing.T) {
	r := newRig(app("a"))
	reboot := model.RebootCause("requested", r.p.Now)
	r.demand.Active = []model.Cause{reboot}
	r.pass(time.Second)
	if got := r.status().Drain.Started; !got.Equal(reboot.Since) {
		t.Errorf("the turn's drain starts at %s, not %s", got, reboot.Since)
	}

	shutdown := model.Cause{Kind: model.Shutdown, Since: r.p.Now, Deadline: r.p.Now.Add(time.Minute), GoingDown: true}
	r.demand = pass.Demand{Active: []model.Cause{reboot, shutdown}, Signal: shutdown.Since, Deadline: shutdown.Deadline}
	r.pass(time.Second)
	if got := r.status().Drain.Started; !got.Equal(shutdown.Since) {
		t.Errorf("the shutdown's drain starts at %s, not %s", got, shutdown.Since)
	}
}

// The record of a turn's finished drain still stands when the agent restarts in the shutdown that follows.
func TestAResumedShutdownIsNotFinishedByTheEndOfAnEarlierDrain(t *testing.T) {
	r := newRig(app("a"))
	shutdown := model.Cause{Kind: model.Shutdown, Since: r.p.Now, Deadline: r.p.Now.Add(time.Minute), GoingDown: true}
	r.demand = pass.Demand{Active: []model.Cause{shutdown}, Signal: shutdown.Since, Deadline: shutdown.Deadline}
	r.view.Record = &model.Record{Causes: r.demand.Active, Ended: r.p.Now.Add(-time.Second)}
	started := func(note pass.Note) bool { return note.Kind == pass.NoteStarted }
	if notes := r.pass(0).Notes; !slices.ContainsFunc(notes, started) {
		t.Errorf("no drain was started: %+v", notes)
	}
}
