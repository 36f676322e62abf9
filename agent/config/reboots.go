package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata"

	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/engine/turn"
)

func rebootMode() parser {
	p := choice(func(c *Config, v string) { c.Reboots.Mode = turn.Mode(v) }, string(turn.Off), string(turn.OnRequest), string(turn.WhenNeeded))
	apply := p.apply
	p.apply = func(c *Config, text string) error {
		// Tools that speak YAML 1.1, Helm among them, rewrite a bare off as false.
		if strings.EqualFold(text, "false") || strings.EqualFold(text, "no") {
			text = string(turn.Off)
		}
		return apply(c, text)
	}
	return p
}

func parseSentinels(text string) ([]string, error) {
	var paths []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		// Either would name a file that never appears, and the node would silently never reboot.
		if strings.Contains(item, " /") {
			return nil, fmt.Errorf("%.60q looks like several paths: separate them with commas", item)
		}
		if strings.ContainsAny(item, "*?") {
			return nil, fmt.Errorf("%.60q is a pattern, and patterns are not expanded: list each file", item)
		}
		path, err := parseDir(item)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func parseZone(text string) (*time.Location, error) {
	if strings.EqualFold(text, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a time zone: use a name such as UTC, Europe/Berlin or America/New_York", text)
	}
	return zone, nil
}

func parseSelector(text string) (string, error) {
	if _, err := labels.Parse(text); err != nil {
		return "", fmt.Errorf("%.60q is not a label selector: write it as for kubectl -l, such as pool=spare", text)
	}
	return parseText(strings.TrimSpace(text))
}

func parseTimeLimit(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d < time.Second {
		return 0, errors.New("it leaves no time: use at least 1s")
	}
	return d, err
}
