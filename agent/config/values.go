package config

import (
	_ "time/tzdata" // A pod's image has no time zones.

	"k8s.io/apimachinery/pkg/labels"

	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"bowout/agent/engine/turn"

	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/model"
)

const (
	// minWindow leaves the pods one second, the shortest possible grace period.
	minWindow   = model.ReleaseMargin + time.Second
	maxDuration = 24 * time.Hour
	maxSlots    = 1000
)

func parseText(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%.60q holds a control character: write it on one line", text)
	}
	return text, nil
}

// parsePath refuses a URL, which may be a secret given to the wrong setting: paths appear in logs.
func parsePath(text string) (string, error) {
	if strings.Contains(text, "://") {
		return "", errors.New("this is a URL: give the path of a file")
	}
	return parseText(text)
}

func parseDir(text string) (string, error) {
	if !filepath.IsAbs(text) {
		return "", fmt.Errorf("%.60q is not an absolute path: start it with /", text)
	}
	return parseText(filepath.Clean(text))
}

// parseSocket also takes the form of the kubelet's containerRuntimeEndpoint.
func parseSocket(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	path := strings.TrimPrefix(text, "unix://")
	if strings.Contains(path, "://") {
		return "", errors.New("this is not a local socket: give its path, as /run/containerd/containerd.sock")
	}
	return parseDir(path)
}

func parseNodeName(text string) (string, error) {
	if text != "" && len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", fmt.Errorf("%.60q is not a Node's name: use lower-case letters, digits, - and ., as kubectl get nodes shows it", text)
	}
	return text, nil
}

func parseChoice(text string, choices []string) (string, error) {
	if word := strings.ToLower(text); slices.Contains(choices, word) {
		return word, nil
	}
	return "", fmt.Errorf("%.60q is not allowed: use %s", text, either(choices))
}

func either(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.60q is not allowed: use true or false", text)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	switch {
	case err != nil && text != "" && strings.Trim(text, "0123456789.") == "":
		return 0, fmt.Errorf("%.20s has no unit: write %.20[1]ss for seconds or %.20[1]sm for minutes", text)
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a duration: write it as 90s, 2m or 1m30s", text)
	case d < 0 || d > maxDuration:
		return 0, fmt.Errorf("%s is out of range: use 0s to 24h", d)
	}
	return d, nil
}

func parseWindow(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d < minWindow {
		return 0, fmt.Errorf("%s leaves the pods no time: use at least %s", d, minWindow)
	}
	return d, err
}

func parseSlots(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxSlots {
		return 0, fmt.Errorf("%.60q is not allowed: use a whole number from 1 to %d", text, maxSlots)
	}
	return n, nil
}

func parseAddress(text string) (string, error) {
	// Tools that speak YAML 1.1, Helm among them, rewrite a bare off as false.
	if strings.EqualFold(text, "off") || strings.EqualFold(text, "false") {
		return "", nil
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, " /") {
		return "", fmt.Errorf("%.60q is not an address: write HOST:PORT, :PORT for every interface, or off", text)
	}
	return parseText(text)
}

// parseSecretURL quotes neither the text nor net/url's error, which repeats it.
func parseSecretURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return "", errors.New("not a URL: write https:// or http:// and a host, with no spaces")
	}
	return text, nil
}

// parseURL is for base addresses. They appear in logs, and so may hold no password.
func parseURL(text string) (string, error) {
	if u, err := url.Parse(text); err == nil && u.User != nil {
		return "", errors.New("the URL holds a user name or password: remove it")
	}
	if strings.ContainsAny(text, "?#") {
		return "", errors.New("the URL has a query or a fragment: remove it")
	}
	return parseSecretURL(text)
}

// autoDuration takes a duration, or auto for the usual one.
func autoDuration(usual time.Duration, store func(c *Config, d time.Duration, auto bool)) parser {
	const auto = "auto"
	return parser{kind: kindDuration, choices: []string{auto}, apply: func(c *Config, text string) error {
		if strings.EqualFold(text, auto) {
			store(c, usual, true)
			return nil
		}
		d, err := parseDuration(text)
		if err != nil {
			return fmt.Errorf("%w; 0s is off, and the default is auto", err)
		}
		store(c, d, false)
		return nil
	}}
}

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

// parseZoneLabel returns the default as empty.
func parseZoneLabel(text string) (string, error) {
	switch {
	case text == model.DefaultZoneLabel:
		return "", nil
	case slices.Contains([]string{model.NoZoneLabel, "none", "false", "no"}, strings.ToLower(text)): // Helm rewrites a bare off as false
		return model.NoZoneLabel, nil
	case len(validation.IsQualifiedName(text)) > 0:
		return "", fmt.Errorf("%.60q is not a label's key: use one such as example.com/rack, or off", text)
	}
	return text, nil
}

func parseTimeLimit(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d < time.Second {
		return 0, errors.New("it leaves no time: use at least 1s")
	}
	return d, err
}
