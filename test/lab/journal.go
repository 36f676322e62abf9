package lab

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// JournalSince returns what some units have logged since a time, whether or not the host is up.
func (h *Host) JournalSince(since time.Time, units ...string) string {
	h.t.Helper()
	return h.journalSince(since, "short-precise", units...)
}

func (h *Host) journalSince(since time.Time, output string, units ...string) string {
	h.t.Helper()
	args := []string{
		"journalctl", "--directory", filepath.Join(h.Root, "var/log/journal"), "--output=" + output, "--no-hostname", "--no-pager",
		fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000),
	}
	for _, unit := range units {
		args = append(args, "--unit="+unit)
	}
	return Spawn(h.t, nil, args...).Wait().Output
}

// Delay returns when logind announced the latest reboot since a time, and when its delay locks let it go ahead.
// Both are from logind's own log, so they do not depend on how soon the lab looked.
func (h *Host) Delay(since time.Time) (announced, released time.Time) {
	h.t.Helper()
	journal := h.journalSince(since, "short-unix", "systemd-logind")
	for line := range strings.Lines(journal) {
		stamp, text, _ := strings.Cut(line, " ")
		seconds, err := strconv.ParseFloat(stamp, 64)
		switch at := time.UnixMicro(int64(seconds * 1e6)); {
		case err != nil:
		case strings.Contains(text, "The system will reboot now"):
			announced = at
		case strings.Contains(text, "System is rebooting"):
			released = at
		}
	}
	if announced.IsZero() || released.IsZero() {
		h.t.Fatalf("logind on %s did not log the start and the end of a reboot's delay:\n%s", h.Node.Name, journal)
	}
	return announced, released
}
