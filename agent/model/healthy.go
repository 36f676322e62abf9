package model

import "fmt"

// The kinds of HealthyCount.
const (
	BudgetCount  = "budget"
	ServiceCount = "Service"
)

// HealthyCount is how many healthy pods a disruption budget or a Service has.
type HealthyCount struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Healthy   int    `json:"healthy"`
	// Expected falls as a workload is scaled down. For a Service it is the replicas of Scales.
	Expected int `json:"expected,omitempty"`
	// Scales are the workloads behind a Service that had a pod on the node and can be read, as deployments/web.
	Scales []string `json:"scales,omitempty"`
}

func (c HealthyCount) String() string { return "the " + c.Kind + " " + c.Namespace + "/" + c.Name }

// Shortfall completes "waiting for ...", unless a later count shows that this one has recovered.
func (c HealthyCount) Shortfall(later HealthyCount) string {
	// The replicas that were scaled away may have been the unhealthy ones, or only some of those that a Service has.
	scaledAway := max(0, c.Expected-later.Expected)
	want := max(c.Healthy-scaledAway, min(c.Healthy, later.Expected))
	if later.Healthy >= want {
		return ""
	}
	return fmt.Sprintf("%s to recover: %d of %d pods are healthy", c, later.Healthy, want)
}

// Lasting reports whether the pod is a workload's, and is meant to run until it is stopped.
func (p *Pod) Lasting() bool {
	runsOnce := p.OfJob() || p.Unmanaged() && p.RestartPolicy != ""
	return !runsOnce && !p.PerNode() && !p.Exempt() && !p.Finished && !p.Terminating()
}
