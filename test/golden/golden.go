// Package golden compares output with a file under testdata, or a part of the manual.
// Set GOLDEN=update to rewrite the files, and review the change like any other.
package golden

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Equal fails the test unless got is what testdata/name holds.
func Equal(t *testing.T, name, got string) {
	t.Helper()
	fileEqual(t, filepath.Join("testdata", name), got)
}

// InPage fails the test unless got is what a Markdown file has between <!-- generated: name --> and <!-- end -->.
func InPage(t *testing.T, path, name, got string) {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	start, end := "<!-- generated: "+name+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(string(page), start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s has no generated part named %s", path, name)
	}
	fileEqual(t, path, before+start+got+end+after)
}

func fileEqual(t *testing.T, path, got string) {
	t.Helper()
	if os.Getenv("GOLDEN") == "update" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got); GOLDEN=update rewrites it:\n%s", path, diff)
	}
}
