package recovery

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// deletion is the delete of one dead pod.
type deletion struct {
	// sent stays true unless the delete fails.
	sent  bool
	retry pass.Retry
}

// deadOn reports whether a shutdown left a pod dead on a node, and its controller
// has replaced it. A Job's failed pods are its history, and stay.
func deadOn(node string, pod *model.Pod) bool {
	dead := pod.Finished && pod.KilledByShutdown && !pod.Terminating()
	replaced := !slices.Contains([]string{"", "Job", "BroadcastJob"}, pod.Owner.Kind)
	return dead && replaced && pod.Node == node && !pod.Exempt()
}

func (r *Recovery) deleteDeadPods(p *pass.Pass, pods []*model.Pod, node string) {
	deletions := map[string]*deletion{}
	for _, pod := range pods {
		if !deadOn(node, pod) {
			continue
		}
		d := cmp.Or(r.deletions[pod.UID], &deletion{})
		deletions[pod.UID] = d
		retryDue := p.DueOrWake(d.retry.At)
		if !d.sent && retryDue {
			d.sent = true
			p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: time.Second, Delete: true})
			p.Tell(pass.NoteCleared, "deleting %s, which a shutdown left dead", pod.ID())
		}
	}
	r.deletions = deletions
}

func (r *Recovery) answered(p *pass.Pass, e pass.Answered) {
	d := r.deletions[e.Stop.UID]
	if d == nil || !pass.IsFault(e.Answer.Kind) {
		return
	}
	d.sent = false
	d.retry.Fail(p, time.Second, time.Hour)
	p.Warn(pass.NoteHealth, problem.Warn(problem.DeadPodRemains,
		"cannot delete the dead pod "+e.Stop.Namespace+"/"+e.Stop.Name+", and will try again: "+e.Answer.Detail, ""))
}
