package plan

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

const (
	// LongestPause keeps a kubelet from reporting its runtime down, which it does after 30 s.
	LongestPause = 20 * time.Second
	// longestCheckedPause ends, even by systemd's hand, before a health checker's 10 s.
	longestCheckedPause = 8 * time.Second
	// shortestHandoverTier is the least time of a tier that can spare some for a pause.
	shortestHandoverTier = 10 * time.Second
	// AutoMinHold is the time that load balancers get to drop a node, if nobody has said how long they need.
	AutoMinHold = 20 * time.Second
)

// Handover is the longest that the kubelet may be paused in this drain, or 0.
func (d Drain) Handover(policy Policy) time.Duration {
	switch {
	case !policy.AutoHandover:
		return policy.Handover
	case d.DownSince.IsZero() && !d.Reboot:
		return 0
	case d.ChecksKubelet:
		return longestCheckedPause
	}
	return policy.Handover
}

// MinHold is how long load balancers get to drop the node, or 0 if it is not going down.
func (d Drain) MinHold(policy Policy) time.Duration {
	if d.DownSince.IsZero() || policy.AutoMinHold && (!d.Balanced || d.OnlyNode) {
		return 0
	}
	return policy.MinHold
}

// RouteTime is how long requests may go on coming to a pod after a change of its Services' endpoints.
func (d Drain) RouteTime(policy Policy, backend model.Backend) time.Duration {
	if !backend.Local {
		return pass.RouteTime
	}
	balancer := policy.MinHold
	if policy.AutoMinHold {
		balancer = d.MinHold(policy)
		if longest := d.Handover(policy); longest > 0 {
			balancer = min(balancer, longest-pass.RouteTime) // a guess must not make every handover run out of time
		}
	}
	return max(pass.RouteTime, balancer)
}

// routedBy is when a pod must begin to stop, although requests may still come. A grace that is
// longer than a long tier, as an ingress controller's five minutes are, is cut anyway, and can spare a quarter of it.
func (w Window) routedBy(e *Entry) time.Time {
	if length := w.End.Sub(w.Start); e.Pod.Grace > length && length >= LongestPause {
		return w.Start.Add(length / 4)
	}
	return e.LastFullGrace
}

// HandoverVerdict says whether a pod should be evicted in a pause, or why not.
type HandoverVerdict int

// The verdicts.
const (
	HandsOver HandoverVerdict = iota
	// NeedsNoHandover serves nothing, or sleeps until its requests have gone elsewhere.
	NeedsNoHandover
	// OptsOut is annotated so.
	OptsOut
	// NothingToHandTo has no other endpoint, and no replacement can start while it lives.
	NothingToHandTo
	// RunsOnce is a sole replica that is not meant to run beside its replacement, and MayRunOnce one for which that is not known.
	RunsOnce
	MayRunOnce
)

// JudgeHandover goes by the pod and its Services alone, and not by whether there is time or a way.
func (d Drain) JudgeHandover(policy Policy, pod *model.Pod, backend model.Backend) HandoverVerdict {
	replaceable := backend.NoReplacement == ""
	// Kubernetes starts the replacement of an evicted pod at once, even a Job's, and whatever a Deployment's strategy.
	wouldRunTwice := backend.Sole && (replaceable || pod.OfJob() && !pod.Pinned)
	switch wish := pod.Annotations[model.HandoverKey]; {
	case len(backend.Services) == 0 && !backend.Unread:
		return NeedsNoHandover
	case wish == "false":
		return OptsOut
	case wish == "true":
		return HandsOver
	case pod.PreStopSleep >= d.RouteTime(policy, backend) && !backend.AwaitsReplacement():
		return NeedsNoHandover
	case backend.Only && !replaceable:
		return NothingToHandTo
	case wouldRunTwice && (pod.OfJob() || backend.Strategy == model.Recreate || backend.Strategy == model.NoSurge):
		return RunsOnce
	case wouldRunTwice && backend.Strategy == "" && policy.AutoHandover:
		return MayRunOnce
	}
	return HandsOver
}
