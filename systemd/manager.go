package systemd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	managerName      = "org.freedesktop.systemd1"
	managerPath      = "/org/freedesktop/systemd1"
	managerInterface = managerName + ".Manager"

	// managerTimeout allows for PID 1 being busy with hundreds of units.
	managerTimeout = 5 * time.Second
)

// manager is a short-lived connection to PID 1, which sends every one of its
// signals to a peer that stays connected.
type manager struct {
	conn *dbus.Conn
	// unitDir is that of the System.
	unitDir string
}

// ask is withManager with the usual time-out. It wraps an error in the action.
func (s System) ask(ctx context.Context, action string, use func(context.Context, manager) error) error {
	if err := s.withManager(ctx, managerTimeout, use); err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}

// withManager prefers systemd's private socket, which works with no bus. A pod
// or an ordinary user has only the bus.
func (s System) withManager(ctx context.Context, timeout time.Duration, use func(context.Context, manager) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dial(ctx, s.path("/run/systemd/private"))
	if err != nil {
		if conn, err = s.dialBus(ctx); err != nil {
			return err
		}
	}
	defer func() { _ = conn.Close() }()
	m := manager{conn, s.UnitDir}
	if err := m.pingUntilAnswered(ctx); err != nil {
		return err
	}
	return use(ctx, m)
}

// pingUntilAnswered works around a race. If systemd reads a first message
// along with the end of the handshake, it leaves it unread until more arrives.
func (m manager) pingUntilAnswered(ctx context.Context) error {
	for timeout := 10 * time.Millisecond; ; timeout *= 2 {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := m.conn.Object(managerName, managerPath).CallWithContext(try, ping, 0).Err
		late := try.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !late {
			return err
		}
	}
}

func (m manager) call(ctx context.Context, method string, args ...any) *dbus.Call {
	return m.conn.Object(managerName, managerPath).CallWithContext(ctx, managerInterface+"."+method, 0, args...)
}

func (m manager) property(ctx context.Context, name string) *dbus.Call {
	return m.conn.Object(managerName, managerPath).CallWithContext(ctx, getProperty, 0, managerInterface, name)
}

// Version returns systemd's major version, such as 257.
func (s System) Version(ctx context.Context) (version int, err error) {
	err = s.ask(ctx, "ask systemd for its version", func(ctx context.Context, m manager) error {
		var text string
		err := m.property(ctx, "Version").Store(&text)
		if err == nil {
			// Distributions decorate it: "257.9-1~deb13u1", "v252-stable".
			_, err = fmt.Sscanf(strings.TrimPrefix(text, "v"), "%d", &version)
		}
		return err
	})
	return version, err
}

// Stopping reports whether systemd is taking the machine down, and the action
// if it can tell. It is false while logind is still delaying a shutdown.
func (s System) Stopping(ctx context.Context) (stopping bool, action string, err error) {
	err = s.ask(ctx, "ask systemd whether it is stopping", func(ctx context.Context, m manager) error {
		// The jobs come first: until the boot has finished, older versions call
		// their state "starting" even on the way down.
		if stopping, action, err = m.shutdownJobs(ctx); stopping || err != nil {
			return err
		}
		var state string
		err = m.property(ctx, "SystemState").Store(&state)
		stopping = state == "stopping"
		return err
	})
	return stopping, action, err
}

// listedJob is an entry in systemd's list of jobs.
type listedJob struct {
	ID                uint32
	Unit, Type, State string
	Job, UnitPath     dbus.ObjectPath
}

func (m manager) jobs(ctx context.Context) (jobs []listedJob, err error) {
	err = m.call(ctx, "ListJobs").Store(&jobs)
	return jobs, err
}

// shutdownJobs reports whether a shutdown is queued, and its action if that is a known one.
func (m manager) shutdownJobs(ctx context.Context) (queued bool, action string, err error) {
	jobs, err := m.jobs(ctx)
	if err != nil {
		return false, "", err
	}
	for _, job := range jobs {
		target, ok := strings.CutSuffix(job.Unit, ".target")
		if !ok || job.Type != "start" {
			continue
		}
		queued = queued || target == "shutdown"
		if slices.Contains([]string{"reboot", "poweroff", "halt", "kexec", "soft-reboot"}, target) {
			queued, action = true, target
		}
	}
	return queued, action, nil
}

// CommitShutdown makes the shutdown that systemd has queued irreversible, as
// logind's are. It does nothing if none is queued.
//
// After `systemctl start reboot.target`, any unit that starts displaces the
// reboot, but not the stops that came with it: the host is left up with no
// services. A kubelet starts such a unit for each new pod.
func (s System) CommitShutdown(ctx context.Context) error {
	return s.ask(ctx, "make the shutdown irreversible", func(ctx context.Context, m manager) error {
		_, action, err := m.shutdownJobs(ctx)
		if err != nil || action == "" {
			return err
		}
		return m.call(ctx, "StartUnit", action+".target", "replace-irreversibly").Err
	})
}

// ReloadLogind asks logind to read its settings again, and does not wait for
// it. It sends SIGHUP because logind's unit has no reload before systemd 253.
func (s System) ReloadLogind(ctx context.Context) error {
	return s.ask(ctx, "reload logind", func(ctx context.Context, m manager) error {
		return m.call(ctx, "KillUnit", "systemd-logind.service", "main", int32(syscall.SIGHUP)).Err
	})
}

// Booted returns when systemd started. Unlike the kernel's uptime, that is also right in a container.
func (s System) Booted(ctx context.Context) (time.Time, error) {
	var micros uint64
	err := s.ask(ctx, "ask systemd when it started", func(ctx context.Context, m manager) error {
		return m.property(ctx, "UserspaceTimestamp").Store(&micros)
	})
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMicro(int64(micros)), nil //nolint:gosec // It is a date.
}
