package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

// savePause limits how often the report is written during a drain. A crash loses
// this much of what became of the pods, and whatever the loop has yet to publish.
const savePause = 250 * time.Millisecond

// reportDraft is what this process will write into the latest report.
type reportDraft struct {
	node string
	// drain is nil if the drain was in an earlier boot.
	drain *pass.DrainStatus
	// previous is the drain before this one. Its final state may not have been saved yet.
	previous *pass.DrainStatus
	restored time.Time
	missing  []string
	// hooks and previousHooks go into the reports of drain and of previous.
	hooks, previousHooks []pass.Hook
}

// drainSummary is what the metrics say of a drain that has ended.
type drainSummary struct {
	started, ended                 time.Time
	outcome                        pass.Outcome
	overrides, unconfirmed, killed int
	inPlace                        int
	handovers                      [4]int // by handoverEnds
	longestHandover                float64
}

func (r *Reporter) queueReport() {
	drain, draft := r.now.Drain, &r.queued.draft
	if drain == nil {
		return
	}
	old := draft.drain
	switch {
	case old == nil:
		*draft = reportDraft{}
	case !old.Started.Equal(drain.Started):
		previous := *old
		if previous.Outcome == "" {
			previous.Ended, previous.Outcome = drain.Started, pass.OutcomeCancelled
		}
		restored, hooks := !draft.restored.IsZero(), draft.hooks
		*draft = reportDraft{}
		if !restored {
			draft.previous, draft.previousHooks = &previous, hooks
		}
	case drain.Outcome != "" && old.Ended.Equal(drain.Ended) && old.Released.Equal(drain.Released) && slices.Equal(old.Pods, drain.Pods):
		return
	}
	draft.node, draft.drain, draft.hooks = cmp.Or(r.now.Node, r.opts.NodeName), drain, r.now.Hooks
	r.queuePodList(old)
	r.reports.put(*draft)
	if drain.Outcome != "" {
		select {
		case r.saveNow <- struct{}{}:
		default:
		}
	}
}

// queuePreviousReport saves how a drain really ended when the next began in the same pass.
// No status showed that end, so the drain was taken to be cancelled.
func (r *Reporter) queuePreviousReport(note pass.Note) {
	draft := &r.queued.draft
	if note.Kind != pass.NoteFinished || note.Drain == nil || draft.drain == nil || note.Drain.Started.Equal(draft.drain.Started) {
		return
	}
	draft.previous = note.Drain
	r.reports.put(*draft)
}

func (r *Reporter) queueRestore(note pass.Note) {
	draft := &r.queued.draft
	switch {
	case note.Kind == pass.NoteRestored && draft.restored.IsZero():
		draft.restored = note.At.UTC().Truncate(time.Millisecond)
	case note.Kind == pass.NoteMissing && !slices.Contains(draft.missing, note.Text):
		draft.missing = append(draft.missing, note.Text)
	default:
		return
	}
	r.reports.put(*draft)
}

// reportWriter writes reports, adding what an earlier process saved of the same drain.
type reportWriter struct {
	*Reporter
	// files is by the path for a drain's start.
	files         map[string]reportFile
	savedPrevious *pass.DrainStatus
}

// reportFile is where one drain's report is kept. A process that resumes a shutdown
// learns only from the Node that it belongs to a turn, and then moves it to the turn's file.
type reportFile struct {
	// started names the file, and movedFrom the one that it replaces, until that is removed.
	started, movedFrom time.Time
	// earlier is what those held before this process first wrote of the drain.
	earlier []*history.Report
}

func (w *reportWriter) write(ctx context.Context, draft reportDraft) error {
	if draft.previous != nil && draft.previous != w.savedPrevious {
		if err := w.save(reportDraft{node: draft.node, drain: draft.previous, hooks: draft.previousHooks}); err != nil {
			return err
		}
		w.savedPrevious = draft.previous
	}
	if err := w.save(draft); err != nil {
		return err
	}
	maps.DeleteFunc(w.files, func(path string, _ reportFile) bool {
		return !w.isPathOf(draft.drain, path) && !w.isPathOf(draft.previous, path)
	})
	if draft.drain != nil && draft.drain.Outcome == "" {
		select {
		case <-time.After(savePause):
		case <-w.saveNow:
		case <-ctx.Done():
		}
	}
	return nil
}

func (w *reportWriter) isPathOf(drain *pass.DrainStatus, path string) bool {
	return drain != nil && w.store.Path(drain.Started) == path
}

func (w *reportWriter) save(draft reportDraft) error {
	report := w.buildReport(draft)
	if report == nil {
		return nil
	}
	w.setLastDrain(report)
	if w.opts.StateDir == "" {
		return nil
	}
	if err := w.store.Save(report); err != nil || draft.drain == nil {
		return err
	}
	return w.removeMoved(draft.drain)
}

// removeMoved removes the file that a drain's report has moved from, if that is still to be done.
func (w *reportWriter) removeMoved(drain *pass.DrainStatus) error {
	file := w.fileOf(drain)
	if file.movedFrom.IsZero() {
		return nil
	}
	if err := w.store.Remove(file.movedFrom); err != nil {
		return err
	}
	file.movedFrom = time.Time{}
	w.files[w.store.Path(drain.Started)] = file
	return nil
}

// fileOf reads a drain's file when it first comes up.
func (w *reportWriter) fileOf(drain *pass.DrainStatus) reportFile {
	key, started := w.store.Path(drain.Started), history.StartOf(drain)
	file := w.files[key]
	if w.opts.StateDir != "" && w.store.Path(file.started) != w.store.Path(started) {
		file.started, file.movedFrom = started, file.started
		if earlier := w.readEarlier(started); earlier != nil {
			file.earlier = append(file.earlier, earlier)
		}
		w.files[key] = file
	}
	return file
}

func (w *reportWriter) buildReport(draft reportDraft) *history.Report {
	var report *history.Report
	if draft.drain == nil {
		// If the latest report already records another restore, this restore is of
		// a drain that left no report, such as one by bowout drain.
		if report = w.latest(); report == nil || !report.Restored.IsZero() && !report.Restored.Equal(draft.restored) {
			return nil
		}
	} else {
		report = history.FromDrain(draft.node, w.opts.BootID, draft.drain)
		for _, earlier := range w.fileOf(draft.drain).earlier {
			report.Inherit(earlier)
		}
	}
	report.AddHooks(draft.hooks)
	report.Restored, report.Missing = draft.restored, draft.missing
	return report
}

func (r *Reporter) latest() *history.Report {
	if r.opts.StateDir == "" {
		return nil
	}
	report, _ := r.store.Recent(1) // bowout report says what is wrong with it
	if report != nil && report.DryRun != nil {
		return nil // it is of no drain
	}
	return report
}

// loadLastDrain fills the last_drain metrics from the saved report, because a host
// goes down before Prometheus can scrape how its drain ended.
func (r *Reporter) loadLastDrain() {
	report := r.latest()
	if report == nil {
		return
	}
	if report.Outcome == "" && report.BootID != r.opts.BootID {
		// The host went down in mid-drain, so its real deadline came first.
		report.Outcome, report.Ended = pass.OutcomeDeadline, report.Started
	}
	r.setLastDrain(report)
}

func (r *Reporter) setLastDrain(report *history.Report) {
	last := drainSummary{
		started: report.Started, ended: report.Ended, outcome: report.Outcome,
		overrides: report.Overrides(), unconfirmed: report.Count(history.Unconfirmed), killed: report.Killed(),
		inPlace: report.StoppedInPlace(), longestHandover: report.LongestHandover(),
	}
	for i, end := range handoverEnds() {
		last.handovers[i] = report.Handovers(end)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last.outcome != "" && !last.started.Before(r.now.last.started) {
		r.now.last = last
	}
}

// queueHooks saves the results that come when the drain no longer changes, or in a later boot.
func (r *Reporter) queueHooks() {
	if draft := &r.queued.draft; !slices.Equal(draft.hooks, r.now.Hooks) {
		draft.hooks = r.now.Hooks
		r.reports.put(*draft)
	}
}

// queuePodList lists a drain's pods in the run directory whenever there are more. An agent that is killed
// before it has saved them in the report would otherwise lose those that are gone by its restart.
func (r *Reporter) queuePodList(previous *pass.DrainStatus) {
	draft := r.queued.draft
	listed := 0
	if previous != nil && previous.Started.Equal(draft.drain.Started) {
		listed = len(previous.Pods)
	}
	if r.opts.RunDir != "" && len(draft.drain.Pods) > listed {
		r.podList.put(draft)
	}
}

func (r *Reporter) writePodList(_ context.Context, draft reportDraft) error {
	list := history.FromDrain(draft.node, r.opts.BootID, draft.drain)
	// The list is read before it is first replaced, and its pods outlast a second crash.
	if earlier := r.earlierPodListOf(list.Started); earlier != nil {
		list.AddMissingPods(earlier)
	}
	return history.WritePodList(r.opts.RunDir, list)
}

func (r *Reporter) readPodList() *history.Report {
	if r.opts.RunDir == "" {
		return nil
	}
	list, _ := history.ReadPodList(r.opts.RunDir) // There is none before this boot's first drain.
	return list
}

// earlierPodListOf returns what an earlier process listed for the report that starts at a time, or nil.
func (r *Reporter) earlierPodListOf(started time.Time) *history.Report {
	if list := r.earlierPodList(); list != nil && r.store.Path(list.Started) == r.store.Path(started) {
		return list
	}
	return nil
}

// readEarlier returns all that an earlier process left of the report that starts at a time, or nil.
func (r *Reporter) readEarlier(started time.Time) *history.Report {
	saved, _ := history.Read(r.store.Path(started)) // If it is corrupt, only the earlier process's details are lost.
	list := r.earlierPodListOf(started)
	if saved == nil {
		return list
	}
	if list != nil {
		saved.AddMissingPods(list)
	}
	return saved
}

// diskTimeout is how long a report that must leave the host waits for the disk.
const diskTimeout = 200 * time.Millisecond

// outgoingReport is the report of a drain, for the Event and the webhook. It does not
// wait for the saved one, since the host is about to go and its disk may be dead.
func (r *Reporter) outgoingReport(node string, drain *pass.DrainStatus) *history.Report {
	report := history.FromDrain(node, r.opts.BootID, drain)
	if whole := !drain.Resumed && history.StartOf(drain).Equal(drain.Started); whole || r.opts.StateDir == "" {
		return report
	}
	// Only the disk knows of the pods that exited before this process began, or in a turn's drain.
	saved := make(chan *history.Report, 1)
	go func() {
		earlier, _ := history.Read(r.store.Path(history.StartOf(drain))) // without it, only those pods are lost
		saved <- earlier
	}()
	select {
	case earlier := <-saved:
		if earlier != nil {
			report.Inherit(earlier)
		}
	case <-time.After(diskTimeout):
	}
	return report
}
