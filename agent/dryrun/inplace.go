package dryrun

import (
	"maps"

	"bowout/agent/plan"
	"bowout/internal/pass"
)

// whyAllLeft is why a pod is left when it can be neither evicted nor stopped in place.
func (f Facts) whyAllLeft() string {
	if f.HostUp != nil {
		return "there is no API server to evict it, and only a shutdown stops pods in place"
	}
	return "there is no API server to evict it, and stop-in-place is never"
}

func (f Facts) mayStopInPlace() bool {
	return f.HostUp == nil && (f.PowerCut || f.Policy.InPlace == plan.InPlaceAuto || f.Policy.InPlace == plan.InPlaceAlways)
}

// whyAllInPlace is empty unless every pod would be stopped in place.
func (f Facts) whyAllInPlace() string {
	switch {
	case !f.mayStopInPlace():
		return ""
	case f.PowerCut:
		return "bowout poweroff asked for it"
	case f.NoAPIServer:
		return "the API server is lost"
	case f.Policy.InPlace == plan.InPlaceAlways:
		return "stop-in-place is always"
	case f.OnlyNode:
		return "this is the cluster's only node"
	}
	return ""
}

// method is how a pod would be asked to stop, or empty if it would not be.
func (f Facts) method(entry *plan.Entry) pass.Method {
	switch {
	case !entry.Unasked():
		return ""
	case f.whyAllInPlace() != "", f.mayStopInPlace() && entry.Tier == plan.Network:
		return pass.InPlace
	}
	return pass.Eviction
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
			e.Verdict, e.Reason, e.Grace = plan.Leave, reason, 0
		}
	}
}
