package drain

import (
	"bowout/internal/pass"
	"bowout/internal/problem"
)

// surge has a pod's ReplicaSet start its replacement first, if the pod asks for that
// and a budget has refused its eviction. The budget then opens once the replacement is
// Ready, so nothing more is needed here. internal/recovery sees to a surge that outlives its drain.
func (pod *pod) surge(p *pass.Pass) {
	if pod.WantsSurge() && !pod.Surging && !pod.requests.surgeAsked {
		pod.requests.surgeAsked = true
		p.Do(pass.Surge{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name})
	}
}

func (pod *pod) surged(p *pass.Pass, answer pass.Answer) {
	switch answer.Kind {
	case pass.Accepted:
		pod.tell(p, pass.NoteWaiting, "is taken from its ReplicaSet, so that its replacement starts before it is evicted")
	case pass.Forbidden:
		p.Warn(pass.NoteWaiting, problem.Warn(problem.SurgeFailed, pod.ID()+" asks for a surge, which cannot be done: "+answer.Detail, ""))
	default:
		pod.requests.surgeAsked = false // the next refusal tries again
	}
}
