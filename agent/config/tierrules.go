package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

const (
	tierRules    = "tier-rules"
	anyNamespace = "*"
)

// parseTierRules reads rules of the form TIER:NAMESPACE[:SELECTOR], separated
// by semicolons. Neither separator can occur in a namespace or a label selector.
// In place of TIER a rule may have budgets=MODE, or both with a comma between.
func parseTierRules(text string) ([]plan.Rule, error) {
	var rules []plan.Rule
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		rule, err := parseTierRule(item)
		if err != nil {
			return nil, fmt.Errorf("rule %.80q: %w", item, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseTierRule(text string) (plan.Rule, error) {
	says, rest, _ := strings.Cut(text, ":")
	namespace, query, _ := strings.Cut(rest, ":")
	rule, err := parseRuleEffect(says)
	if err != nil {
		return plan.Rule{}, err
	}
	if namespace = strings.TrimSpace(namespace); namespace == "" {
		namespace = anyNamespace
	}
	if namespace != anyNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
		return plan.Rule{}, fmt.Errorf("%.60q is not a namespace: write TIER:NAMESPACE[:SELECTOR], with * for any namespace", namespace)
	}
	selector, err := labels.Parse(query)
	if err != nil {
		return plan.Rule{}, fmt.Errorf("%.60q is not a label selector: write it as for kubectl -l, such as app=db,role!=cache", query)
	}
	if namespace == anyNamespace && selector.Empty() {
		if rule.TierOverride == "" {
			return plan.Rule{}, errors.New("it would apply to every pod: give a namespace or a selector, or use the setting budgets")
		}
		return plan.Rule{}, fmt.Errorf("it would put every pod in %s: give a namespace, a selector or both", rule.TierOverride)
	}
	rule.Matches = func(podNamespace string, podLabels map[string]string) bool {
		return (namespace == anyNamespace || namespace == podNamespace) && selector.Matches(labels.Set(podLabels))
	}
	return rule, nil
}

// parseRuleEffect reads TIER, budgets=MODE, or both.
func parseRuleEffect(text string) (rule plan.Rule, err error) {
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		key, mode, _ := strings.Cut(part, "=")
		switch isBudgets := strings.TrimSpace(key) == "budgets"; {
		case isBudgets && rule.Budgets == "":
			if rule.Budgets, err = model.ParseBudgetMode(strings.TrimSpace(mode)); err != nil {
				return rule, fmt.Errorf("budgets: %w", err)
			}
		case !isBudgets && rule.TierOverride == "":
			if rule.TierOverride, err = plan.ParseTierOverride(strings.TrimSpace(part)); err != nil {
				return rule, err
			}
		default:
			return rule, fmt.Errorf("%.60q says too much: give a tier, budgets=MODE, or one of each", text)
		}
	}
	return rule, nil
}

// tierRuleText turns the file's {tier, budgets, namespace, selector} into the flag's form.
func tierRuleText(rule *yaml.Node) (string, error) {
	fields := map[string]string{}
	for i := 0; i+1 < len(rule.Content); i += 2 {
		key, value := rule.Content[i], rule.Content[i+1]
		_, repeated := fields[key.Value]
		switch {
		case !slices.Contains([]string{"tier", "budgets", "namespace", "selector"}, key.Value):
			return "", lineErrorAt(key, "a rule has no key %q: use tier, budgets, namespace and selector", keyWord(key.Value))
		case repeated:
			return "", lineErrorAt(key, "the rule has %s twice: start each rule with a dash", key.Value)
		case value.Kind != yaml.ScalarNode || strings.ContainsAny(strings.TrimSpace(value.Value), ":;\n"):
			return "", lineErrorAt(key, "%s takes one value, as in tier: skip, namespace: storage or selector: app=db,role!=cache", key.Value)
		}
		fields[key.Value] = scalarText(value)
	}
	if fields["namespace"] == "" {
		fields["namespace"] = anyNamespace
	}
	says := fields["tier"]
	if mode := fields["budgets"]; mode != "" {
		says = strings.TrimPrefix(says+",budgets="+mode, ",")
	}
	return strings.TrimSuffix(says+":"+fields["namespace"]+":"+fields["selector"], ":"), nil
}
