package cause_test

import (
	"fmt"
	"strings"
	"testing"

	"bowout/agent/engine/cause"
)

func TestRulesAreReadInEveryForm(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "[]",
		"KernelDeadlock":                     "[KernelDeadlock=True]",
		"Ready=unknown,10m":                  "[Ready=Unknown,10m0s]",
		"A,B=False,30s,C":                    "[A=True B=False,30s C=True]",
		"A=True,5s; example.com/B \r\n C,1h": "[A=True,5s example.com/B=True C=True,1h0m0s]",
	} {
		if rules, err := cause.ParseConditionRules(text); err != nil || fmt.Sprint(rules) != want {
			t.Errorf("%q: got %v, %v; want %s", text, rules, err, want)
		}
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"A=True,10":    "with a unit",
		"A=True,-1s":   "not a duration",
		"10m":          "follows no condition",
		"A=True,1s,2s": "follows no condition",
		"A=Maybe":      "True, False or Unknown",
		"=True":        "no condition type",
		"Ready":        "every healthy node",
		"Drained":      "bowout sets",
	} {
		if _, err := cause.ParseConditionRules(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", text, err, want)
		}
	}
}
