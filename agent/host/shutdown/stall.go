package shutdown

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"bowout/agent/host/state"

	"golang.org/x/sys/unix"
)

// An agent that has stalled, or that fails at every start, cannot release the host. So it
// leaves systemd two things: a watchdog that runs out by the deadline, and a file that
// says when the unit's ExecStopPost is to drop the stored lock.
const (
	// expiryFile holds whole seconds since the boot, as /proc/uptime counts them.
	expiryFile = "lock-expiry"
	// leastWatchdog keeps a short window from getting the agent killed on a busy host.
	leastWatchdog = 5 * time.Second
)

// watchdog is how long a stall may last, or 0 if the unit's watchdog is off. It leaves
// half of the window to the next run.
func (t *Trigger) watchdog() time.Duration {
	return min(2*t.options.Notifier.WatchdogInterval(), max(t.options.Window/2, leastWatchdog))
}

// AliveEvery is how often to call Alive, or 0 if there is no need.
func (t *Trigger) AliveEvery() time.Duration { return t.watchdog() / 2 }

// Alive tells systemd's watchdog that the caller has not stalled.
func (t *Trigger) Alive() { t.locked(t.feedWatchdog) }

// feedWatchdog needs mu.
func (t *Trigger) feedWatchdog() {
	limit := t.watchdog()
	if p := t.pending; p != nil && !p.Released {
		left := max(time.Until(p.Deadline), time.Second)
		// No run follows one that is stopping, so to kill it early would only cut graces short.
		if t.stopping || left < limit {
			limit = left
		}
	}
	t.options.Notifier.WatchdogWithin(limit)
}

// lockExpiry is the deadline of the shutdown. With none, it is that of a shutdown which
// began just after logind was last asked. It is zero until logind has answered.
func (t *Trigger) lockExpiry() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.pending != nil:
		return t.pending.Deadline
	case t.facts.noShutdownAt.IsZero():
		return time.Time{}
	}
	return t.facts.noShutdownAt.Add(max(t.options.Window, leastWatchdog))
}

// saveLockExpiry needs publishing.
func (t *Trigger) saveLockExpiry() {
	expiry := t.lockExpiry()
	if t.options.DryRun || !t.options.Notifier.Supervised() || expiry.IsZero() || expiry.Equal(t.savedExpiry) {
		return
	}
	t.savedExpiry = expiry
	path := filepath.Join(t.options.RunDir, expiryFile)
	text := strconv.Itoa(int((sinceBoot() + time.Until(expiry)).Seconds())) + "\n"
	if state.Write(path, []byte(text)) != nil {
		_ = state.Remove(path) // An old expiry would drop the lock too soon.
	}
}

// readLockExpiry returns the zero time if no run has left one.
func readLockExpiry(dir string) time.Time {
	text, _ := state.Read(filepath.Join(dir, expiryFile))
	seconds, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return time.Time{}
	}
	return time.Now().Add(max(time.Duration(seconds)*time.Second-sinceBoot(), 0))
}

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Fails only for an unknown clock.
	return time.Duration(now.Nano())
}
