package gate

import "bowout/internal/tier"

// minHold keeps the network, and then the host, for load balancers that are slow to drop the node.
func minHold(f Facts, s Step) wait {
	applies := s.Point == BeforeTier && s.Tier == tier.Network || s.Point == BeforeEnd
	if !applies || f.DownSince.IsZero() {
		return wait{}
	}
	return wait{reason: "min-hold to pass", until: f.DownSince.Add(f.MinHold), latest: s.LatestStart[s.Tier]}
}
