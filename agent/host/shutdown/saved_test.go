package shutdown

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASavedShutdownKeepsFieldsThatItDoesNotKnow(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, savedShutdownFile)
	if err := os.WriteFile(path, []byte(`{"since":"2026-03-04T03:00:00Z","bootID":"`+bootID()+`","newer":[1]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := writeSavedShutdown(dir, readSavedShutdown(dir)); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(path); !strings.Contains(string(text), `"newer":[1]`) {
		t.Errorf("got %s, %v", text, err)
	}
}
