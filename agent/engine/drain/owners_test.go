package drain_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyItsOwnMechanismAssignsToAPodsState(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	for owner, fields := range map[string]string{"evict": "requests|permit", "handover": "traffic", "takeover": "host|object|termination"} {
		assignment := regexp.MustCompile(`(?m)^\s*(\S+, )*\w+\.(` + fields + `)\.[\w.]+(, \S+)* = .*`)
		owned := 0
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			lines := assignment.FindAllString(string(source), -1)
			if strings.HasPrefix(file, owner) {
				owned += len(lines)
			} else if len(lines) > 0 {
				t.Errorf("%s assigns to what %s owns: %s", file, owner, lines[0])
			}
		}
		if owned == 0 {
			t.Errorf("no assignment of %s was found, so this test shows nothing", owner)
		}
	}
}
