package shutdown

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// powerCutFile is locked for as long as a request stands. The file alone means nothing,
	// so a command that failed or was killed leaves nothing for a later shutdown to find.
	powerCutFile = "poweroff.lock"

	// hearingTimeout is how long an agent gets to take up a request, and absenceTimeout to be restarted.
	hearingTimeout, absenceTimeout = 10 * time.Second, time.Second
	hearingPoll                    = 20 * time.Millisecond
)

// ErrNoAgent means that no agent was there to take up a request.
var ErrNoAgent = errors.New("no agent runs on this host")

// ErrDryRun means that the agent has heard of a request, and will only report what it would have done.
var ErrDryRun = errors.New("dry-run is on, so the agent stops none")

// PowerCutRequest asks this host's agent to treat the shutdown that is under way,
// or that begins before Close, as a power cut.
type PowerCutRequest struct {
	runDir string
	file   *os.File
}

// RequestPowerCut makes a request. It starts no shutdown.
func RequestPowerCut(runDir string) (*PowerCutRequest, error) {
	file, err := os.OpenFile(filepath.Join(runDir, powerCutFile), os.O_RDONLY|os.O_CREATE, 0o600)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w: there is no %s", ErrNoAgent, runDir)
	} else if err != nil {
		return nil, err
	}
	// The lock is shared, since a UPS's daemon may ask more than once.
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return &PowerCutRequest{runDir, file}, nil
}

// Close withdraws the request. A shutdown for which it was taken up stays a power cut.
func (r *PowerCutRequest) Close() { _ = r.file.Close() }

// Await returns nil once the agent has saved the request with its shutdown, where a crash cannot lose it.
func (r *PowerCutRequest) Await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, hearingTimeout)
	defer cancel()
	for lastSeen := time.Now(); ; {
		if saved := readSavedShutdown(r.runDir); saved != nil && saved.PowerCut && !saved.expired() {
			if saved.DryRun {
				return ErrDryRun
			}
			return nil
		}
		if holder, _, _ := Agents(r.runDir); holder != "" {
			lastSeen = time.Now()
		} else if time.Since(lastSeen) > absenceTimeout {
			return ErrNoAgent
		}
		select {
		case <-ctx.Done():
			return errors.New("the agent has not confirmed the request")
		case <-time.After(hearingPoll):
		}
	}
}

// takeUpPowerCut marks the present shutdown, if there is one and a request stands.
func (t *Trigger) takeUpPowerCut() {
	if p := t.current(); p != nil && powerCutRequested(t.options.RunDir) {
		t.locked(func() { p.PowerCut = true })
	}
}

func powerCutRequested(runDir string) bool {
	file, err := os.Open(filepath.Join(runDir, powerCutFile))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	_, held, _ := lockFile{file}.holder()
	return held
}
