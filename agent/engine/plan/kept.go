package plan

import (
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

const reasonUnmanaged = "has no controller, so nothing would recreate it"

// whyKept says why an eviction would destroy what a plain reboot keeps, or is empty if it would not.
func whyKept(pod *model.Pod, policy Policy, drain Drain) string {
	switch {
	case drain.Manual, pod.MountsForDriver():
		// The command asks for the operator's consent, and a driver makes its pod again.
		return ""
	case pod.Unmanaged() && policy.Unmanaged != EvictPods:
		return reasonUnmanaged
	case !pod.HasData(), drain.hard() && !pod.Unmanaged() && pod.WhyNoRestart() != "":
		return ""
	case pod.Annotations[model.SafeToEvictKey] == "false":
		return "has emptyDir data, and is annotated " + model.SafeToEvictKey + "=false"
	case policy.EmptyDir == KeepPods:
		return "has emptyDir data, and emptydir-pods is keep"
	}
	return ""
}

// keep has a pod stopped in place if the host is about to go down, and otherwise leaves it running.
func (e *Entry) keep(why string, policy Policy, drain Drain) {
	pod := e.Pod
	switch {
	case drain.Reboot && !drain.hard() && pod.WhyNoRestart() != "" && !pod.Pending:
		e.remain(why + ", and could not start again after the reboot, since " + pod.WhyNoRestart())
		e.Verdict, e.kept = model.Hold, true
	case !drain.hard():
		e.remain(why)
		e.stopsUnasked = drain.Reboot
	case drain.mayStopInPlace(policy):
		e.kept = true
		if e.Verdict != model.Hold {
			e.Reason = why
		}
	case drain.KubeletShutdown:
		e.leave(why + ", and is left to the kubelet's own shutdown")
	default:
		held := e.Verdict == model.Hold && !pod.BudgetPassed
		e.remain(why + ", and is left to systemd, since there is no way to stop it in place")
		if e.stopsUnasked = !held; held {
			e.Verdict = model.Hold
		}
	}
}

// askBudgets has the drain wait for the budget of each pod that it leaves to the shutdown.
func (p *planner) askBudgets() {
	for i := range p.Entries {
		if e := &p.Entries[i]; e.stopsUnasked && !e.Pod.BudgetPassed {
			e.Verdict, e.AsksBudget, e.kept = model.Hold, true, true
		}
	}
}

// supportGoesFirst reports whether app-support may be evicted while the last workloads still run. Those are away until
// the boot, and a kept one needs the kubelet stopped, with which an eviction is better done. What they may depend on waits.
func (p *planner) supportGoesFirst() bool {
	last, hasVolumes := 0, false
	for i := range p.Entries {
		if e := &p.Entries[i]; e.Tier == model.Apps && e.pending() && (e.kept || p.lateness(e) == onLocalVolume) {
			last, hasVolumes = last+1, hasVolumes || e.Pod.HasVolumes()
		}
	}
	if last < p.Stages[model.Apps].Pending {
		return false
	}
	return !slices.ContainsFunc(p.Entries, func(e Entry) bool {
		return e.Tier == model.AppSupport && e.Unasked() && (e.tierOverridden || hasVolumes && servesStorage(e.Pod))
	})
}

// lateness orders the workloads of a tier.
type lateness int

const (
	movable lateness = iota
	pinned
	onLocalVolume
	keptInPlace
)

func (p *planner) lateness(e *Entry) lateness {
	switch {
	case e.Tier >= model.Daemons || p.drain.InPlace != "" || p.drain.KubeletShutdown:
		return movable
	case e.kept:
		return keptInPlace
	case p.drain.DownSince.IsZero(), e.Pod.Unmanaged(): // it is not away until the boot
		return movable
	case e.Pod.LocalVolume:
		return onLocalVolume
	case e.Pod.Pinned && len(e.Pod.Claims) == 0: // a remote volume's unmount and detach would delay every later tier
		return pinned
	}
	return movable
}

// longestBehindSupport leaves a pod on a local volume the time that its own budget may need, if one in app-support is held up.
const longestBehindSupport = 15 * time.Second

// queueLate has a workload that is away until the boot run for as long as others are leaving.
// Unlike a rank it takes no time from them: at its own last safe moment it goes regardless.
func (p *planner) queueLate() {
	earliest := slices.Repeat([]lateness{keptInPlace}, int(model.TierCount))
	for i := range p.Entries {
		if e := &p.Entries[i]; e.pending() {
			earliest[e.Tier] = min(earliest[e.Tier], p.lateness(e))
		}
	}
	for i := range p.Entries {
		e := &p.Entries[i]
		until := e.LastSafe
		if !e.kept {
			// Its eviction costs the others nothing, as a stop of the kubelet would.
			until = when.Earlier(until, e.LastFullGrace)
		}
		if !e.Unasked() || p.drain.hard() && !p.now.Before(until) {
			continue
		}
		late := p.lateness(e)
		behindSupport := p.supportFirst && late >= onLocalVolume && late > earliest[model.AppSupport]
		if behindSupport && late == onLocalVolume {
			givesUp := p.Stages[model.AppSupport].Start.Add(longestBehindSupport)
			behindSupport = p.now.Before(givesUp)
			p.changesAt(givesUp)
		}
		behindOthers := late > earliest[e.Tier] || behindSupport || late == keptInPlace && p.drain.VolumesBusy
		// A notice can be withdrawn.
		awaitsShutdown := e.kept && e.Method == model.InPlace && !p.drain.Shutdown
		if behindOthers || awaitsShutdown {
			e.Queued = true
			p.changesAt(until)
		}
		p.AwaitsShutdown = p.AwaitsShutdown || awaitsShutdown && !behindOthers && p.Stages[e.Tier].Open
	}
}
