package gate

import "time"

// leastAfterSettle is the time that a tier must have left for settle to be waited out.
const leastAfterSettle = 2 * time.Second

// settle gives load balancers time to drop the node before its first pod stops.
//
// The time comes out of the tier's own. If too little of that would be left, the
// wait ends at the tier's last safe moment instead: in a tier of 60 s whose pods
// ask for 10 s of grace, a settle of 5 min ends after 50 s.
func settle(f Facts, s Step) wait {
	if s.Point != BeforeTier || f.DownSince.IsZero() || f.Settle <= 0 || f.KubeletShutdown {
		return wait{}
	}
	w := wait{reason: "load balancers to settle", until: f.DownSince.Add(f.Settle)}
	if s.End.Sub(w.until) < leastAfterSettle {
		w.latest = s.LastSafe
	}
	return w
}
