package plan

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// gates lists them all. Of two that wait for an event, the later one gives the reason.
func gates() []gate {
	return []gate{
		settle,
		volumes,
		seal,
		balancer,
		minHold,
		lateDaemons,
		drainedHooks,
		beforeHooks,
	}
}

// gate returns what a step must wait for, or the zero wait.
type gate func(GateFacts, Step) gateWait

type gateWait struct {
	// reason completes "waiting for ...".
	reason string
	// until is when the wait is over, or zero if only a change in the facts ends it.
	until time.Time
	// latest is when the drain goes on regardless, or zero if it never does.
	latest time.Time
}

// GateFacts are what a gate may go by.
type GateFacts struct {
	// Node is nil in a forecast, and if the Node is gone.
	Node *model.Node
	// Hard is true if the drain has a hard deadline.
	Hard bool
	// DownSince is zero unless the node is going down. Settle and MinHold count from it.
	DownSince       time.Time
	Settle, MinHold time.Duration
	// BalancerAnswerBy is zero unless MinHold depends on an answer that is still to come.
	BalancerAnswerBy time.Time
	// KubeletShutdown is true if the kubelet is stopping the pods at the same time.
	KubeletShutdown bool
	// VolumesBusy is true while stopped pods have volumes in use. LosesVolumes is true if no unmount can follow the drain's end.
	VolumesBusy, LosesVolumes bool
	// DaemonsLate is true while per-node pods should run for as long as they can.
	DaemonsLate bool
	// ProxyGoesFirst is true while the service proxy is still to stop. ProxyStopped is when it did.
	ProxyGoesFirst bool
	ProxyStopped   time.Time
	// SealAsked is when the seal was asked for, while it is still being written.
	SealAsked time.Time
	// Hooks are those still to end, and HookTimes is when they may run.
	Hooks     pass.AwaitedHooks
	HookTimes HookTimes
}

// Point is a place in a drain where it can wait.
type Point int

// The points.
const (
	// BeforeTier comes once every earlier tier is done.
	BeforeTier Point = iota
	// BeforeRequest comes in an open tier, before one pod is asked to stop.
	BeforeRequest
	// BeforeEnd comes once no pod is left. Only the deadline cuts a wait short there.
	BeforeEnd
)

// Step is what a drain is about to do.
type Step struct {
	Point Point
	Tier  model.Tier
	// PerNode is true before the eviction of a per-node pod, and Proxy before any request for the service proxy.
	PerNode, Proxy bool

	// The times are zero with no hard deadline, and at BeforeEnd.

	// Start and End are the time that the tier may use.
	Start, End time.Time
	// LastSafe is when only the longest grace is left of that time, or before a request the pod's own.
	LastSafe time.Time
	// LatestStart is, for each tier, when only its reserve and that of later tiers is left. It is set at BeforeTier.
	LatestStart [model.TierCount]time.Time
}

// GateResult is what the gates together say of a step.
type GateResult struct {
	// Waiting completes "waiting for ...". It is empty if the step may go ahead.
	Waiting string
	// NotBefore is the end of the longest wait that has a known end, even if that has passed.
	NotBefore time.Time
	// Next is when time alone ends a wait, or zero.
	Next time.Time
}

// CheckGates asks every gate about a step.
func CheckGates(facts GateFacts, step Step, now time.Time) GateResult {
	var result GateResult
	var timed, open gateWait
	for _, gate := range gates() {
		switch w := gate(facts, step); {
		case w.reason == "":
		case w.until.IsZero():
			if w.latest.IsZero() || now.Before(w.latest) {
				open = w
			}
		case when.Soonest(w.until, w.latest).After(result.NotBefore):
			timed, result.NotBefore = w, when.Soonest(w.until, w.latest)
		}
	}
	if now.Before(result.NotBefore) {
		result.Waiting, result.Next = timed.reason, result.NotBefore
	}
	if open.reason != "" {
		result.Waiting, result.Next = open.reason, when.Soonest(result.Next, open.latest)
	}
	return result
}

func (p *planner) gateFacts() GateFacts {
	policy, drain := p.policy, p.drain
	proxyGoesFirst := slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.proxyGoesFirst() && e.pending() })
	// Once the first tier of per-node pods has begun, the others follow it at once.
	begun := slices.ContainsFunc(drain.Opened[model.Daemons:], func(w Window) bool { return !w.Start.IsZero() })
	return GateFacts{
		Node: drain.Object, Hard: drain.hard(), DownSince: drain.DownSince, Settle: policy.Settle, MinHold: drain.MinHold(policy), BalancerAnswerBy: drain.BalancerAnswerBy,
		KubeletShutdown: drain.KubeletShutdown, DaemonsLate: drain.DaemonsLate && !begun,
		VolumesBusy: drain.VolumesBusy, LosesVolumes: drain.Daemons || drain.Reboot,
		ProxyGoesFirst: proxyGoesFirst, ProxyStopped: drain.ProxyStopped, Hooks: drain.Hooks, HookTimes: p.hookTimes(),
	}
}

// beforeTier is the step that opens a tier, with the times by which a wait must end.
func (p *planner) beforeTier(tier model.Tier) Step {
	step := Step{Point: BeforeTier, Tier: tier}
	if !p.drain.hard() {
		return step
	}
	window := Window{p.drain.Start, p.drain.Release().Add(-p.reserve(tier, p.drain.Start))}
	step.Start, step.End, step.LastSafe = window.Start, window.End, window.lastSafe(p.Stages[tier].longest)
	for each := range model.TierCount {
		step.LatestStart[each] = p.latestStart(each)
	}
	return step
}

// waits puts what the gates say into the plan, and reports whether one is closed.
func (p *planner) waits(gates GateResult) bool {
	if gates.Waiting == "" {
		return false
	}
	p.Waiting = gates.Waiting
	p.changesAt(gates.Next)
	return true
}
