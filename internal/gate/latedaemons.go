package gate

import "bowout/internal/tier"

// lateDaemons keeps per-node pods until only their reserve is left, on a host that stays up until its deadline.
func lateDaemons(f Facts, s Step) wait {
	if s.Point != BeforeTier || s.Tier < tier.Daemons || !f.DaemonsLate || !f.Hard {
		return wait{}
	}
	return wait{reason: "the shutdown, before per-node pods are stopped", until: s.LatestStart[tier.Daemons]}
}
