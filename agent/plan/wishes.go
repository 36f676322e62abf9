package plan

import "fmt"

// ParseBudgetMode checks a mode, and lists the allowed ones if it is not one of them.
func ParseBudgetMode(text string) (BudgetMode, error) {
	if mode := BudgetMode(text); mode == UntilDeadline || mode == Always || mode == Ignore {
		return mode, nil
	}
	return "", fmt.Errorf("%.40q is not %s, %s or %s", text, UntilDeadline, Always, Ignore)
}

// IgnoredWishes explains each of the pod's annotations for budgets and surges that has no effect.
func (p *Pod) IgnoredWishes() (reasons []string) {
	if value, set := p.Annotations[budgetsKey]; set {
		if _, err := ParseBudgetMode(value); err != nil {
			reasons = append(reasons, fmt.Sprintf("%s is ignored: %v", budgetsKey, err))
		}
	}
	switch value, set := p.Annotations[surgeKey]; {
	case set && value != "true" && value != "false":
		reasons = append(reasons, fmt.Sprintf("%s is ignored: %.40q is not true or false", surgeKey, value))
	case value == "true" && !p.WantsSurge():
		reasons = append(reasons, surgeKey+" is ignored: only a Deployment's pods can surge")
	}
	return reasons
}

// WhyNoReplacement says why none can be ready elsewhere while the pod lives, as far as the pod itself shows.
func (p *Pod) WhyNoReplacement() string {
	switch {
	case p.Unmanaged():
		return "nothing replaces a pod with no controller"
	case p.PerNode() || p.Pinned:
		return "its replacement can only run on this node"
	case p.Owner.Kind == "StatefulSet" || p.Owner.Kind == "Job":
		return "a " + p.Owner.Kind + " may replace it only once it is gone"
	}
	return ""
}
