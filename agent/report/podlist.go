package report

import (
	"context"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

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
