package reboot

import (
	"cmp"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/when"
)

// progress is what an alert needs to tell that a rollout has stalled.
type progress struct {
	// freeSince is since when this process has seen nothing of an operator's stop the node.
	freeSince time.Time
	returning bool
	finished  time.Time
}

// trackProgress adds to the status when the node last finished a turn, and how it has waited in vain since.
func (s *Source) trackProgress(f facts, now time.Time) {
	g := &s.progress
	g.freeSince = cmp.Or(g.freeSince, now)
	if g.returning && f.state.Step != model.StepReturning && f.state.Step != model.StepFailed {
		g.finished = now
	}
	g.returning, s.status.Finished = f.state.Step == model.StepReturning, g.finished
	if f.state.Step == "" || f.state.Step == model.StepFailed || f.state.BootID != s.bootID {
		return
	}
	if turn.StoppedBy(s.settings.Mode, f.Node, now) != "" {
		g.freeSince = now
	}
	s.status.Tries = f.state.Tries
	schedule := s.settings.Schedule
	if f.request.Now {
		schedule = turn.Schedule{}
	}
	s.status.MissedWindow = schedule.LastWhole(when.Later(g.freeSince, f.state.Since), now)
}
