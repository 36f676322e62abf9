package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Power is what becomes of the host after a shutdown. Each is the name of a target.
type Power string

// The two that can be asked for.
const (
	PowerOff Power = "poweroff"
	Reboot   Power = "reboot"
)

const (
	// skipBlockLocks is SD_LOGIND_SKIP_INHIBITORS. Delay locks still hold. logind
	// asks polkit even about root, and may refuse all the same.
	skipBlockLocks = uint64(1 << 4)
	// powerTimeout is longer than callTimeout, since giving up on logind gives up its delay locks.
	powerTimeout = 5 * time.Second
	// pendingPoll is short, since a reboot must be redirected before systemd has finished it.
	pendingPoll = 50 * time.Millisecond
)

// ShutDown returns once the host is on its way down, whatever block locks are held.
// It asks logind, and waits up to timeout for a shutdown that logind is already
// delaying. Failing that it asks systemd itself, and tells skipped why.
func (s System) ShutDown(ctx context.Context, power Power, timeout time.Duration, skipped func(why error)) error {
	giveUp := time.Now().Add(timeout)
	var refusal error
	for {
		// Asking again and again also replaces a pending shutdown that is cancelled.
		if refusal = s.askLogind(ctx, power); refusal == nil {
			return nil
		}
		if stopping, action, _ := s.Stopping(ctx); stopping {
			if power == Reboot || action == string(PowerOff) {
				return nil
			}
			return s.startShutdown(ctx, power)
		}
		if !errors.Is(refusal, ErrShuttingDown) || time.Now().After(giveUp) {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pendingPoll):
		}
	}
	if err := s.startShutdown(ctx, power); err != nil {
		return errors.Join(refusal, err)
	}
	skipped(refusal)
	return nil
}

func (s System) askLogind(ctx context.Context, power Power) error {
	l, err := s.Logind(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	// logind does not know of a shutdown that skipped it, and would queue a second.
	if stopping, _, _ := s.Stopping(ctx); stopping {
		return ErrShuttingDown
	}
	wait, cancel := context.WithTimeout(ctx, powerTimeout)
	defer cancel()
	method := logindManager + ".PowerOff"
	if power == Reboot {
		method = logindManager + ".Reboot"
	}
	err = l.object().CallWithContext(wait, method+"WithFlags", 0, skipBlockLocks).Err
	// A logind that lacks the method or the flag lets root past block locks anyway.
	if refusedAs(err, busName+".Error.UnknownMethod", busName+".Error.InvalidArgs") {
		const interactive = false
		err = l.object().CallWithContext(wait, method, 0, interactive).Err
	}
	return classify("ask logind for a "+string(power), err, ErrNoReply)
}

// startShutdown queues a shutdown with systemd. A power-off takes the place of any other that is queued.
func (s System) startShutdown(ctx context.Context, power Power) error {
	return s.ask(ctx, fmt.Sprintf("ask systemd for a %s", power), func(ctx context.Context, m manager) error {
		if err := m.call(ctx, "StartUnit", string(power)+".target", "replace-irreversibly").Err; err != nil || power != PowerOff {
			return err
		}
		return m.cancelOtherEndings(ctx)
	})
}

// cancelOtherEndings leaves the power-off as a shutdown's last step. With two queued, either may win.
func (m manager) cancelOtherEndings(ctx context.Context) error {
	jobs, err := m.jobs(ctx)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		switch job.Unit {
		case "systemd-reboot.service", "systemd-kexec.service", "systemd-soft-reboot.service", "systemd-halt.service":
			if err := m.call(ctx, "CancelJob", job.ID).Err; err != nil {
				return fmt.Errorf("cancel %s: %w", job.Unit, err)
			}
		}
	}
	return nil
}

// RebootUnlessBlocked asks logind for a reboot, or names the block lock or the scheduled shutdown that is in the way.
// It looks for those itself, since logind would drop the schedule, and before version 257 lets root past a lock.
// With dryRun it only looks.
func (s System) RebootUnlessBlocked(ctx context.Context, dryRun bool) (obstacle string, err error) {
	l, err := s.Logind(ctx)
	if err != nil {
		return "", err
	}
	defer l.Close()
	locks, err := l.Inhibitors(ctx)
	if err != nil {
		return "", err
	}
	for _, lock := range locks {
		if strings.HasPrefix(lock.Mode, "block") && lock.coversShutdown() {
			return fmt.Sprintf("the block lock of %.60q (pid %d): %.120q", lock.Who, lock.PID, lock.Why), nil
		}
	}
	switch action, at, err := l.Scheduled(ctx); {
	case err != nil:
		return "", err
	case action != "":
		return fmt.Sprintf("the %.20s that is scheduled for %s; shutdown -c cancels it", action, at.UTC().Format("Mon 2 Jan 15:04 MST")), nil
	}
	if !dryRun {
		wait, cancel := context.WithTimeout(ctx, powerTimeout)
		defer cancel()
		const interactive = false
		err = classify("ask logind for a reboot", l.object().CallWithContext(wait, logindManager+".Reboot", 0, interactive).Err, ErrNoReply)
	}
	if errors.Is(err, ErrShuttingDown) {
		err = nil
	}
	return "", err
}

// GoingDown reports whether logind or systemd says that the host is going down.
func (s System) GoingDown(ctx context.Context) bool {
	if logind, err := s.Logind(ctx); err == nil {
		defer logind.Close()
		if preparing, _ := logind.Preparing(ctx); preparing {
			return true
		}
	}
	stopping, _, _ := s.Stopping(ctx)
	return stopping
}
