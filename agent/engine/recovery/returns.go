package recovery

import (
	"cmp"
	"fmt"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

const (
	// soonestSurvey gives controllers time to act after a restore.
	soonestSurvey = 5 * time.Second
	// latestSurvey is how long per-node workloads get to come back.
	latestSurvey = 30 * time.Second
)

func (r *Recovery) checkReturns(p *pass.Pass, pods []*model.Pod) {
	if !p.DueOrWake(r.restoredAt.Add(soonestSurvey)) {
		return
	}
	returns := CheckDaemonPodsReturned(r.restored, pods)
	if !returns.Complete() {
		if !p.DueOrWake(r.restoredAt.Add(latestSurvey)) {
			return
		}
	}
	r.restored = nil
	if len(returns.Back) > 0 {
		p.Tell(pass.NoteReturned, "%s", returns)
	}
	warnMissing(p, returns.Unready)
	p.Do(returns.Survey)
}

func warnMissing(p *pass.Pass, missing []pass.MissingWorkload) {
	for _, absence := range missing {
		p.Warn(pass.NoteMissing, problem.Warn(problem.PerNodePodMissing, absence.String(), ""))
	}
}

// DaemonPodReturns sorts the per-node workloads that a drain evicted by what has become of them.
type DaemonPodReturns struct {
	Back []model.Workload
	// Unready have a pod on the node that is not ready.
	Unready []pass.MissingWorkload
	// Survey asks after those that have none.
	Survey pass.Survey
}

// CheckDaemonPodsReturned compares the record of a restored node with the pods on it now.
func CheckDaemonPodsReturned(record *model.Record, pods []*model.Pod) DaemonPodReturns {
	returns := DaemonPodReturns{Survey: pass.Survey{Since: record.Since}}
	podOf := map[model.Workload]*model.Pod{}
	for _, pod := range pods {
		if workload := model.ControllerOf(pod); pod.PerNode() && !pod.Terminating() && (podOf[workload] == nil || pod.Ready) {
			podOf[workload] = pod
			returns.Survey.Present = append(returns.Survey.Present, workload)
		}
	}
	for _, workload := range record.PerNode {
		workload.Critical, workload.Extra = false, "" // they would keep the workload from matching its pod
		switch pod := podOf[workload]; {
		case pod == nil:
			returns.Survey.Absent = append(returns.Survey.Absent, workload)
		case pod.Ready || pod.Finished && workload.Kind == "BroadcastJob":
			returns.Back = append(returns.Back, workload)
		default:
			reason := "its pod " + pod.Name + " is not ready: " + cmp.Or(pod.Trouble, "it is still starting")
			returns.Unready = append(returns.Unready, pass.MissingWorkload{Workload: workload, Reason: reason})
		}
	}
	return returns
}

// Complete reports whether all are back.
func (r DaemonPodReturns) Complete() bool { return len(r.Unready)+len(r.Survey.Absent) == 0 }

// String names those that are back.
func (r DaemonPodReturns) String() string {
	names := make([]string, len(r.Back))
	for i, workload := range r.Back {
		names[i] = workload.Namespace + "/" + workload.Name
	}
	all := len(r.Back) + len(r.Unready) + len(r.Survey.Absent)
	return fmt.Sprintf("%d of %s came back: %s", len(r.Back), text.Count(all, "per-node workload"), text.Few(names))
}
