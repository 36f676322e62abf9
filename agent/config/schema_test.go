package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const chartSchema = "../../packaging/chart/values.schema.json"

// schemaOf is the JSON Schema of a setting's value in the chart.
func schemaOf(t *testing.T, s setting) string {
	t.Helper()
	switch {
	case s.name == tierRules:
		return `{"type": ["string", "array"], "items": {"$ref": "#/definitions/tierRule"}}`
	case s.kind == kindDuration && len(s.choices) > 0:
		return `{"anyOf": [{"$ref": "#/definitions/duration"}, {"enum": ["auto"]}]}`
	case s.kind == kindChoice:
		choices := `"` + strings.Join(s.choices, `", "`) + `"`
		if slices.Contains(s.choices, "off") {
			choices += ", false" // as Helm reads a bare off
		}
		return `{"enum": [` + choices + `]}`
	}
	schema, known := map[kind]string{
		kindSwitch:   `{"type": "boolean"}`,
		kindDuration: `{"$ref": "#/definitions/duration"}`,
		kindNumber:   `{"type": "integer", "minimum": 1}`,
		kindLimit:    `{"type": ["integer", "string"], "minimum": 1, "pattern": "^([1-9][0-9]*|([1-9][0-9]?|100)%)$"}`,
		kindName:     `{"type": "string", "pattern": "^\\S+$"}`,
		kindSelector: `{"type": "string"}`,
		kindPath:     `{"type": "string", "pattern": "^/"}`,
		kindURL:      `{"type": "string", "pattern": "^https?://[^\\s?#]+$"}`,
		kindRules:    `{"$ref": "#/definitions/rules"}`,
	}[s.kind]
	if !known {
		t.Fatalf("%s is of the kind %s, which has no schema yet", s.name, s.kind)
	}
	return schema
}

func TestTheChartsSchemaChecksEverySetting(t *testing.T) {
	// The chart sets these itself, or from values of their own.
	owned := []string{"kubeconfig", "node-name", "api-server", "runtime-socket", "metrics-address", "webhook-url", "state-dir", "run-dir", "host-root"}
	var lines []string
	for _, s := range settings() {
		if !slices.Contains(owned, s.name) {
			lines = append(lines, fmt.Sprintf("        %q: %s", s.name, schemaOf(t, s)))
		}
	}
	data, err := os.ReadFile(chartSchema)
	if err != nil {
		t.Fatal(err)
	}
	got := string(data)
	at := regexp.MustCompile(`(?s)"settings": \{.*?"properties": \{\n(.*?)\n      \}\n`).FindStringSubmatchIndex(got)
	if at == nil {
		t.Fatalf("%s has no properties under settings", chartSchema)
	}
	want := got[:at[2]] + strings.Join(lines, ",\n") + got[at[3]:]
	if os.Getenv("GOLDEN") == "update" {
		got = want
		if err := os.WriteFile(chartSchema, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is out of date: run make manifests (-want +got):\n%s", chartSchema, diff)
	}
}
