package shutdown

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAPackageManagerThatWritesIsAtWork(t *testing.T) {
	for _, path := range []string{"/var/lib/dpkg/lock", "/usr/lib/sysimage/rpm/.rpm.lock"} {
		root := t.TempDir()
		if err := os.MkdirAll(filepath.Dir(root+path), 0o755); err != nil {
			t.Fatal(err)
		}
		file, err := os.Create(root + path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		for _, kind := range []int16{unix.F_RDLCK, unix.F_WRLCK, unix.F_UNLCK} {
			// A process never sees its own locks, unless they belong to an open file.
			if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind}); err != nil {
				t.Fatal(err)
			}
			if got := packageManagerAtWork(root); strings.HasSuffix(got, path) != (kind == unix.F_WRLCK) {
				t.Errorf("with a lock of type %d on %s: got %q", kind, path, got)
			}
		}
	}
}
