package cause

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ConditionRule asks for a drain once a condition has had a status for some time.
type ConditionRule struct {
	Type   string
	Status string
	For    time.Duration
}

// String writes the rule in the form that Parse reads.
func (r ConditionRule) String() string {
	if r.For == 0 {
		return r.Type + "=" + r.Status
	}
	return fmt.Sprintf("%s=%s,%s", r.Type, r.Status, r.For)
}

// ParseConditionRules reads rules of the forms Type, Type=Status and Type=Status,duration,
// separated by commas, semicolons or white space.
func ParseConditionRules(text string) ([]ConditionRule, error) {
	var rules []ConditionRule
	timed := true // whether the last rule can no longer take a duration
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) }) {
		// A type starts with a letter and a duration does not, so one comma serves both.
		if !strings.ContainsAny(word[:1], "0123456789.+-") {
			rule, err := parseConditionRule(word)
			if err != nil {
				return nil, err
			}
			rules, timed = append(rules, rule), false
			continue
		}
		wait, err := time.ParseDuration(word)
		if err != nil || wait < 0 {
			return nil, fmt.Errorf("%q is not a duration: write one with a unit, as in Ready=False,10m", word)
		}
		if timed {
			return nil, fmt.Errorf("the duration %q follows no condition: write Type=Status,duration", word)
		}
		rules[len(rules)-1].For, timed = wait, true
	}
	return rules, nil
}

func parseConditionRule(word string) (ConditionRule, error) {
	kind, status, given := strings.Cut(word, "=")
	if !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9./_-]*$`).MatchString(kind) {
		return ConditionRule{}, fmt.Errorf("%q names no condition type: write Type or Type=Status,duration", word)
	}
	if !given {
		status = "True"
	}
	for _, known := range []string{"True", "False", "Unknown"} {
		if !strings.EqualFold(status, known) {
			continue
		}
		switch {
		case kind == "Ready" && known == "True":
			return ConditionRule{}, errors.New("a rule for Ready=True would drain every healthy node: write Ready=False or Ready=Unknown")
		case kind == "DrainInProgress" || kind == "Drained":
			return ConditionRule{}, fmt.Errorf("bowout sets %s itself, so it cannot be a cause: name another condition", kind)
		}
		return ConditionRule{Type: kind, Status: known}, nil
	}
	return ConditionRule{}, fmt.Errorf("%q has the status %q: use True, False or Unknown", word, status)
}
