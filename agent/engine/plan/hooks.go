package plan

import (
	"cmp"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

// hookMargin leaves time to kill a hook, and to record the drain's end, before the release.
const hookMargin = time.Second / 2

// hookTimes takes the hooks' time out of the workloads'.
func (p *planner) hookTimes() HookTimes {
	times, drain := HookTimes{WorkloadsOver: true}, p.drain
	if drain.hard() {
		times.BeforeBy = p.perNodeHookLimit(drain.Start)
		times.DrainedBy = p.perNodeHookLimit(when.Later(drain.Start, cmp.Or(drain.Hooks.DrainedSince, p.now)))
	}
	tiers := model.Daemons
	if drain.Reboot && !drain.hard() && !drain.Daemons {
		tiers, times.AfterAllTiers = model.TierCount, true
	}
	for tier := range tiers {
		stage, end := &p.Stages[tier], drain.Opened[tier].End
		if stage.Pending == 0 {
			continue
		}
		times.WorkloadsOver = times.WorkloadsOver && !end.IsZero() && !p.now.Before(end)
		if drain.hard() {
			window := Window{drain.Start, drain.Release().Add(-p.reserve(tier, drain.Start))}
			times.BeforeBy = when.Earlier(times.BeforeBy, window.lastSafe(stage.need(drain.Start)))
		}
	}
	return times
}

// perNodeHookLimit is when hooks that begin at start must have ended for the per-node pods' sake.
//
// That is when only those pods' graces are left. Graces that are too long for the window would leave
// a hook nothing, so it always gets half of the time until only their reserve is left, and never more than all of it.
func (p *planner) perNodeHookLimit(start time.Time) time.Time {
	graces := p.drain.Release()
	for _, stage := range p.Stages[model.Daemons:] {
		graces = graces.Add(-stage.longest)
	}
	reserve := when.Earlier(p.latestStart(model.Daemons), p.drain.Release().Add(-hookMargin))
	return when.Earlier(reserve, when.Later(graces, start.Add(reserve.Sub(start)/2)))
}

// HookTimes is when hooks may run. The times are zero with no hard deadline.
type HookTimes struct {
	// WorkloadsOver is true once the workloads' tiers have exited or used up their time.
	WorkloadsOver bool
	// AfterAllTiers is true in a turn, which evicts only workloads, whatever their tier.
	AfterAllTiers bool
	// BeforeBy and DrainedBy are when the drain goes on regardless.
	BeforeBy, DrainedBy time.Time
}

// beforeHooks keeps every pod, and the end of a drain that has none.
func beforeHooks(f GateFacts, s Step) gateWait {
	// The kubelet's own shutdown would kill workloads that waited.
	racesKubelet := f.KubeletShutdown && s.Point == BeforeTier && s.Tier < model.Daemons
	if s.Point == BeforeRequest || racesKubelet {
		return gateWait{}
	}
	return gateWait{reason: f.Hooks.Before, latest: f.HookTimes.BeforeBy}
}

// drainedHooks keeps the per-node pods, and the end.
func drainedHooks(f GateFacts, s Step) gateWait {
	if s.Point == BeforeEnd || s.Point == BeforeTier && s.Tier >= model.Daemons && !f.HookTimes.AfterAllTiers {
		return gateWait{reason: f.Hooks.Drained, latest: f.HookTimes.DrainedBy}
	}
	return gateWait{}
}
