package plan

import (
	"slices"

	"bowout/agent/model"
)

// WhyLost is the reason to stop all pods in place that the API server's return undoes.
const WhyLost = "the API server is lost"

// WhyAllInPlace is the reason to stop every pod in place, or is empty if there is none.
func (d Drain) WhyAllInPlace(policy Policy, apiLost bool) string {
	switch {
	case !d.Shutdown || d.NoWay:
		return ""
	case d.PowerCut:
		return "bowout poweroff asked for it"
	case !policy.InPlace.allowed():
		return ""
	case policy.InPlace == InPlaceAlways:
		return "stop-in-place is always"
	case apiLost:
		return WhyLost
	case d.OnlyNode:
		return "this is the cluster's only node"
	}
	return ""
}

// MayStopKubelet reports whether the agent may take the kubelet's place in this drain.
func (d Drain) MayStopKubelet(policy Policy) bool {
	return d.KubeletStopped || d.hard() && !d.NoWay && policy.InPlace.allowed()
}

// mayStopInPlace is false under the kubelet's own shutdown, which ends every pod, so that there is no object to keep.
func (d Drain) mayStopInPlace(policy Policy) bool {
	return d.KubeletStopped || d.MayStopKubelet(policy) && !d.KubeletShutdown
}

func (m InPlaceMode) allowed() bool { return m == InPlaceAuto || m == InPlaceAlways }

// chooseMethods says how each pod that is still to be asked is stopped.
func (p *planner) chooseMethods() {
	drain := p.drain
	// The kubelet runs for as long as a pod would lose its preStop hook without it.
	hookAtStake := drain.Costs.Hooks && slices.ContainsFunc(p.Entries, func(e Entry) bool {
		return e.Pod.HasPreStop && e.Tier != model.Network && !e.kept && (e.Unasked() || e.Verdict == model.Wait)
	})
	endsShutdown := drain.Shutdown && drain.mayStopInPlace(p.policy)
	for i := range p.Entries {
		e := &p.Entries[i]
		if !e.Unasked() || e.Remains {
			continue
		}
		// With the kubelet stopped, no replacement can start on the dying node.
		e.StopsKubelet = endsShutdown && e.Tier >= model.Daemons && !hookAtStake
		switch {
		case drain.KubeletStopped && e.Pod.Undeletable, e.Pod.Static, e.Pod.Mirror():
			e.Method, e.StopsKubelet = model.InPlace, true
		case drain.InPlace != "" && e.Movable && e.Pod.WhyNoRestart() != "" && !drain.NoAPI:
			e.Method, e.budgets = model.Eviction, model.Ignore
		case drain.InPlace != "", drain.NoAPI:
			e.Method, e.StopsKubelet = model.InPlace, true
			// A workload's budget that can no longer be asked may be closed.
			e.AsksBudget = drain.InPlace == "" && !e.Pod.PerNode() && e.Verdict != model.Hold
		case e.kept, e.StopsKubelet && drain.Costs.API:
			e.Method, e.StopsKubelet, e.AsksBudget = model.InPlace, true, e.Verdict != model.Hold
		case endsShutdown && e.Tier == model.Network:
			// A new CNI pod would have to pass admission, and a webhook needs the CNI.
			e.Method, e.StopsKubelet = model.InPlace, true
		case p.policy.Command.Delete:
			e.Method = model.Deletion
		default:
			e.Method = model.Eviction
		}
		if why := e.Pod.WhyNoRestart(); why != "" && (e.Method == model.InPlace || drain.InPlace != "") {
			e.Reason += "; cannot start again in place, since " + why
		}
	}
}

// awaitsExits reports whether a shutdown can do without the kubelet's teardown of the evicted pods, which takes seconds on a full node.
// A pod with volumes needs that, and so may a StatefulSet's, whose replacement can ask for the same address.
func (p *planner) awaitsExits() bool {
	drain := p.drain
	freeToStop := drain.Shutdown && !drain.KubeletStopped && drain.mayStopInPlace(p.policy) && drain.Costs == model.KubeletCosts{}
	needsKubelet := func(e Entry) bool {
		if e.Verdict == model.Wait {
			return e.Pod.HasVolumes() || e.Pod.Owner.Kind == "StatefulSet"
		}
		return e.Verdict == model.Hold || e.Verdict == model.Evict && (e.Tier < model.Daemons || e.AsksBudget)
	}
	return freeToStop && !drain.VolumesBusy && drain.Hooks.Before == "" && drain.Hooks.Drained == "" && !slices.ContainsFunc(p.Entries, needsKubelet)
}
