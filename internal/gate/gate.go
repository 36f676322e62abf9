// Package gate holds every reason for a drain to wait that is not a pod. A gate
// is a function of the facts and has no state, so a forecast and a drain wait alike.
package gate

import (
	"time"

	"bowout/internal/node"
	"bowout/internal/tier"
	"bowout/internal/when"
)

// gates lists them all. Of two that wait for an event, the later one gives the reason.
func gates() []gate {
	return []gate{
		settle,
		volumes,
		seal,
		minHold,
		lateDaemons,
		drainedHooks,
		beforeHooks,
	}
}

// gate returns what a step must wait for, or the zero wait.
type gate func(Facts, Step) wait

type wait struct {
	// reason completes "waiting for ...".
	reason string
	// until is when the wait is over, or zero if only a change in the facts ends it.
	until time.Time
	// latest is when the drain goes on regardless, or zero if it never does.
	latest time.Time
}

// Facts are what a gate may go by.
type Facts struct {
	// Node is nil in a forecast, and if the Node is gone.
	Node *node.Node
	// Hard is true if the drain has a hard deadline.
	Hard bool
	// DownSince is zero unless the node is going down. Settle and MinHold count from it.
	DownSince       time.Time
	Settle, MinHold time.Duration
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
	Hooks     Hooks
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
	Tier  tier.Tier
	// PerNode is true before the eviction of a per-node pod, and Proxy before any request for the service proxy.
	PerNode, Proxy bool

	// The times are zero with no hard deadline, and at BeforeEnd.

	// Start and End are the time that the tier may use.
	Start, End time.Time
	// LastSafe is when only the longest grace is left of that time, or before a request the pod's own.
	LastSafe time.Time
	// LatestStart is, for each tier, when only its reserve and that of later tiers is left. It is set at BeforeTier.
	LatestStart [tier.Count]time.Time
}

// Result is what the gates together say of a step.
type Result struct {
	// Waiting completes "waiting for ...". It is empty if the step may go ahead.
	Waiting string
	// NotBefore is the end of the longest wait that has a known end, even if that has passed.
	NotBefore time.Time
	// Next is when time alone ends a wait, or zero.
	Next time.Time
}

// Check asks every gate about a step.
func Check(facts Facts, step Step, now time.Time) Result {
	var result Result
	var timed, open wait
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
