package plan

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

// lateDaemons keeps per-node pods until only their reserve is left, on a host that stays up until its deadline.
func lateDaemons(f GateFacts, s Step) gateWait {
	if s.Point != BeforeTier || s.Tier < model.Daemons || !f.DaemonsLate || !f.Hard {
		return gateWait{}
	}
	return gateWait{reason: "the shutdown, before per-node pods are stopped", until: s.LatestStart[model.Daemons]}
}

// balancer keeps what minHold might, until it is known whether the cluster has a load balancer.
func balancer(f GateFacts, s Step) gateWait {
	if f.BalancerAnswerBy.IsZero() || s.Point != BeforeEnd && (s.Point != BeforeTier || s.Tier != model.Network) {
		return gateWait{}
	}
	return gateWait{reason: "the Services to be listed", latest: when.Soonest(f.BalancerAnswerBy, s.LatestStart[s.Tier])}
}

// minHold keeps the network, and then the host, for load balancers that are slow to drop the node.
//
// A balancer that probes the service proxy notices nothing until that has stopped.
// So the proxy goes first where it can, and the time counts from then.
func minHold(f GateFacts, s Step) gateWait {
	if f.DownSince.IsZero() || f.MinHold <= 0 {
		return gateWait{}
	}
	w := gateWait{reason: "min-hold to pass", until: when.Later(f.DownSince, f.ProxyStopped).Add(f.MinHold)}
	switch network := s.Tier == model.Network; {
	case s.Point == BeforeEnd:
	case s.Point == BeforeTier && network && !f.ProxyGoesFirst:
		w.latest = s.LatestStart[s.Tier]
	case s.Point == BeforeRequest && network && !s.Proxy && !f.ProxyStopped.IsZero():
		w.latest = s.LastSafe
	default:
		return gateWait{}
	}
	return w
}

// sealTimeout is how long the seal's write may go unanswered under a hard deadline.
const sealTimeout = time.Second

// seal keeps a per-node pod until the taint and the seal are on, or its controller would recreate it at once.
func seal(f GateFacts, s Step) gateWait {
	if !s.PerNode || f.SealAsked.IsZero() {
		return gateWait{}
	}
	w := gateWait{reason: "the seal to be written"}
	if f.Hard {
		w.latest = f.SealAsked.Add(min(sealTimeout, s.End.Sub(s.Start)/4))
	}
	return w
}

// leastAfterSettle is the time that a tier must have left for settle to be waited out.
const leastAfterSettle = 2 * time.Second

// settle gives load balancers time to drop the node before its first pod stops.
//
// The time comes out of the tier's own. If too little of that would be left, the
// wait ends at the tier's last safe moment instead: in a tier of 60 s whose pods
// ask for 10 s of grace, a settle of 5 min ends after 50 s.
func settle(f GateFacts, s Step) gateWait {
	if s.Point != BeforeTier || f.DownSince.IsZero() || f.Settle <= 0 || f.KubeletShutdown {
		return gateWait{}
	}
	w := gateWait{reason: "load balancers to settle", until: f.DownSince.Add(f.Settle)}
	if s.End.Sub(w.until) < leastAfterSettle {
		w.latest = s.LastSafe
	}
	return w
}

// volumes keeps every tier after the workloads, and then the host, until the volumes of
// stopped pods are unmounted. Any pod of those tiers may be what serves one.
func volumes(f GateFacts, s Step) gateWait {
	// The kubelet's own shutdown would kill app-support pods that waited.
	serves := s.Tier == model.AppSupport && !f.KubeletShutdown || s.Tier > model.AppSupport
	if f.VolumesBusy && (s.Point == BeforeTier && serves || s.Point == BeforeEnd && f.LosesVolumes) {
		return gateWait{reason: "volumes to be unmounted", latest: s.LatestStart[s.Tier]}
	}
	return gateWait{}
}
