package shutdown

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd"
)

const sentinelPoll = 2 * time.Second

// Rebooter is one host.
type Rebooter struct {
	// Root is the directory under which the host's files are seen.
	Root      string
	Sentinels []string
	// Unreadable is told of a sentinel that may or may not be there, once for each new error. It counts as absent.
	Unreadable func(error)
}

// WatchSentinels reports the oldest sentinel file at once, and then each change, until ctx ends.
func (h Rebooter) WatchSentinels(ctx context.Context, report func(pass.SentinelSeen)) {
	var last *pass.SentinelSeen
	var lastError string
	for tick := time.Tick(sentinelPoll); ; {
		seen, err := h.Sentinel()
		if last == nil || seen.Path != last.Path {
			last = &seen
			report(seen)
		}
		if err != nil && err.Error() != lastError {
			lastError = err.Error()
			h.Unreadable(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// Sentinel returns the oldest sentinel file that is there.
func (h Rebooter) Sentinel() (oldest pass.SentinelSeen, err error) {
	for _, path := range h.Sentinels {
		// On a host /var/run links to /run, which under Root would be the pod's.
		seenAt := path
		if rest, ok := strings.CutPrefix(path, "/var/run/"); ok {
			seenAt = "/run/" + rest
		}
		info, statErr := os.Lstat(filepath.Join(h.Root, seenAt))
		switch {
		case errors.Is(statErr, fs.ErrNotExist):
		case statErr != nil:
			err = errors.Join(err, statErr)
		case oldest.Path == "" || info.ModTime().Before(oldest.Modified):
			oldest = pass.SentinelSeen{Path: path, Modified: info.ModTime()}
		}
	}
	return oldest, err
}

// Reboot asks logind for a reboot, unless someone is using the host.
func (h Rebooter) Reboot(ctx context.Context, reboot pass.Reboot) pass.RebootAnswered {
	obstacle := packageManagerAtWork(h.Root)
	if obstacle == "" {
		var err error
		if obstacle, err = (systemd.System{}).RebootUnlessBlocked(ctx, reboot.DryRun); err != nil {
			obstacle = "logind: " + err.Error()
		}
	}
	return pass.RebootAnswered{DryRun: reboot.DryRun, Refusal: obstacle}
}
