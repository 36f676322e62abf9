package shutdown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	holderFile, standbyFile = "agent.lock", "standby.lock"

	agentLockPoll = 500 * time.Millisecond
	// restartAllowance is how long a standby leaves the agent's lock free for a unit
	// that is restarting. Only the unit can release the lock in its store.
	restartAllowance = 3 * time.Second
)

// UnitKind begins the name of an agent that runs as a systemd unit. Agents of
// different releases read it from the lock file, so it cannot change.
const UnitKind = "systemd unit"

// ChartKind is the same for a unit that the chart's pod has installed.
const ChartKind = UnitKind + " from the chart"

// PodKind is the same for an agent that runs in a pod.
const PodKind = "DaemonSet pod"

// TakeAgentLock decides which of the agents on a host drains it. It blocks while another
// holds the lock, and tells waiting who that is. The lock ends with release, or with the process.
func TakeAgentLock(ctx context.Context, runDir string, waiting func(holder string)) (release func(), err error) {
	file, err := openLockFile(runDir, holderFile)
	if err != nil {
		return nil, fmt.Errorf("take the agent's lock: %w", err)
	}
	if err := await(ctx, file, runDir, waiting); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("take the agent's lock: %w", err)
	}
	return func() { _ = file.Close() }, nil
}

func await(ctx context.Context, file lockFile, runDir string, waiting func(string)) error {
	standby, err := openLockFile(runDir, standbyFile)
	if err != nil {
		return err
	}
	defer func() { _ = standby.Close() }()
	self, reported, lastHeld, standingBy := identity(), "", time.Now(), false
	for {
		holder, held, err := file.holder()
		unitRestarting := strings.HasPrefix(holder, UnitKind) && !strings.HasPrefix(self, UnitKind)
		switch {
		case err != nil:
			return err
		case held:
			lastHeld = time.Now()
			if !standingBy {
				standingBy, _ = standby.tryLock(self) // Only for Agents to read.
			}
			if holder != reported {
				reported = holder
				waiting(holder)
			}
		case !unitRestarting || time.Since(lastHeld) > restartAllowance:
			if taken, err := file.tryLock(self); taken || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(agentLockPoll):
		}
	}
}

// Agents says who holds the agent's lock and who stands by for it, as in
// "systemd unit, pid 412". Each is empty if there is none. It writes nothing.
func Agents(runDir string) (holder, standby string, err error) {
	holderOf := func(name string) (string, error) {
		file, err := os.Open(filepath.Join(runDir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", fmt.Errorf("look for running agents: %w", err)
		}
		defer func() { _ = file.Close() }()
		who, held, err := lockFile{file}.holder()
		if !held {
			who = ""
		}
		return who, err
	}
	if holder, err = holderOf(holderFile); err == nil {
		standby, err = holderOf(standbyFile)
	}
	return holder, standby, err
}

// AgentGone reports whether an agent has run on this host since its boot, and none does now. It is false if that cannot be told.
func AgentGone(runDir string) bool {
	if _, err := os.Stat(filepath.Join(runDir, holderFile)); err != nil {
		return false
	}
	holder, standby, err := Agents(runDir)
	return err == nil && holder == "" && standby == ""
}

func identity() string {
	kind := "process"
	switch {
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		kind = PodKind
	case os.Getenv("BOWOUT_CHART") != "":
		kind = ChartKind
	case os.Getenv("INVOCATION_ID") != "":
		kind = UnitKind
	}
	return fmt.Sprintf("%s, pid %d", kind, os.Getpid())
}

// lockFile is a file that one process at a time locks and writes its name in. The lock is an
// open file description lock, which unlike flock can be tested without taking it.
type lockFile struct{ *os.File }

func openLockFile(dir, name string) (lockFile, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return lockFile{}, err
	}
	// Whoever can read the file can lock it, and so keep every agent waiting.
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	return lockFile{file}, err
}

func (f lockFile) tryLock(who string) (bool, error) {
	err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	// On a full disk the lock is still held, without the holder's name.
	_, _ = f.WriteAt([]byte(who+"\n"), 0)
	_ = f.Truncate(int64(len(who) + 1))
	return true, nil
}

// holder returns the name last written, and whether the file is locked now.
func (f lockFile) holder() (who string, held bool, err error) {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock); err != nil {
		return "", false, fmt.Errorf("test the lock on %s: %w", f.Name(), err)
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, 128))
	if who, _, _ = strings.Cut(string(text), "\n"); who == "" {
		who = "another agent"
	}
	return who, lock.Type != unix.F_UNLCK, nil
}
