package systemd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Guard is a command that systemd runs after a time, whatever has become of the
// agent and its files. It undoes something that must not last.
//
// It does not run while systemd is taking the machine down, and no shutdown waits for it.
type Guard struct {
	// Name tells one kind of guard from another. None may be the start of another.
	Name        string
	Description string
	After       time.Duration
	// Command is tried again until it succeeds.
	Command []string
}

// guardScript sleeps in place of a timer unit, which a reload of systemd would start afresh.
const guardScript = `sleep "$1"; shift; until [ "$(systemctl is-system-running)" != stopping ] && "$@"; do sleep 5; done`

// Arm returns once the guard runs. It replaces any earlier one of the same name, with no gap between them.
func (s System) Arm(ctx context.Context, guard Guard) error {
	return s.ask(ctx, fmt.Sprintf("start %s*.service", guardPrefix(guard.Name)), func(ctx context.Context, m manager) error {
		earlier, err := m.runningUnits(ctx, guardPrefix(guard.Name)+"*")
		if err != nil {
			return err
		}
		seconds := strconv.FormatFloat(math.Ceil(max(guard.After, 0).Seconds()), 'f', 0, 64)
		unit, err := m.startScript(ctx, guardPrefix(guard.Name), guard.Description,
			setting("ExecStartPre", shell(`command -v sleep >/dev/null && command -v "$1" >/dev/null`, guard.Command[0])),
			setting("ExecStart", shell(guardScript, append([]string{seconds}, guard.Command...)...)))
		if err != nil {
			return err
		}
		state, err := m.awaitJob(ctx, unit)
		if err != nil {
			return err
		}
		if state != "active" {
			return fmt.Errorf("it did not start: the host needs /bin/sh, sleep and %s", guard.Command[0])
		}
		return m.stopAll(ctx, earlier)
	})
}

// Disarm ends the guards of a name, if there are any.
func (s System) Disarm(ctx context.Context, name string) error {
	return s.ask(ctx, fmt.Sprintf("stop %s*.service", guardPrefix(name)), func(ctx context.Context, m manager) error {
		units, err := m.runningUnits(ctx, guardPrefix(name)+"*")
		if err != nil {
			return err
		}
		return m.stopAll(ctx, units)
	})
}

func guardPrefix(name string) string { return "bowout-guard-" + name + "-" }

func (m manager) stopAll(ctx context.Context, units []string) (err error) {
	for _, unit := range units {
		err = errors.Join(err, unlessGone(m.call(ctx, "StopUnit", unit, "replace").Err))
	}
	return err
}
