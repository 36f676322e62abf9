package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"bowout/agent/machine"
	"bowout/agent/report/history"
)

// savePause spares the disk during a drain. A crash loses this much of the report,
// and whatever the loop has yet to publish.
const savePause = 250 * time.Millisecond

// chronicle is what this process knows that belongs in the latest report.
type chronicle struct {
	node string
	// drain is nil if the drain was in an earlier boot.
	drain *machine.DrainStatus
	// before is the drain that this one followed, which may not have been saved in its last state.
	before   *machine.DrainStatus
	restored time.Time
	missing  []string
}

// summary is what the metrics say of a drain that has ended.
type summary struct {
	started, ended         time.Time
	outcome                machine.Outcome
	overrides, unconfirmed int
}

func (r *Reporter) showDrain() {
	drain, story := r.now.Drain, &r.shown.story
	if drain == nil {
		return
	}
	old := story.drain
	switch {
	case old == nil:
		*story = chronicle{}
	case !old.Started.Equal(drain.Started):
		before := *old
		if before.Outcome == "" {
			before.Ended, before.Outcome = drain.Started, machine.OutcomeCancelled
		}
		restored := !story.restored.IsZero()
		if *story = (chronicle{}); !restored {
			story.before = &before
		}
	case drain.Outcome != "" && old.Ended.Equal(drain.Ended) && old.Released.Equal(drain.Released) && slices.Equal(old.Pods, drain.Pods):
		return
	}
	story.node, story.drain = r.now.Node, drain
	r.reports.put(*story)
	if drain.Outcome != "" {
		select {
		case r.drainOver <- struct{}{}:
		default:
		}
	}
}

// showFinish saves how a drain really ended when the next began in the same pass.
// No status showed that end, so the drain was taken to be cancelled.
func (r *Reporter) showFinish(note machine.Note) {
	story := &r.shown.story
	if note.Kind != machine.NoteFinished || note.Drain == nil || story.drain == nil || note.Drain.Started.Equal(story.drain.Started) {
		return
	}
	story.before = note.Drain
	r.reports.put(*story)
}

func (r *Reporter) showRestore(note machine.Note) {
	story := &r.shown.story
	switch {
	case note.Kind == machine.NoteRestored && story.restored.IsZero():
		story.restored = note.At.UTC().Truncate(time.Millisecond)
	case note.Kind == machine.NoteMissing && !slices.Contains(story.missing, note.Text):
		story.missing = append(story.missing, note.Text)
	default:
		return
	}
	r.reports.put(*story)
}

// archivist writes reports, adding what an earlier process saved of the same drain.
type archivist struct {
	*Reporter
	// earlier is what each report's file held before this process first wrote it, by path.
	earlier map[string]*history.Report
	closed  *machine.DrainStatus
}

func (a *archivist) write(ctx context.Context, story chronicle) error {
	if story.before != nil && story.before != a.closed {
		if err := a.save(chronicle{node: story.node, drain: story.before}); err != nil {
			return err
		}
		a.closed = story.before
	}
	if err := a.save(story); err != nil {
		return err
	}
	maps.DeleteFunc(a.earlier, func(path string, _ *history.Report) bool {
		return !a.isPathOf(story.drain, path) && !a.isPathOf(story.before, path)
	})
	if story.drain != nil && story.drain.Outcome == "" {
		select {
		case <-time.After(savePause):
		case <-a.drainOver:
		case <-ctx.Done():
		}
	}
	return nil
}

func (a *archivist) isPathOf(drain *machine.DrainStatus, path string) bool {
	return drain != nil && a.store.Path(drain.Started) == path
}

func (a *archivist) save(story chronicle) error {
	report := a.compose(story)
	if report == nil {
		return nil
	}
	if a.recall(report); a.opts.StateDir == "" {
		return nil
	}
	return a.store.Save(report)
}

func (a *archivist) compose(story chronicle) *history.Report {
	var report *history.Report
	if story.drain == nil {
		// A restore that the latest report already has means that this one ends
		// a drain with no report, such as one by bowout drain.
		if report = a.latest(); report == nil || !report.Restored.IsZero() && !report.Restored.Equal(story.restored) {
			return nil
		}
	} else {
		report = history.FromDrain(story.node, a.opts.BootID, story.drain)
		path := a.store.Path(report.Started)
		if _, read := a.earlier[path]; !read && a.opts.StateDir != "" {
			a.earlier[path], _ = history.Read(path) // if it is corrupt, only the earlier process's pods are lost
		}
		if earlier := a.earlier[path]; earlier != nil {
			report.Inherit(earlier)
		}
	}
	report.Restored, report.Missing = story.restored, story.missing
	return report
}

func (r *Reporter) latest() *history.Report {
	if r.opts.StateDir == "" {
		return nil
	}
	report, _ := r.store.Recent(1) // bowout report says what is wrong with it
	return report
}

// recallLastDrain lets a monitor learn after the boot how the drain before it
// ended. The host was gone before it could be scraped.
func (r *Reporter) recallLastDrain() {
	report := r.latest()
	if report == nil {
		return
	}
	if report.Outcome == "" && report.BootID != r.opts.BootID {
		// The host went down in mid-drain, so its real deadline came first.
		report.Outcome, report.Ended = machine.OutcomeDeadline, report.Started
	}
	r.recall(report)
}

func (r *Reporter) recall(report *history.Report) {
	last := summary{report.Started, report.Ended, report.Outcome, report.Overrides(), report.Count(history.Unconfirmed)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last.outcome != "" && !last.started.Before(r.now.last.started) {
		r.now.last = last
	}
}
