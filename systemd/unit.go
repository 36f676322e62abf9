package systemd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	sddbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// Unit is an installed unit.
type Unit struct {
	// Name is the unit's own, never an alias.
	Name string
	// Active is also true while the unit starts, reloads or stops.
	Active bool
}

// listedUnit is an entry in systemd's lists of units.
type listedUnit struct {
	Name, Description, Load, Active, Sub, Following string
	Path                                            dbus.ObjectPath
	JobID                                           uint32
	JobType                                         string
	JobPath                                         dbus.ObjectPath
}

// Units returns those of the named units that are installed, in the order given.
func (s System) Units(ctx context.Context, names []string) (units []Unit, err error) {
	var listed []listedUnit
	err = s.ask(ctx, "ask systemd for its units", func(ctx context.Context, m manager) error {
		return m.call(ctx, "ListUnitsByNames", names).Store(&listed)
	})
	if err != nil {
		return nil, err
	}
	for _, unit := range listed {
		if active := !stopped(unit.Active); active || unit.Load == "loaded" {
			units = append(units, Unit{unit.Name, active})
		}
	}
	return units, nil
}

// UnitOf returns the name of the unit that a process runs in.
func (s System) UnitOf(ctx context.Context, pid uint32) (name string, err error) {
	err = s.ask(ctx, fmt.Sprintf("ask systemd for the unit of process %d", pid), func(ctx context.Context, m manager) error {
		var path dbus.ObjectPath
		if err := m.call(ctx, "GetUnitByPID", pid).Store(&path); err != nil {
			return err
		}
		return m.conn.Object(managerName, path).CallWithContext(ctx, getProperty, 0, managerName+".Unit", "Id").Store(&name)
	})
	return name, err
}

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
func (s Service) Stopped() bool { return stopped(s.State) }

func stopped(state string) bool { return state == "inactive" || state == "failed" }

// Service describes a service.
func (s System) Service(ctx context.Context, unit string) (service Service, err error) {
	var killMode string
	var boundBy []string
	var watchdog uint64
	err = s.ask(ctx, "ask systemd about "+unit, func(ctx context.Context, m manager) error {
		return cmp.Or(
			m.unitProperty(ctx, unit, "Unit", "ActiveState").Store(&service.State),
			m.unitProperty(ctx, unit, "Unit", "BoundBy").Store(&boundBy),
			m.unitProperty(ctx, unit, "Service", "MainPID").Store(&service.MainPID),
			m.unitProperty(ctx, unit, "Service", "WatchdogUSec").Store(&watchdog),
			m.unitProperty(ctx, unit, "Service", "KillMode").Store(&killMode))
	})
	if err != nil {
		return Service{}, err
	}
	service.KillsAll = killMode != "process" && killMode != "none"
	if watchdog < math.MaxInt64/uint64(time.Microsecond) { // more stands for infinity
		service.Watchdog = time.Duration(watchdog) * time.Microsecond
	}
	service.BindsAgent = slices.Contains(boundBy, AgentUnit)
	return service, nil
}

// StopAlone begins to stop a unit. Units that require it, or are part of it, go on running.
func (s System) StopAlone(ctx context.Context, unit string) error {
	return s.ask(ctx, "stop "+unit, func(ctx context.Context, m manager) error {
		return m.call(ctx, "StopUnit", unit, "ignore-dependencies").Err
	})
}

// Start begins to start a unit, even one that has reached its start limit.
func (s System) Start(ctx context.Context, unit string) error {
	return s.ask(ctx, "start "+unit, func(ctx context.Context, m manager) error {
		_ = m.call(ctx, "ResetFailedUnit", unit) // It fails for a unit that is not loaded, which has no limit to reset.
		return m.call(ctx, "StartUnit", unit, "replace").Err
	})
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
	return s.ask(ctx, "signal "+unit, func(ctx context.Context, m manager) error {
		return unlessGone(m.call(ctx, "KillUnit", unit, string(whom), int32(signal)).Err) //nolint:gosec // Signals are small.
	})
}

// RunningUnits lists the units that match a pattern and have not stopped.
func (s System) RunningUnits(ctx context.Context, patterns ...string) (units []string, err error) {
	err = s.ask(ctx, "ask systemd for its units", func(ctx context.Context, m manager) error {
		units, err = m.runningUnits(ctx, patterns...)
		return err
	})
	return units, err
}

// listUnits lists the units that match a pattern and are in one of some states, or in any if none is given.
func (m manager) listUnits(ctx context.Context, patterns []string, states ...string) (units []listedUnit, err error) {
	err = m.call(ctx, "ListUnitsByPatterns", states, patterns).Store(&units)
	return units, err
}

func (m manager) unitNames(ctx context.Context, patterns []string, states ...string) (names []string, err error) {
	listed, err := m.listUnits(ctx, patterns, states...)
	for _, unit := range listed {
		names = append(names, unit.Name)
	}
	return names, err
}

func (m manager) runningUnits(ctx context.Context, patterns ...string) ([]string, error) {
	return m.unitNames(ctx, patterns, "active", "activating", "deactivating", "reloading")
}

// unitProperty reads a property of one type of unit, or with the type "Unit" one that all have.
func (m manager) unitProperty(ctx context.Context, unit, unitType, name string) *dbus.Call {
	path := dbus.ObjectPath(managerPath + "/unit/" + sddbus.PathBusEscape(unit))
	return m.conn.Object(managerName, path).CallWithContext(ctx, getProperty, 0, managerName+"."+unitType, name)
}

func unlessGone(err error) error {
	if refusedAs(err, managerName+".NoSuchUnit", managerName+".NoSuchProcess") {
		return nil
	}
	return err
}
