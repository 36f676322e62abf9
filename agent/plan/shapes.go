package plan

import (
	"cmp"
	"slices"
	"time"
)

// guestShutdown is the least in which a virtual machine that could not be migrated is shut down.
const guestShutdown = 30 * time.Second

// placeShape gives the known shapes their place.
func (e *Entry) placeShape(policy Policy, drain Drain) {
	switch pod := e.Pod; {
	case carriesAPIAddress(pod) && drain.ControlPlane:
		e.Tier, e.Reason = Network, "may carry the API server's address"
	// Under a notice the workloads leave long before, and the controller goes on serving other nodes' until the shutdown.
	case isIngress(pod) && !drain.DaemonsLate:
		e.Tier, e.rank, e.Reason = Apps, rankFirst, "ingress controller, which stops while the applications behind it run"
	case pod.ServiceProxy() && e.Tier == Network && policy.MinHold > 0 && !drain.DownSince.IsZero():
		e.rank, e.Reason = rankFirst, "service proxy, which stops before min-hold so that health checks fail"
	}
}

// appName is the name by which charts and installers label a pod.
func appName(pod *Pod) string {
	return cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["k8s-app"], pod.Labels["app"], pod.Labels["name"])
}

// isIngress reports whether a per-node pod passes requests from outside on to other pods.
func isIngress(pod *Pod) bool {
	controllers := []string{"ingress-nginx", "rke2-ingress-nginx", "nginx-ingress", "traefik", "rke2-traefik", "haproxy-ingress", "kubernetes-ingress", "kong", "contour", "envoy"}
	return pod.PerNode() && slices.Contains(controllers, appName(pod))
}

// carriesAPIAddress reports whether a per-node pod holds the virtual address of the API server.
func carriesAPIAddress(pod *Pod) bool {
	return pod.PerNode() && slices.Contains([]string{"kube-vip", "kube-vip-ds"}, appName(pod))
}

// ServiceProxy reports whether the pod is kube-proxy, whose rules go on forwarding once it has stopped.
func (p *Pod) ServiceProxy() bool { return p.PerNode() && appName(p) == "kube-proxy" }

// graceAtOverride is the least grace that is kept for a pod whose eviction is refused.
func graceAtOverride(pod *Pod) time.Duration {
	// A KubeVirt launcher is refused for as long as its guest is being migrated, which is worth all the time that there is.
	if pod.Labels["kubevirt.io"] == "virt-launcher" {
		return min(ownGrace(pod), guestShutdown)
	}
	return ownGrace(pod)
}
