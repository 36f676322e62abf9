//go:build lab

// Package alerts tests the shipped alerting rules and the metrics with Prometheus's own promtool.
package alerts

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"bowout/test/lab/provision"
)

const (
	rules  = "../../packaging/alerts.yaml"
	scrape = "../../agent/report/testdata/metrics.txt"
)

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cache, err := provision.Open()
	if err != nil {
		t.Fatal(err)
	}
	path, err := cache.Promtool(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", args, err, out)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachAlertFiresWhenItShouldAndNotBefore(t *testing.T) {
	promtool(t, "", "test", "rules", "testdata/cases.yaml", "testdata/days.yaml")
	cases := read(t, "testdata/cases.yaml") + read(t, "testdata/days.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rules), -1) {
		if !strings.Contains(cases, alert[1]) {
			t.Errorf("%s has no case", alert[1])
		}
	}
}

func TestAScrapePassesPrometheusOwnParserAndLinter(t *testing.T) {
	promtool(t, read(t, scrape), "check", "metrics")
}

func TestTheRulesUseOnlyMetricsThatExist(t *testing.T) {
	for _, name := range regexp.MustCompile(`bowout_\w+`).FindAllString(read(t, rules), -1) {
		if !strings.Contains(read(t, scrape), "# TYPE "+name+" ") {
			t.Errorf("the agent has no metric %s", name)
		}
	}
}
