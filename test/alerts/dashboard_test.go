//go:build lab

package alerts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const dashboard = "../../packaging/chart/files/dashboard.json"

type query struct{ Expr, LegendFormat string }

func dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	var board struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []query }
	}
	text := read(t, dashboard)
	if err := json.Unmarshal([]byte(text), &board); err != nil {
		t.Fatal(err)
	}
	for _, panel := range board.Panels {
		queries = append(queries, panel.Targets...)
	}
	if n := strings.Count(text, `"expr"`); n == 0 || n != len(queries) {
		t.Fatalf("the dashboard has %d queries, and its panels %d", n, len(queries))
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			expr := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).ReplaceAllString(variable.Query, "count by ($2) ($1)")
			queries = append(queries, query{Expr: expr})
		}
	}
	return queries
}

func TestTheDashboardsQueriesAreValidPromQL(t *testing.T) {
	var file strings.Builder
	file.WriteString("groups:\n- name: dashboard\n  rules:\n")
	for i, q := range dashboardQueries(t) {
		fmt.Fprintf(&file, "  - {record: query%d, expr: %q}\n", i, q.Expr)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}

func TestTheDashboardUsesOnlyMetricsAndLabelsThatExist(t *testing.T) {
	// Prometheus adds the series up, and the labels job and instance.
	page := read(t, scrape) + "up 1\n"
	for _, q := range dashboardQueries(t) {
		// Without its quotes, functions, keywords, selectors and label lists, a query's words are its metrics.
		bare := regexp.MustCompile(`"[^"]*"`).ReplaceAllString(q.Expr, "")
		bare = regexp.MustCompile(`\{[^}]*\}|\[\w+\]|\b(by|ignoring|on|group_left) \([^)]*\)|\w+\(|\b(sum|max|min|count|bool|and|or|unless)\b`).ReplaceAllString(bare, " ")
		samples := []string{"{job=", "{instance="}
		for _, name := range regexp.MustCompile(`\b[a-zA-Z_]\w*`).FindAllString(bare, -1) {
			found := regexp.MustCompile(`(?m)^`+name+`[ {].*`).FindAllString(page, -1)
			if len(found) == 0 {
				t.Errorf("%s: the agent has no metric %s", q.Expr, name)
			}
			samples = append(samples, found...)
		}
		var wanted []string
		for _, list := range regexp.MustCompile(`\b(?:by|ignoring|on) \(([^)]*)\)|\{\{(\w+)\}\}|(\w+)[=!]~`).FindAllStringSubmatch(q.Expr+q.LegendFormat, -1) {
			for _, label := range regexp.MustCompile(`\w+`).FindAllString(strings.Join(list[1:], ","), -1) {
				wanted = append(wanted, "{"+label+"=")
			}
		}
		for _, pair := range regexp.MustCompile(`(\w+)!?=("[^"]*")`).FindAllStringSubmatch(q.Expr, -1) {
			wanted = append(wanted, "{"+pair[1]+"="+pair[2])
		}
		for _, label := range wanted {
			if !strings.Contains(strings.Join(samples, "\n"), label) {
				t.Errorf("%s: none of its metrics has %s}", q.Expr, label)
			}
		}
	}
}
