package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The examples are built through an overlay, so the source on disk never changes.
func TestACauseAndAGateEachTakeOneFileAndOneLine(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join("..", path))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	scratch := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(scratch, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	overlay := func(path, text string) { replace[path] = write(filepath.Base(path), text) }

	example := regexp.MustCompile("(?s)```go\n// (\\S+)\n(.*?)```\n\nAdd `(.*?)` .*? list in `(.*?)`")
	list := regexp.MustCompile(`return \[\](source|gate)\{\n`)
	for _, match := range example.FindAllStringSubmatch(read("docs/contributing.md"), -1) {
		file, code, line, listFile := match[1], match[2], match[3], match[4]
		overlay(file, code)
		overlay(listFile, list.ReplaceAllString(read(listFile), "${0}"+line+"\n"))
	}
	overlay("agent/engine/examples_test.go", read("test/testdata/examples_test.go"))
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}

	run := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-v", "-overlay", write("overlay.json", string(text)), "-run", "^TestTheExample", "./agent/engine")
	run.Dir, run.Env = "..", append(os.Environ(), "CGO_ENABLED=0")
	if output, err := run.CombinedOutput(); err != nil || strings.Count(string(output), "--- PASS") != 2 {
		t.Errorf("%v\n%s", err, output)
	}
}
