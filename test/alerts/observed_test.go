//go:build lab

package alerts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheDashboardCountsAnObservedNodeApartFromTheUnprotected(t *testing.T) {
	// The agent of "old" has no bowout_observed.
	var file strings.Builder
	file.WriteString(`tests:
- input_series:
  - {series: 'bowout_protected{instance="watched"}', values: 0}
  - {series: 'bowout_observed{instance="watched"}', values: 1}
  - {series: 'bowout_protected{instance="old"}', values: 0}
  promql_expr_test:
`)
	queries := 0
	for _, q := range dashboardQueries(t) {
		if !strings.Contains(q.Expr, "1 - bowout_protected") {
			continue
		}
		queries++
		for nodes, want := range map[string]int{".*": 1, "watched": 0} {
			fmt.Fprintf(&file, "  - {expr: %q, exp_samples: [{labels: '{}', value: %d}]}\n", strings.ReplaceAll(q.Expr, "$node", nodes), want)
		}
	}
	if queries == 0 {
		t.Fatal("no query counts the unprotected nodes")
	}
	path := filepath.Join(t.TempDir(), "tests.yaml")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", path)
}
