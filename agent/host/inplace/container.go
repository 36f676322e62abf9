package inplace

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"bowout/agent/host/cri"
	"bowout/agent/task"
	"bowout/systemd"
)

// exit is how a container ended. err is set unless it was seen to.
type exit struct {
	err             error
	killed, hasCode bool
	code            int
}

// stopContainer goes through the runtime, and through systemd where that fails.
func (s podStop) stopContainer(ctx context.Context, t target) exit {
	if s.client == nil {
		return s.signal(ctx, t, s.killTime())
	}
	// A runtime that hangs must be found out now, while there is grace left for a SIGTERM.
	ended, seen, err := s.askExit(ctx, t, min(askTimeout, max(time.Until(s.graceEnds), killTimeout)))
	if seen || !t.listed.Running {
		return ended
	}
	killAt := s.killTime()
	if err == nil || t.Scope == "" {
		if err = s.stopByRuntime(ctx, t, killAt); err == nil {
			// The runtime's word that it has stopped the container stands unless it takes it back.
			if ended, seen, err = s.awaitExit(ctx, t, time.Now().Add(recordTimeout)); seen || err != nil {
				return ended
			}
			err = errors.New("the runtime says that it still runs")
		}
	}
	signalled := s.signal(ctx, t, killAt)
	if ended, seen, _ = s.askExit(ctx, t, killTimeout); seen {
		return ended
	}
	// A container found gone only after its time may have been killed by the runtime, which alone
	// knows, and which records an exit late on a busy host.
	if answerBy := s.graceEnds.Add(overtime); signalled == (exit{}) && time.Now().After(killAt) {
		for time.Now().Before(answerBy) && task.Sleep(ctx, 50*time.Millisecond) {
			if ended, seen, _ = s.askExit(ctx, t, time.Until(answerBy)); seen {
				return ended
			}
		}
	}
	if signalled.err != nil {
		signalled.err = fmt.Errorf("%w, and %w", err, signalled.err)
	}
	return signalled
}

// killTime is when a container that gets its stop signal now is to be killed.
func (s podStop) killTime() time.Time {
	left := time.Until(s.graceEnds)
	return s.graceEnds.Add(min(max(minGrace-left, 0), minGrace))
}

func (s podStop) stopByRuntime(ctx context.Context, t target, killAt time.Time) error {
	// The runtime counts in whole seconds. What is cut off is only the time that it took to get here.
	grace := (time.Until(killAt) + 900*time.Millisecond).Truncate(time.Second)
	ctx, cancel := context.WithTimeout(ctx, grace+killTimeout)
	defer cancel()
	return s.client.Stop(ctx, t.ID, grace)
}

// recordTimeout is how long a busy runtime may go on listing a container as running, once it has found its process gone.
const recordTimeout = time.Second

// awaitExit asks until the runtime says that a container no longer runs, fails, or the time has come.
func (s podStop) awaitExit(ctx context.Context, t target, until time.Time) (ended exit, seen bool, err error) {
	for {
		ended, seen, err = s.askExit(ctx, t, askTimeout)
		if seen || err != nil || time.Now().After(until) || !task.Sleep(ctx, 50*time.Millisecond) {
			return ended, seen, err
		}
	}
}

// askExit reports whether the runtime says that a container no longer runs.
func (s podStop) askExit(ctx context.Context, t target, timeout time.Duration) (ended exit, seen bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, err := s.client.Status(ctx, t.ID)
	switch {
	case errors.Is(err, cri.ErrNotFound):
		return exit{}, true, nil
	case err != nil || status.Running:
		return exit{}, false, err
	case !t.listed.Running && status.Finished.Before(s.since):
		// An init container, or an earlier crash, says nothing about this stop.
		return exit{}, true, nil
	}
	return exit{killed: status.Killed, hasCode: true, code: status.ExitCode}, true, nil
}

// signal stops a container through its scope, which tells no exit code.
func (s podStop) signal(ctx context.Context, t target, killAt time.Time) exit {
	if t.Scope == "" {
		return exit{err: errors.New("systemd has no scope for it")}
	}
	if time.Now().Before(killAt) && ctx.Err() == nil {
		// If this fails, the container may yet exit, and the SIGKILL below reports what is wrong.
		_ = s.system.Kill(ctx, t.Scope, systemd.AllProcesses, syscall.SIGTERM)
	}
	// Look at least once, so that a container that has exited is not said to have been killed.
	if soon := time.Now().Add(killTimeout / 2); killAt.Before(soon) {
		killAt = soon
	}
	if s.scopes.awaitGone(ctx, t.Scope, killAt) {
		return exit{}
	}
	if ctx.Err() != nil {
		return exit{err: errors.New("the stop was abandoned")}
	}
	if err := s.system.Kill(ctx, t.Scope, systemd.AllProcesses, syscall.SIGKILL); err != nil {
		return exit{err: err}
	}
	if !s.scopes.awaitGone(ctx, t.Scope, s.graceEnds.Add(overtime)) {
		return exit{err: fmt.Errorf("%s is still there after SIGKILL", t.Scope)}
	}
	return exit{killed: true}
}
