package plan

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

// graceSlack is how far a grace may overrun its tier. Graces are whole seconds,
// so without it a request sent a millisecond late would lose a full second.
const graceSlack = 250 * time.Millisecond

// schedule gives each tier its window and opens those whose turn has come.
func (p *planner) schedule() {
	turn := true   // whether every earlier tier has exited or used up its time
	start := p.now // the forecast start of the next tier
	for tier := range model.TierCount {
		stage := &p.Stages[tier]
		stage.Window = p.drain.Opened[tier]
		stage.Open = !stage.Start.IsZero()
		if stage.Pending == 0 {
			continue
		}
		switch {
		case stage.Open:
		case p.racesKubelet(tier):
			stage.Window, stage.Open = p.firstWindow(tier, p.now, true)
		case tier == model.AppSupport && p.supportFirst && (turn || p.Stages[model.Apps].Open):
			stage.Window, stage.Open = p.firstWindow(tier, p.now, true)
		default:
			stage.Window, stage.Open = p.firstWindow(tier, start, turn)
		}
		finish := stage.Start.Add(stage.need(stage.Start))
		if p.drain.hard() {
			if stage.Open && !p.now.Before(stage.End) {
				continue
			}
			finish = when.Earlier(finish, stage.End)
			p.changesAt(stage.End)
		}
		turn, start = false, when.Later(start, finish)
	}
	p.finish()
}

// racesKubelet reports whether a tier's pods would be killed in place, and left
// as dead objects, if they waited for their turn.
func (p *planner) racesKubelet(tier model.Tier) bool {
	return p.drain.KubeletShutdown && tier <= model.AppSupport
}

// firstWindow times a tier that has not begun and could start at start.
func (p *planner) firstWindow(tier model.Tier, start time.Time, turn bool) (window Window, open bool) {
	gates := CheckGates(p.Gates, p.beforeTier(tier), p.now)
	open = turn && !p.waits(gates)
	window.Start = when.Later(start, gates.NotBefore)
	if p.drain.hard() {
		window.End = p.drain.Release().Add(-p.reserve(tier, window.Start))
		if tier == model.Apps && open {
			// Its time has run since the start, even if a crash or an outage kept it from opening.
			window.Start = when.Later(p.drain.Start, gates.NotBefore)
		}
	}
	return window, open
}

// finish decides whether anything is left to wait for.
func (p *planner) finish() {
	if slices.ContainsFunc(p.Stages[:], func(s Stage) bool { return s.Pending > 0 }) {
		return
	}
	p.Drained = !p.waits(CheckGates(p.Gates, Step{Point: BeforeEnd}, p.now))
}

// need is how long the tier's pods may take if it starts at start.
func (s *Stage) need(start time.Time) time.Duration {
	return max(s.longest, s.graceEnds.Sub(start))
}

// pool is the most that later tiers may share: a third of the time.
func (p *planner) pool() time.Duration {
	third := max(0, p.drain.Release().Sub(p.drain.Start)/3)
	// A kept pod has the kubelet stopped before the later tiers begin.
	if !p.drain.Shutdown && slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.kept && e.Method == model.InPlace }) {
		return min(third, longestBeforeShutdown)
	}
	return third
}

// latestStart is when only the reserve of a tier and of those after it is left.
func (p *planner) latestStart(tier model.Tier) time.Time {
	var needed time.Duration
	for _, stage := range p.Stages[tier:] {
		needed += min(stage.longest, p.pool())
	}
	return p.drain.Release().Add(-min(needed, p.pool()))
}

// reserve is the time that a tier starting at start must leave to later ones.
// They get what they need out of the pool; if less than that is left, because
// earlier tiers used their time, this tier and they share it evenly.
func (p *planner) reserve(tier model.Tier, start time.Time) time.Duration {
	left := max(0, p.drain.Release().Sub(start))
	var needs []time.Duration
	for _, stage := range p.Stages[tier:] {
		needs = append(needs, min(stage.need(start), left))
	}
	level := fairShare(left, needs)
	var reserved time.Duration
	for _, need := range needs[1:] {
		reserved += min(need, level)
	}
	return min(reserved, p.pool())
}

// fairShare is the most that any one need gets when total is shared evenly and
// what the small ones do not use passes to the rest.
func fairShare(total time.Duration, needs []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(needs))
	for i, need := range sorted {
		if share := total / time.Duration(len(sorted)-i); need > share {
			return share
		}
		total -= need
	}
	return sorted[len(sorted)-1]
}

// lastSafe is when only a grace is left, but not before a third of the window.
func (w Window) lastSafe(grace time.Duration) time.Time {
	return when.Later(w.End.Add(-grace), w.Start.Add(w.End.Sub(w.Start)/3))
}

// setTimes fills in the grace and the last safe moment of a pod that is still to stop.
func (p *planner) setTimes(entry *Entry) {
	if !entry.pending() {
		return
	}
	own := cmp.Or(p.policy.Command.Grace, ownGrace(entry.Pod))
	if entry.Verdict == model.Wait {
		own = max(entry.Pod.Granted, time.Second)
	}
	entry.Grace = own
	if !p.drain.hard() {
		return
	}
	stage := p.Stages[entry.Tier]
	from := when.Later(p.now, stage.Start)
	if entry.Verdict == model.Wait {
		from = p.now // it does not wait for its tier
	}
	left := stage.End.Sub(from) + graceSlack
	if left < time.Second {
		// Its tier's time is gone. Overlapping the next tier beats being killed at once.
		left = p.drain.Release().Sub(from)
	}
	// Later ranks of the tier get their share of what is left.
	needs := p.rankNeeds(entry.Tier, entry.rank)
	if sum(needs[1:]) > 0 {
		left = fairShare(left, needs)
	}
	window := Window{stage.Start, stage.End.Add(-min(sum(needs[1:]), stage.End.Sub(stage.Start)/2))}
	entry.Grace = max(time.Second, min(own, left.Truncate(time.Second)))
	entry.LastSafe, entry.LastFullGrace = window.lastSafe(p.graceAtOverride(entry)), window.End.Add(-own)

	entry.RoutedBy, entry.NoTimeToHandOver = window.routedBy(entry), stage.End.Sub(stage.Start) < shortestHandoverTier
	switch {
	case entry.budgets == model.Always, entry.Verdict == model.Wait, p.drain.InPlace != "" && entry.Method == model.InPlace:
		return
	case entry.budgets == model.Ignore:
		entry.Override, entry.OverrideReason = stage.Start, "budgets is set to ignore"
	case p.racesKubelet(entry.Tier):
		entry.Override, entry.OverrideReason = stage.Start, "the kubelet's own shutdown is about to kill it"
	case p.drain.OnlyNode && (entry.Verdict != model.Hold || entry.AsksBudget):
		entry.Override, entry.OverrideReason = stage.Start, "this is the cluster's only node"
	default:
		entry.Override, entry.OverrideReason = entry.LastSafe, "the last safe moment before the deadline has come"
	}
	if stage.Open {
		p.changesAt(entry.Override)
	}
}

// ownGrace is never 0, which would remove the object while the containers run.
func ownGrace(pod *model.Pod) time.Duration { return max(pod.Grace, time.Second) }
