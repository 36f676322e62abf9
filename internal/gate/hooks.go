package gate

import (
	"time"

	"bowout/internal/tier"
)

// Hooks names, for each point of a drain, the host's hook that it waits for, if any.
type Hooks struct {
	Before, Drained string
	// DrainedSince is when the drain reached that point, or zero.
	DrainedSince time.Time
}

// HookTimes is when hooks may run. The times are zero with no hard deadline.
type HookTimes struct {
	// WorkloadsOver is true once the workloads' tiers have exited or used up their time.
	WorkloadsOver bool
	// BeforeBy and DrainedBy are when the drain goes on regardless.
	BeforeBy, DrainedBy time.Time
}

// beforeHooks keeps every pod, and the end of a drain that has none.
func beforeHooks(f Facts, s Step) wait {
	// The kubelet's own shutdown would kill workloads that waited.
	racesKubelet := f.KubeletShutdown && s.Point == BeforeTier && s.Tier < tier.Daemons
	if s.Point == BeforeRequest || racesKubelet {
		return wait{}
	}
	return wait{reason: f.Hooks.Before, latest: f.HookTimes.BeforeBy}
}

// drainedHooks keeps the per-node pods, and the end.
func drainedHooks(f Facts, s Step) wait {
	if s.Point == BeforeEnd || s.Point == BeforeTier && s.Tier >= tier.Daemons {
		return wait{reason: f.Hooks.Drained, latest: f.HookTimes.DrainedBy}
	}
	return wait{}
}
