package plan

import (
	"fmt"
	"strings"
	"time"

	"bowout/agent/model"
)

// TierOverride is a value of the tier label or of a rule: a tier's name, "skip" or "wait".
type TierOverride string

const (
	overrideSkip TierOverride = "skip"
	overrideWait TierOverride = "wait"
)

// ParseTierOverride checks an override, and lists the allowed ones if it is not one of them.
func ParseTierOverride(text string) (TierOverride, error) {
	override := TierOverride(text)
	if _, ok := model.TierNamed(text); ok || override == overrideSkip || override == overrideWait {
		return override, nil
	}
	return "", fmt.Errorf("%q is not a tier: use %s, skip or wait", text, strings.Join(model.TierNames(), ", "))
}

// Rule gives an override to the pods that it matches.
type Rule struct {
	// TierOverride and Budgets may each be empty. For each, the first rule that matches and has one counts.
	TierOverride TierOverride
	Budgets      model.BudgetMode
	// Matches reports whether the rule applies to a pod.
	Matches func(namespace string, labels map[string]string) bool
}

// InPlaceMode says when pods are stopped in place in a shutdown. The zero value means never.
type InPlaceMode string

// The modes of stopping in place.
const (
	InPlaceAuto   InPlaceMode = "auto"
	InPlaceAlways InPlaceMode = "always"
	InPlaceNever  InPlaceMode = "never"
)

// Treatment is what a drain does with pods that an eviction would cost something.
type Treatment string

// The treatments.
const (
	EvictPods Treatment = "evict"
	// KeepPods stops them in place as the host goes down, and leaves them running until then.
	KeepPods Treatment = "keep"
	SkipPods Treatment = "skip"
)

// Policy is the operator's settings for a drain.
type Policy struct {
	Budgets model.BudgetMode
	InPlace InPlaceMode
	// Rules are tried in order. A pod's own label or annotation beats them.
	Rules []Rule
	// Unmanaged is for pods with no controller, and is KeepPods unless set. EmptyDir is for
	// pods with an emptyDir on disk, and is EvictPods unless set.
	Unmanaged, EmptyDir Treatment
	// EvictControlPlaneNetwork stops the network tier on a control-plane node too.
	EvictControlPlaneNetwork bool
	// Handover is the longest that the kubelet is paused for evicted pods to go on serving, or 0.
	Handover time.Duration
	// AutoHandover and AutoMinHold leave it to the drain whether Handover and MinHold apply.
	AutoHandover, AutoMinHold bool
	// Settle delays the first eviction on a node that is going down.
	Settle time.Duration
	// MinHold delays the network tier, and the release, on a node that is going down.
	MinHold time.Duration
	Command Command
}
