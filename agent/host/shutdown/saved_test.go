package shutdown

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bowout/agent/host/state"
	"bowout/test/compat"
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

func TestTheShutdownOfAnEarlierReleaseOpensWhole(t *testing.T) {
	for _, release := range []string{"302511f", "e8a0bcc"} {
		// readSavedShutdown would refuse it, as that of another boot.
		saved, err := state.ReadJSON[savedShutdown](filepath.Join(compat.Dir(t, release+"/run"), savedShutdownFile))
		if err != nil {
			t.Fatal(err)
		}
		compat.WantWhole(t, release, compat.Sample(t, release+"/run/shutdown.json"), saved)
	}
	if readLockExpiry(compat.Dir(t, "e8a0bcc/run")).IsZero() {
		t.Error("the lock's expiry cannot be read")
	}
}
