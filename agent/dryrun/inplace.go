package dryrun

import (
	"maps"

	"bowout/agent/plan"
)

// whyAllLeft is why a pod is left when it can be neither evicted nor stopped in place.
func (f Facts) whyAllLeft() string {
	if f.HostUp != nil {
		return "there is no API server to evict it, and only a shutdown stops pods in place"
	}
	if f.NoWay {
		return "there is no API server to evict it, and no way to stop it in place"
	}
	return "there is no API server to evict it, and stop-in-place is never"
}

// asOnHost returns the pods as the container runtime has them: each mirror is the static pod that it stands for.
func asOnHost(pods []*plan.Pod) []*plan.Pod {
	onHost := make([]*plan.Pod, len(pods))
	for i, pod := range pods {
		onHost[i] = pod
		if pod.Mirror() {
			static := *pod
			static.Static, static.Annotations = true, maps.Clone(pod.Annotations)
			delete(static.Annotations, "kubernetes.io/config.mirror")
			onHost[i] = &static
		}
	}
	return onHost
}

// leaveAll is what becomes of a plan that nothing can carry out.
func leaveAll(planned *plan.Plan, reason string) {
	for i := range planned.Entries {
		if e := &planned.Entries[i]; e.Unasked() {
			planned.Stages[e.Tier].Pending--
			e.Verdict, e.Reason, e.Method = plan.Leave, reason, ""
		}
	}
}
