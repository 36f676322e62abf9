package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FromNode is the source of a value that a command took from what a Node's agent publishes.
const FromNode Source = "node"

// publishedSettings shape a drain or say when one begins. Whoever may read a Node can
// read them, so a setting is private until it is named here.
func publishedSettings() []string {
	return []string{
		"window", "budgets", "unmanaged-pods", "emptydir-pods", "control-plane-network", tierRules,
		"settle", "handover", "min-hold", "stop-in-place", "dry-run",
		"aws-rebalance", "notice-leads", "conditions", "condition-slots",
		"reboots", "reboot-windows", "time-zone", "max-unavailable", "parked-nodes", "reboot-zone-label", "reboot-timeout", "reboot-soak",
	}
}

// Published returns the settings that an agent publishes on its Node, by name.
func (c Config) Published() map[string]string {
	published := map[string]string{}
	for _, value := range c.Values {
		if s, ok := publishedSetting(value.Name); ok {
			published[s.name] = s.canonical(value.Value)
		}
	}
	if c.Reboots.Mistake != "" {
		published["reboots"] = "off"
	}
	return published
}

func publishedSetting(name string) (setting, bool) {
	if !slices.Contains(publishedSettings(), name) {
		return setting{}, false
	}
	s, ok := settingNamed(name)
	return s, ok && !s.secret
}

// canonical spells a value one way, so that 120s on one node and 2m on another are no difference.
func (s setting) canonical(text string) string {
	switch s.kind {
	case kindDuration:
		if d, err := time.ParseDuration(text); err == nil {
			return d.String()
		}
		return strings.ToLower(text)
	case kindSwitch:
		if on, err := parseSwitch(text); err == nil {
			return strconv.FormatBool(on)
		}
	case kindNumber:
		if n, err := strconv.Atoi(text); err == nil {
			return strconv.Itoa(n)
		}
	case kindChoice:
		// YAML 1.1 turns a bare off into false, which is no difference.
		if on, err := parseSwitch(text); err == nil && !on {
			return "off"
		}
		return strings.ToLower(text)
	case kindRules:
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' })
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ruleSeparator)
	default:
	}
	return text
}

// WithPublished returns the settings with a Node's in place of their own. It passes over a
// name that this release does not publish. A value or a rule that it cannot use is left
// out, and returned as an error by the setting's name.
func (c Config) WithPublished(published map[string]string) (Config, map[string]error) {
	c.Values = slices.Clone(c.Values)
	unusable := map[string]error{}
	for _, name := range slices.Sorted(maps.Keys(published)) {
		s, ok := publishedSetting(name)
		if !ok {
			continue
		}
		text := published[name]
		err := s.apply(&c, text)
		if err != nil {
			unusable[name] = fmt.Errorf("%s: %w", name, err)
		}
		if err != nil && s.kind == kindRules {
			// One rule in a newer form must not cost the pods that the others protect.
			unknown := func(item string) bool { return s.apply(&Config{}, item) != nil }
			text = strings.Join(slices.DeleteFunc(strings.Split(text, ruleSeparator), unknown), ruleSeparator)
			err = s.apply(&c, text)
		}
		if i := slices.IndexFunc(c.Values, func(v Value) bool { return v.Name == name }); err == nil && i >= 0 {
			c.Values[i] = Value{Name: name, Value: text, Source: FromNode}
		}
	}
	return c, unusable
}
