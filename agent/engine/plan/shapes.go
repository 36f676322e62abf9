package plan

import (
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// guestShutdown is the least in which a virtual machine that could not be migrated is shut
	// down, or a database's primary that could not be switched over.
	guestShutdown = 30 * time.Second
	// longestBeforeShutdown bounds a stop in place that a notice begins, and the tiers after it, since
	// Kubernetes evicts the pods of a node that has had no kubelet for five minutes.
	longestBeforeShutdown = 2 * time.Minute
)

// placeShape gives the known shapes their place.
func (e *Entry) placeShape(policy Policy, drain Drain) {
	switch pod := e.Pod; {
	case carriesAPIAddress(pod) && drain.ControlPlane:
		e.Tier, e.Reason = model.Network, "may carry the API server's address"
	case pod.Ingress() && drain.InPlace != "":
		e.Tier, e.rank, e.Reason = model.Apps, rankFirst, "ingress controller, which stops while the applications behind it run"
	case pod.Ingress():
		e.Tier, e.rank, e.Reason = model.Daemons, rankFirst, "ingress controller, which serves until the workloads have moved"
	case pod.ServiceProxy() && (e.Tier == model.Network || !pod.PerNode()) && drain.MinHold(policy) > 0:
		e.Tier, e.rank, e.Reason = model.Network, rankFirst, "service proxy, which stops before min-hold so that health checks fail"
	}
}

// proxyGoesFirst reports whether the pod is a service proxy that stops before min-hold.
func (e *Entry) proxyGoesFirst() bool { return e.Tier == model.Network && e.rank == rankFirst }

// carriesAPIAddress reports whether a per-node pod holds the virtual address of the API server.
func carriesAPIAddress(pod *model.Pod) bool {
	return pod.PerNode() && slices.Contains([]string{"kube-vip", "kube-vip-ds"}, model.AppName(pod))
}

// isPrimary reports whether a database's operator labels the pod as the one that takes writes.
func isPrimary(pod *model.Pod) bool {
	return slices.ContainsFunc([]string{"cnpg.io/instanceRole", "spilo-role", "postgres-operator.crunchydata.com/role"}, func(key string) bool {
		return pod.Labels[key] == "primary" || pod.Labels[key] == "master"
	})
}

// graceAtOverride is the least grace that is kept for a pod whose eviction is refused.
func (p *planner) graceAtOverride(e *Entry) time.Duration {
	switch own := ownGrace(e.Pod); {
	case e.Pod.Labels["kubevirt.io"] == "virt-launcher", isPrimary(e.Pod):
		// These are refused for as long as they are being moved, which is worth all the time that there is.
		return min(own, guestShutdown)
	case e.kept && !p.drain.Shutdown:
		return min(own, longestBeforeShutdown)
	default:
		return own
	}
}

// overridePrimariesLast has the other pods of a tier overridden a second before its primaries, since deleting one can lose writes.
func (p *planner) overridePrimariesLast() {
	var first [model.TierCount]time.Time
	for i := range p.Entries {
		if e := &p.Entries[i]; isPrimary(e.Pod) && e.Override.Equal(e.LastSafe) {
			first[e.Tier] = when.Soonest(first[e.Tier], e.Override)
		}
	}
	for i := range p.Entries {
		e := &p.Entries[i]
		if before := first[e.Tier].Add(-time.Second); !first[e.Tier].IsZero() && !isPrimary(e.Pod) && e.Verdict == model.Evict && e.Override.After(before) {
			e.Override = before
			p.changesAt(before)
		}
	}
}
