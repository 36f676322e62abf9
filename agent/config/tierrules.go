package config

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/plan"
)

const (
	tierRules    = "tier-rules"
	anyNamespace = "*"
)

// parseTierRules reads rules of the form TIER:NAMESPACE[:SELECTOR], separated
// by semicolons. Neither separator can occur in a namespace or a label selector.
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
	tier, rest, _ := strings.Cut(text, ":")
	namespace, query, _ := strings.Cut(rest, ":")
	wish, err := plan.ParseWish(strings.ToLower(strings.TrimSpace(tier)))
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
		return plan.Rule{}, fmt.Errorf("it would put every pod in %s: give a namespace, a selector or both", wish)
	}
	return plan.Rule{Wish: wish, Matches: func(podNamespace string, podLabels map[string]string) bool {
		return (namespace == anyNamespace || namespace == podNamespace) && selector.Matches(labels.Set(podLabels))
	}}, nil
}

// tierRuleText turns the file's {tier, namespace, selector} into the flag's form.
func tierRuleText(rule *yaml.Node) (string, error) {
	fields := map[string]string{}
	for i := 0; i+1 < len(rule.Content); i += 2 {
		key, value := rule.Content[i], rule.Content[i+1]
		_, repeated := fields[key.Value]
		switch {
		case key.Value != "tier" && key.Value != "namespace" && key.Value != "selector":
			return "", lineErrorAt(key, "a rule has no key %q: use tier, namespace and selector", keyWord(key.Value))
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
	return strings.TrimSuffix(fields["tier"]+":"+fields["namespace"]+":"+fields["selector"], ":"), nil
}
