package gate

import (
	"bowout/internal/tier"
	"bowout/internal/when"
)

// minHold keeps the network, and then the host, for load balancers that are slow to drop the node.
//
// A balancer that probes the service proxy notices nothing until that has stopped.
// So the proxy goes first where it can, and the time counts from then.
func minHold(f Facts, s Step) wait {
	if f.DownSince.IsZero() || f.MinHold <= 0 {
		return wait{}
	}
	w := wait{reason: "min-hold to pass", until: when.Later(f.DownSince, f.ProxyStopped).Add(f.MinHold)}
	switch network := s.Tier == tier.Network; {
	case s.Point == BeforeEnd:
	case s.Point == BeforeTier && network && !f.ProxyGoesFirst:
		w.latest = s.LatestStart[s.Tier]
	case s.Point == BeforeRequest && network && !s.Proxy && !f.ProxyStopped.IsZero():
		w.latest = s.LastSafe
	default:
		return wait{}
	}
	return w
}
