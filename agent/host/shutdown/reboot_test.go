package shutdown_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"bowout/agent/host/shutdown"
)

func TestTheOldestSentinelUnderTheHostsRootIsTheNeed(t *testing.T) {
	root, old := t.TempDir(), time.Unix(1e9, 0)
	host := shutdown.Rebooter{Root: root, Sentinels: []string{"/run/absent", "/run/newer", "/var/run/older"}}
	if seen, err := host.Sentinel(); seen.Path != "" || err != nil {
		t.Fatalf("with no file it saw %+v, %v", seen, err)
	}
	for _, err := range []error{
		os.Mkdir(filepath.Join(root, "run"), 0o755),
		os.WriteFile(filepath.Join(root, "run/newer"), nil, 0o600),
		os.WriteFile(filepath.Join(root, "run/older"), nil, 0o600),
		os.Chtimes(filepath.Join(root, "run/older"), old, old),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	host.Sentinels = append(host.Sentinels, "/run/newer/below-a-file")
	if seen, err := host.Sentinel(); seen.Path != "/var/run/older" || !seen.Modified.Equal(old) || err == nil {
		t.Errorf("it saw %+v and the error %v, want the older file and an error for the last path", seen, err)
	}
}
