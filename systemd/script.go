package systemd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
)

// pollEvery paces the waits that last only moments.
const pollEvery = 20 * time.Millisecond

// Script is shell text for systemd to run as root on the host, outside the agent's sandbox.
type Script struct {
	// Name goes into the unit's: bowout-NAME-*.service.
	Name        string
	Description string
	// Text is a constant. Whatever varies goes in Args, which the shell never parses.
	Text string
	Args []string
	// Env holds variables as NAME=VALUE. Any user of the host can read them.
	Env []string
	// Limit is when systemd kills it.
	Limit time.Duration
}

// Run returns when the script has ended, well or not. Its output goes to the journal.
// If ctx ends first, the script is killed.
func (s System) Run(ctx context.Context, script Script) error {
	var unit string
	err := s.withManager(ctx, script.Limit, func(ctx context.Context, m manager) (err error) {
		unit, err = m.startOneshot(ctx, script)
		if err == nil {
			_, err = m.awaitJob(ctx, unit)
		}
		return err
	})
	if err == nil {
		return nil
	}
	if unit != "" {
		// Should this fail, the limit ends it.
		_ = s.withManager(context.WithoutCancel(ctx), 200*time.Millisecond, func(ctx context.Context, m manager) error {
			return m.stopAll(ctx, []string{unit})
		})
	}
	return fmt.Errorf("run %s: %w", scriptUnits(script.Name), err)
}

// StartScript begins a script, which then runs on whatever becomes of its caller.
// Once it has ended, systemd kills any process that it has left behind.
func (s System) StartScript(ctx context.Context, script Script) error {
	return s.ask(ctx, "start "+scriptUnits(script.Name), func(ctx context.Context, m manager) error {
		_, err := m.startOneshot(ctx, script)
		return err
	})
}

// ScriptRuns reports whether a script whose name is, or begins with, name has yet to end.
func (s System) ScriptRuns(ctx context.Context, name string) (runs bool, err error) {
	err = s.ask(ctx, "ask systemd about "+scriptUnits(name), func(ctx context.Context, m manager) error {
		units, err := m.scripts(ctx, name)
		runs = len(units) > 0
		return err
	})
	return runs, err
}

// StopScripts kills the scripts that ScriptRuns would find, with all their processes, and waits for their end.
func (s System) StopScripts(ctx context.Context, name string) error {
	return s.ask(ctx, "stop "+scriptUnits(name), func(ctx context.Context, m manager) error {
		units, err := m.scripts(ctx, name)
		for _, unit := range units {
			// A signal needs no job, which a systemd that is going down might not run.
			_ = m.call(ctx, "KillUnit", unit, string(AllProcesses), int32(syscall.SIGKILL)) // the stop deals with what this misses
			if err := m.stopAll(ctx, []string{unit}); err != nil {
				return err
			}
			if _, err := m.awaitJob(ctx, unit); err != nil {
				return err
			}
		}
		return err
	})
}

func scriptUnits(name string) string { return "bowout-" + name + "-*.service" }

// scripts lists the units of a script that run, or are about to.
func (m manager) scripts(ctx context.Context, name string) (units []string, err error) {
	listed, err := m.listUnits(ctx, []string{scriptUnits(name)})
	for _, unit := range listed {
		if unit.JobID != 0 || !stopped(unit.Active) {
			units = append(units, unit.Name)
		}
	}
	return units, err
}

func (m manager) startOneshot(ctx context.Context, script Script) (unit string, err error) {
	settings := []unitSetting{
		setting("Type", "oneshot"),
		setting("TimeoutStartUSec", uint64(max(script.Limit, time.Millisecond).Microseconds())), //nolint:gosec // It is positive.
		setting("KillSignal", int32(syscall.SIGKILL)),
		// With SIGPIPE ignored, as is systemd's default, a pipeline does not end as it would in a terminal.
		setting("IgnoreSIGPIPE", false),
		setting("ExecStart", shell(script.Text, script.Args...)),
	}
	if len(script.Env) > 0 {
		settings = append(settings, setting("Environment", script.Env))
	}
	return m.startScript(ctx, "bowout-"+script.Name+"-", script.Description, settings...)
}

type unitSetting struct {
	Name  string
	Value dbus.Variant
}

func setting[T any](name string, value T) unitSetting {
	return unitSetting{name, dbus.MakeVariant(value)}
}

type execCommand struct {
	Path          string
	Args          []string
	IgnoreFailure bool
}

func shell(text string, args ...string) []execCommand {
	words := append([]string{"/bin/sh", "-c", text, "sh"}, args...)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "$", "$$") // or systemd would expand it
	}
	return []execCommand{{Path: "/bin/sh", Args: words}}
}

// startScript starts a transient service with no dependencies. So it can start during
// a shutdown without displacing it, and the shutdown does not wait for its end.
func (m manager) startScript(ctx context.Context, prefix, description string, settings ...unitSetting) (unit string, err error) {
	unit = newUnitName(prefix)
	settings = append(settings,
		setting("Description", description),
		setting("DefaultDependencies", false),
		setting("IgnoreOnIsolate", true),
		setting("TimeoutStopUSec", uint64(time.Second/time.Microsecond)),
		setting("CollectMode", "inactive-or-failed"))
	err = m.startTransient(ctx, unit, "fail", settings)
	// systemd does not say that /run is full: it fails to load the file that it could not write.
	if _, refused := errors.AsType[dbus.Error](err); !refused || m.unitDir == "" {
		return unit, err
	}
	unit, fileErr := m.startFromFile(ctx, prefix, settings)
	if fileErr != nil {
		return unit, fmt.Errorf("%w; and from a file: %w", err, fileErr)
	}
	return unit, nil
}

func (m manager) startTransient(ctx context.Context, unit, mode string, settings []unitSetting) error {
	type auxiliary struct {
		Name     string
		Settings []unitSetting
	}
	return m.call(ctx, "StartTransientUnit", unit, mode, settings, []auxiliary{}).Err
}

func newUnitName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) + ".service" }

// awaitJob returns a unit's state once it has no job.
func (m manager) awaitJob(ctx context.Context, unit string) (state string, err error) {
	for pause := pollEvery / 4; ; pause = min(2*pause, 10*pollEvery) {
		listed, err := m.listUnits(ctx, []string{unit})
		if err != nil {
			return "", err
		}
		if len(listed) == 0 {
			return "inactive", nil
		}
		if listed[0].JobID == 0 {
			return listed[0].Active, nil
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pause):
		}
	}
}
