package recovery

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// orphan is a pod that a surge took from its ReplicaSet, and that no drain is going to evict.
type orphan struct {
	// givingBack is true once its eviction has been refused, as it is until the replacement is Ready.
	givingBack bool
	// sent stays true unless the request fails.
	sent    bool
	retry   pass.Retry
	failure problem.Problem
}

// finishSurges leaves one copy of each such pod: the replacement if the budget allows that, and otherwise the pod.
func (r *Recovery) finishSurges(p *pass.Pass, pods []*model.Pod, view pass.View) {
	// A command that is draining the node looks after its own surges.
	commandUnderWay := slices.ContainsFunc(view.Recorded(), func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer == model.ByCommand && !c.Done })
	orphans := map[string]*orphan{}
	for _, pod := range pods {
		if !pod.Surging || pod.Terminating() || pod.Node != view.Name || commandUnderWay {
			continue
		}
		o := cmp.Or(r.orphans[pod.UID], &orphan{})
		orphans[pod.UID] = o
		retryDue := p.DueOrWake(o.retry.At)
		if o.sent || !retryDue {
			continue
		}
		o.sent = true
		if o.givingBack {
			p.Do(pass.Surge{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Undo: true})
		} else {
			p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: max(pod.Grace, time.Second)})
		}
	}
	r.orphans = orphans
}

func (r *Recovery) orphanEvicted(p *pass.Pass, e pass.Answered) {
	o, id := r.orphans[e.Stop.UID], e.Stop.Namespace+"/"+e.Stop.Name
	switch kind := e.Answer.Kind; {
	case o == nil || o.givingBack || e.Stop.DryRun || e.Stop.Confirm:
	case kind == pass.Accepted:
		p.Tell(pass.NoteCleared, "evicted %s, to finish its surge", id)
	case pass.NotHeard(kind) || kind == pass.Overloaded || kind == pass.ServerError:
		o.sent = false
		o.retry.Fail(p, time.Second/4, pass.MaxBackoff)
	default:
		o.givingBack, o.sent = true, false
	}
}

func (r *Recovery) orphanGivenBack(p *pass.Pass, e pass.Surged) {
	o, id := r.orphans[e.Surge.UID], e.Surge.Namespace+"/"+e.Surge.Name
	switch {
	case !e.Surge.Undo:
	case e.Answer.Kind == pass.Accepted:
		p.Tell(pass.NoteCleared, "gave %s back to its ReplicaSet, since the drain ended before it could be evicted", id)
	case o != nil:
		p.WarnOnce(pass.NoteHealth, &o.failure, problem.Warn(problem.SurgeFailed, "cannot give "+id+" back to its ReplicaSet, and will try again: "+e.Answer.Detail, ""))
		o.givingBack, o.sent = false, false // its replacement may be Ready by then
		o.retry.Fail(p, time.Second/4, time.Minute)
	}
}
