package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	sddbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// Service is the state of a service, and what its stop would take along.
type Service struct {
	// State is systemd's ActiveState.
	State string
	// MainPID is 0 if no main process runs.
	MainPID uint32
	// Watchdog is 0 if the service has none.
	Watchdog time.Duration
	// KillsAll is true if a stop ends every process in the unit, and not only the main one.
	KillsAll bool
	// BindsAgent is true if the agent's unit stops whenever this one does.
	BindsAgent bool
}

// Running is true from the beginning of a start to the beginning of a stop.
func (s Service) Running() bool { return !s.Stopped() && s.State != "deactivating" }

// Stopped is true once a stop has ended.
func (s Service) Stopped() bool { return s.State == "inactive" || s.State == "failed" }

// Service describes a service.
func (s System) Service(ctx context.Context, unit string) (service Service, err error) {
	var killMode string
	var boundBy []string
	var watchdog uint64
	err = s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		return cmp.Or(
			m.unitProperty(ctx, unit, "ActiveState").Store(&service.State),
			m.unitProperty(ctx, unit, "BoundBy").Store(&boundBy),
			m.typeProperty(ctx, unit, "Service", "MainPID").Store(&service.MainPID),
			m.typeProperty(ctx, unit, "Service", "WatchdogUSec").Store(&watchdog),
			m.typeProperty(ctx, unit, "Service", "KillMode").Store(&killMode))
	})
	if err != nil {
		return Service{}, fmt.Errorf("ask systemd about %s: %w", unit, err)
	}
	service.KillsAll = killMode != "process" && killMode != "none"
	if watchdog < math.MaxInt64/uint64(time.Microsecond) { // more stands for infinity
		service.Watchdog = time.Duration(watchdog) * time.Microsecond
	}
	service.BindsAgent = slices.Contains(boundBy, unitName)
	return service, nil
}

// StopAlone begins to stop a unit. Units that require it, or are part of it, go on running.
func (s System) StopAlone(ctx context.Context, unit string) error {
	err := s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		return m.call(ctx, "StopUnit", unit, "ignore-dependencies").Err
	})
	if err != nil {
		return fmt.Errorf("stop %s: %w", unit, err)
	}
	return nil
}

// Start begins to start a unit, even one that has reached its start limit.
func (s System) Start(ctx context.Context, unit string) error {
	err := s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		_ = m.call(ctx, "ResetFailedUnit", unit) // It fails for a unit that is not loaded, which has no limit to reset.
		return m.call(ctx, "StartUnit", unit, "replace").Err
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	return nil
}

// Processes picks among those of a unit.
type Processes string

// The choices. A scope has only AllProcesses.
const (
	AllProcesses Processes = "all"
	MainProcess  Processes = "main"
	// ControlProcess is the one of ExecStop= or its like.
	ControlProcess Processes = "control"
)

// Kill sends a signal, which takes no job. It is no error if there is nothing to send it to.
func (s System) Kill(ctx context.Context, unit string, whom Processes, signal syscall.Signal) error {
	err := s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		return unlessGone(m.call(ctx, "KillUnit", unit, string(whom), int32(signal)).Err) //nolint:gosec // Signals are small.
	})
	if err != nil {
		return fmt.Errorf("signal %s: %w", unit, err)
	}
	return nil
}

// RunningUnits lists the units that match a pattern and have not stopped.
func (s System) RunningUnits(ctx context.Context, patterns ...string) (units []string, err error) {
	err = s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		units, err = m.runningUnits(ctx, patterns...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("ask systemd for its units: %w", err)
	}
	return units, nil
}

// Booted returns when systemd started. Unlike the kernel's uptime, that is also right in a container.
func (s System) Booted(ctx context.Context) (time.Time, error) {
	var micros uint64
	err := s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		return m.conn.Object(managerName, managerPath).CallWithContext(ctx, getProperty, 0, managerInterface, "UserspaceTimestamp").Store(&micros)
	})
	if err != nil {
		return time.Time{}, fmt.Errorf("ask systemd when it started: %w", err)
	}
	return time.UnixMicro(int64(micros)), nil //nolint:gosec // It is a date.
}

func (m manager) runningUnits(ctx context.Context, patterns ...string) (names []string, err error) {
	var listed []listedUnit
	err = m.call(ctx, "ListUnitsByPatterns", []string{"active", "activating", "deactivating", "reloading"}, patterns).Store(&listed)
	for _, unit := range listed {
		names = append(names, unit.Name)
	}
	return names, err
}

// typeProperty reads a property that only one type of unit has.
func (m manager) typeProperty(ctx context.Context, unit, unitType, name string) *dbus.Call {
	path := dbus.ObjectPath(managerPath + "/unit/" + sddbus.PathBusEscape(unit))
	return m.conn.Object(managerName, path).CallWithContext(ctx, getProperty, 0, managerName+"."+unitType, name)
}

func unlessGone(err error) error {
	refusal, _ := errors.AsType[dbus.Error](err)
	if refusal.Name == managerName+".NoSuchUnit" || refusal.Name == managerName+".NoSuchProcess" {
		return nil
	}
	return err
}
