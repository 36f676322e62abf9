package model

import "fmt"

// The labels and annotations by which a pod asks for special treatment.
const (
	TierKey         = "bowout.dev/tier"
	BudgetsKey      = "bowout.dev/budgets"
	SurgeKey        = "bowout.dev/surge"
	HandoverKey     = "bowout.dev/handover"
	MirrorKey       = "kubernetes.io/config.mirror"
	ClusterAPIKey   = "cluster.x-k8s.io/drain"
	DSEvictionKey   = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	DaemonPodKey    = "cluster-autoscaler.kubernetes.io/daemonset-pod"
	SafeToEvictKey  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisruptKey = "karpenter.sh/do-not-disrupt"
)

// ReadsAnnotation reports whether the planner looks at an annotation. The others can be
// large, and need not be kept in memory.
func ReadsAnnotation(annotation string) bool {
	switch annotation {
	case TierKey, BudgetsKey, SurgeKey, HandoverKey, MirrorKey, DSEvictionKey, DaemonPodKey, SafeToEvictKey, DoNotDisruptKey:
		return true
	}
	return false
}

// BudgetMode says how long disruption budgets hold under a hard deadline.
type BudgetMode string

// The budget modes.
const (
	UntilDeadline BudgetMode = "until-deadline"
	Always        BudgetMode = "always"
	Ignore        BudgetMode = "ignore"
)

// ParseBudgetMode checks a mode, and lists the allowed ones if it is not one of them.
func ParseBudgetMode(text string) (BudgetMode, error) {
	if mode := BudgetMode(text); mode == UntilDeadline || mode == Always || mode == Ignore {
		return mode, nil
	}
	return "", fmt.Errorf("%.40q is not %s, %s or %s", text, UntilDeadline, Always, Ignore)
}

// IgnoredAnnotations explains each of the pod's annotations for budgets, surges and handovers that has no effect.
func (p *Pod) IgnoredAnnotations() (reasons []string) {
	if value, set := p.Annotations[BudgetsKey]; set {
		if _, err := ParseBudgetMode(value); err != nil {
			reasons = append(reasons, fmt.Sprintf("%s is ignored: %v", BudgetsKey, err))
		}
	}
	for _, key := range []string{SurgeKey, HandoverKey} {
		if value, set := p.Annotations[key]; set && value != "true" && value != "false" {
			reasons = append(reasons, fmt.Sprintf("%s is ignored: %.40q is not true or false", key, value))
		}
	}
	if p.Annotations[SurgeKey] == "true" && !p.WantsSurge() {
		reasons = append(reasons, SurgeKey+" is ignored: only a Deployment's pods can surge")
	}
	return reasons
}
