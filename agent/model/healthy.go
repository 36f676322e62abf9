package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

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
	// Scales are the workloads that had a pod on the node and can be read, as deployments/web.
	Scales []string `json:"scales,omitempty"`
	// Replicas are those of a budget's Scales. Its Expected may be no more than the pods that exist.
	Replicas int `json:"replicas,omitempty"`
	// Families are those of the pods on the node, if each has one. A Service's count is then of these alone.
	Families []string `json:"families,omitempty"`
}

func (c HealthyCount) String() string { return "the " + c.Kind + " " + c.Namespace + "/" + c.Name }

// Shortfall completes "waiting for ...", unless a later count shows that this one has recovered.
func (c HealthyCount) Shortfall(later HealthyCount) string {
	// The replicas that were scaled away may have been the unhealthy ones, or only some of those that a Service has.
	scaledAway := max(0, c.Expected-later.Expected)
	want := max(c.Healthy-scaledAway, min(c.Healthy, later.Expected))
	want = max(want, min(c.Healthy, c.Replicas)-max(0, c.Replicas-later.Replicas))
	if later.Healthy >= want {
		return ""
	}
	return fmt.Sprintf("%s to recover: %d of %d pods are healthy", c, later.Healthy, want)
}

// SamePods reports whether two counts follow the same workloads.
func (c HealthyCount) SamePods(other HealthyCount) bool {
	return c.Namespace == other.Namespace && slices.Equal(c.Scales, other.Scales) && slices.Equal(c.Families, other.Families)
}

// Includes reports whether a pod of that name is counted.
func (c HealthyCount) Includes(pod string) bool {
	return len(c.Families) == 0 || slices.Contains(c.Families, familyOf(pod))
}

// podSuffix is what tells a controller's pods apart, after the hash of their template if they have one. A hash has only these ten characters.
var podSuffix = regexp.MustCompile(`(-[4-9bcdf]{4,10})?-[^-]+$`)

// familyOf is what the names of a workload's pods have in common: db-* for a StatefulSet's, and web-*-* for a Deployment's.
func familyOf(pod string) string {
	return podSuffix.ReplaceAllStringFunc(pod, func(suffix string) string { return strings.Repeat("-*", strings.Count(suffix, "-")) })
}

// FamiliesOf returns nil unless every pod is named after its controller, so that its replacement will be too.
func FamiliesOf(pods []Pod) (families []string) {
	const longest = 58 // a longer name may be cut short in the next revision
	for i := range pods {
		suffix, named := strings.CutPrefix(pods[i].Name, pods[i].Owner.Name+"-")
		if !named || strings.Contains(suffix, "-") || len(pods[i].Name) > longest {
			return nil
		}
		families = append(families, familyOf(pods[i].Name))
	}
	slices.Sort(families)
	return slices.Compact(families)
}

// Lasting reports whether the pod is a workload's, and is meant to run until it is stopped.
func (p *Pod) Lasting() bool {
	runsOnce := p.OfJob() || p.Unmanaged() && p.RestartPolicy != ""
	return !runsOnce && !p.PerNode() && !p.Exempt() && !p.Finished && !p.Terminating()
}
