package view

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheManualsSamplesAreRealOutput(t *testing.T) {
	const manual = "../../../docs/reference/commands.md"
	data, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	sample := regexp.MustCompile("(?s)(<!-- sample: (\\S+)(?: to (.*?))? -->\n```text\n).*?```")
	want := sample.ReplaceAllStringFunc(string(data), func(block string) string {
		parts := sample.FindStringSubmatch(block)
		output, err := os.ReadFile("testdata/" + parts[2] + ".txt")
		if err != nil {
			t.Error(err)
		}
		text := string(output)
		if end := parts[3]; end != "" {
			text, _, _ = strings.Cut(text, "\n"+end+"\n")
		}
		return parts[1] + text + "```"
	})
	if os.Getenv("GOLDEN") == "update" {
		if data = []byte(want); os.WriteFile(manual, data, 0o644) != nil {
			t.Fatal("cannot write " + manual)
		}
	}
	if diff := cmp.Diff(want, string(data)); diff != "" || !sample.Match(data) {
		t.Errorf("%s is out of date; GOLDEN=update rewrites its samples:\n%s", manual, diff)
	}
}
