package reboot

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/text"
)

// recovery follows what a turn has disturbed until it is well again.
//
// The node must be well for a whole soak. Its workloads must have been whole before the soak and again after it, but need
// not stay so: other nodes' turns take from the same workloads and send their pods here, and could keep this one from ever ending.
type recovery struct {
	// readySince is when the node was first Ready with nothing to keep its per-node pods off.
	readySince time.Time
	// wasReady has the UIDs of the pods that have been Ready here. One that is no longer has failed, and is not just starting.
	wasReady map[string]bool
	// soakFrom is zero until the workloads have been whole once. whole is how many counts have been since.
	soakFrom time.Time
	whole    int
	// repeated is true once a soak has ended with a workload short.
	repeated bool
	recount  question[pass.Recounted]
}

// awaitRecovery completes "waiting for ...", or is empty once all has recovered. unwell says what the node itself lacks.
func (s *Source) awaitRecovery(p *pass.Pass, f facts, unwell string, soak time.Duration) string {
	r := &s.claim.recovery
	starting, failed := r.unreadyPods(f)
	if unwell = cmp.Or(unwell, failed); unwell != "" {
		*r = recovery{readySince: r.readySince, wasReady: r.wasReady, repeated: r.repeated}
		return unwell
	}
	if r.soakFrom.IsZero() {
		if short := cmp.Or(starting, r.awaitCounts(p, f.state.Counts)); short != "" {
			return short
		}
		r.soakFrom, r.whole = p.Now, 0
	}
	if !p.DueOrWake(r.soakFrom.Add(soak)) {
		return "reboot-soak to pass"
	}
	short := r.awaitCounts(p, f.state.Counts)
	// A pod may be bound only after the soak has begun, so that is repeated once. It is again if no other turn can be the reason.
	countFell := short != "" && !r.recount.answered.IsZero()
	if (starting != "" || countFell) && !r.repeated || countFell && s.settings.Limit.OnlyOne() {
		r.soakFrom, r.repeated = time.Time{}, true
	}
	return cmp.Or(starting, short)
}

// awaitCounts asks for one count at a time, so that a long wait costs the same for any number of them.
func (r *recovery) awaitCounts(p *pass.Pass, counts []model.HealthyCount) string {
	const uncounted = "its budgets and Services to be counted"
	for q := &r.recount; r.whole < len(counts); r.whole++ {
		count, short := counts[r.whole], ""
		switch answer := q.answer; {
		case q.answered.IsZero():
			short = uncounted
		case answer.Problem != "":
			short = "a count of " + count.String() + ": " + answer.Problem
		case !answer.Gone:
			short = count.Shortfall(answer.Count)
		}
		if !q.await(p, short, pass.Recount{Count: count}) {
			return cmp.Or(short, uncounted)
		}
		*q = question[pass.Recounted]{}
	}
	return ""
}

// unwell completes "waiting for ...", if the node is not yet as it was before its reboot.
func (s *Source) unwell(f facts) string {
	unready, _ := perNodeNotBack(f)
	switch {
	case !f.Node.Ready() || s.goingDown:
		return "the node to be Ready"
	case !f.Listed:
		return "a list of the node's pods"
	case f.Marks.Restoring || !f.Marks.Settled:
		return "the node to be restored"
	case len(unready) > 0:
		return text.Few(unready) + " to be Ready"
	}
	return ""
}

// awaitDaemonSets reports whether those that have no pod on the node have had their time, and names them.
func (r *recovery) awaitDaemonSets(p *pass.Pass, f facts) (absent []string, over bool) {
	if !f.Node.Ready() || f.Node.Marks.Tainted {
		r.readySince = time.Time{}
		return nil, false
	}
	r.readySince = cmp.Or(r.readySince, p.Now)
	if _, absent = perNodeNotBack(f); len(absent) == 0 {
		return nil, true
	}
	return absent, p.DueOrWake(r.readySince.Add(pass.DaemonSetTimeout))
}

// perNodeNotBack sorts out those that were Ready before the reboot, or are new, and are not Ready. absent are DaemonSets with no pod here.
func perNodeNotBack(f facts) (unready, absent []string) {
	present := perNode(f.Pods)
	names := f.state.PerNode
	if f.state.Broken != nil {
		isOld := func(name string) bool { return slices.Contains(f.state.Broken, name) }
		names = union(names, slices.DeleteFunc(unreadyDaemonSets(f.Pods), isOld))
	}
	for _, name := range names {
		static := strings.HasSuffix(name, "-"+f.Node.Name)
		switch ready, there := present[name]; {
		case ready:
		case there || static:
			unready = append(unready, name)
		default:
			absent = append(absent, name)
		}
	}
	return unready, absent
}

// perNode says of each DaemonSet and static pod on the node whether it is Ready.
func perNode(pods []*model.Pod) map[string]bool {
	ready := map[string]bool{}
	for _, pod := range pods {
		switch name := pod.Namespace + "/" + pod.Owner.Name; {
		case pod.Terminating():
		case pod.Mirror():
			ready[pod.ID()] = pod.Ready
		case pod.Owner.Kind == "DaemonSet":
			ready[name] = ready[name] || pod.Ready
		}
	}
	return ready
}

// withPerNode adds how the per-node pods are now. One that was Ready earlier in the turn must come back even if an update has broken it since.
func withPerNode(state model.RebootState, pods []*model.Pod) model.RebootState {
	state.PerNode = union(state.PerNode, namesOfReady(perNode(pods)))
	state.Broken = append([]string{}, union(state.Broken, unreadyDaemonSets(pods))...)
	return state
}

func unreadyDaemonSets(pods []*model.Pod) (names []string) {
	for _, pod := range pods {
		if pod.Owner.Kind == "DaemonSet" && !pod.Ready {
			names = append(names, controllerOf(pod))
		}
	}
	return names
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func namesOfReady(ready map[string]bool) []string {
	maps.DeleteFunc(ready, func(_ string, ready bool) bool { return !ready })
	return slices.Sorted(maps.Keys(ready))
}

// controllerOf names a ReplicaSet and not its Deployment, so that a bad release which lands on the node halts nothing.
func controllerOf(pod *model.Pod) string {
	return pod.Namespace + "/" + cmp.Or(pod.Owner.Name, pod.Name)
}

// readyWorkloads names the controllers all of whose pods on the node are Ready. One that is broken already holds nothing up.
func readyWorkloads(pods []*model.Pod) []string {
	ready := map[string]bool{}
	for _, pod := range pods {
		if others, seen := ready[controllerOf(pod)]; pod.Lasting() {
			ready[controllerOf(pod)] = pod.Ready && (others || !seen)
		}
	}
	return namesOfReady(ready)
}

// unreadyPods completes "waiting for ..." for the pods of such controllers that are on the node, and not Ready.
// That takes no rights, and sees pods that have no budget or Service.
func (r *recovery) unreadyPods(f facts) (starting, failed string) {
	if r.wasReady == nil {
		r.wasReady = map[string]bool{}
	}
	var unready []string
	anyFailed := false
	for _, pod := range f.Pods {
		switch {
		case !pod.Lasting() || !slices.Contains(f.state.Workloads, controllerOf(pod)):
		case pod.Ready:
			r.wasReady[pod.UID] = true
		default:
			unready, anyFailed = append(unready, pod.ID()), anyFailed || r.wasReady[pod.UID]
		}
	}
	slices.Sort(unready)
	switch waiting := text.Few(unready) + " to be Ready"; {
	case anyFailed:
		return "", waiting
	case len(unready) > 0:
		return waiting, ""
	}
	return "", ""
}
