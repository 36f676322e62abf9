package systemd

import (
	"context"
	"crypto/rand"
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
	// Limit is when systemd kills it.
	Limit time.Duration
}

// Run returns when the script has ended, well or not. Its output goes to the journal.
// If ctx ends first, the script is killed.
func (s System) Run(ctx context.Context, script Script) error {
	var unit string
	err := s.withManager(ctx, script.Limit, func(ctx context.Context, m manager) (err error) {
		unit, err = m.startScript(ctx, "bowout-"+script.Name+"-", script.Description,
			setting("Type", "oneshot"),
			setting("TimeoutStartUSec", uint64(max(script.Limit, time.Millisecond).Microseconds())), //nolint:gosec // It is positive.
			setting("KillSignal", int32(syscall.SIGKILL)),
			setting("ExecStart", shell(script.Text, script.Args...)))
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
	return fmt.Errorf("run bowout-%s-*.service: %w", script.Name, err)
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
	type auxiliary struct {
		Name     string
		Settings []unitSetting
	}
	unit = prefix + strings.ToLower(rand.Text()[:8]) + ".service"
	settings = append(settings,
		setting("Description", description),
		setting("DefaultDependencies", false),
		setting("IgnoreOnIsolate", true),
		setting("TimeoutStopUSec", uint64(time.Second/time.Microsecond)),
		setting("CollectMode", "inactive-or-failed"))
	return unit, m.call(ctx, "StartTransientUnit", unit, "fail", settings, []auxiliary{}).Err
}

// awaitJob returns a unit's state once it has no job.
func (m manager) awaitJob(ctx context.Context, unit string) (state string, err error) {
	for pause := pollEvery / 4; ; pause = min(2*pause, 10*pollEvery) {
		var listed []listedUnit
		if err := m.call(ctx, "ListUnitsByPatterns", []string{}, []string{unit}).Store(&listed); err != nil {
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
