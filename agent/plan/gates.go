package plan

import (
	"slices"

	"bowout/internal/gate"
)

func (p *planner) gateFacts() gate.Facts {
	policy, drain := p.policy, p.drain
	proxyGoesFirst := slices.ContainsFunc(p.Entries, func(e Entry) bool {
		return e.Tier == Network && e.rank == rankFirst && e.pending()
	})
	// Once the first tier of per-node pods has begun, the others follow it at once.
	begun := slices.ContainsFunc(drain.Opened[Daemons:], func(w Window) bool { return !w.Start.IsZero() })
	return gate.Facts{
		Node: drain.Object, Hard: drain.hard(), DownSince: drain.DownSince, Settle: policy.Settle, MinHold: policy.MinHold,
		KubeletShutdown: drain.KubeletShutdown, DaemonsLate: drain.DaemonsLate && !begun,
		VolumesBusy: drain.VolumesBusy, LosesVolumes: drain.Daemons || drain.Reboot,
		ProxyGoesFirst: proxyGoesFirst, ProxyStopped: drain.ProxyStopped, Hooks: drain.Hooks, HookTimes: p.hookTimes(),
	}
}

// beforeTier is the step that opens a tier, with the times by which a wait must end.
func (p *planner) beforeTier(tier Tier) gate.Step {
	step := gate.Step{Point: gate.BeforeTier, Tier: tier}
	if !p.drain.hard() {
		return step
	}
	window := Window{p.drain.Start, p.drain.Release().Add(-p.reserve(tier, p.drain.Start))}
	step.Start, step.End, step.LastSafe = window.Start, window.End, window.lastSafe(p.Stages[tier].longest)
	for each := range TierCount {
		step.LatestStart[each] = p.latestStart(each)
	}
	return step
}

// waits puts what the gates say into the plan, and reports whether one is closed.
func (p *planner) waits(gates gate.Result) bool {
	if gates.Waiting == "" {
		return false
	}
	p.Waiting = gates.Waiting
	p.changesAt(gates.Next)
	return true
}
