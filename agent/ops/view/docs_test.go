package view

import (
	"os"
	"strings"
	"testing"

	"bowout/test/golden"
)

func TestTheManualsSamplesAreRealOutput(t *testing.T) {
	const manual = "../../../docs/reference/commands.md"
	for name, file := range map[string]string{"plan": "plan.txt", "report": "report-in-place.txt"} {
		output, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		// A plan is shown up to its first list of pods.
		sample, _, _ := strings.Cut(string(output), "\n\napps\n")
		golden.InPage(t, manual, name, "```text\n"+strings.TrimSpace(sample)+"\n```\n")
	}
}
