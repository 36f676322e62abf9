package shutdown

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// packageManagerAtWork completes "waiting for ...", if one holds its lock. Only some of them also take one of logind's.
func packageManagerAtWork(root string) string {
	for _, path := range []string{
		"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock",
		"/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock", "/run/dnf/rpmtransaction.lock",
	} {
		if writeLocked(filepath.Join(root, path)) {
			return "the package manager that holds " + path
		}
	}
	return ""
}

// writeLocked only asks. To take the lock, however briefly, could make a package manager fail.
func writeLocked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) //nolint:gosec // The paths are constants.
	if err != nil {
		return false // a host has at most some of them
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
