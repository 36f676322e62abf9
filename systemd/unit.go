package systemd

import (
	"context"
	"fmt"

	sddbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const unitInterface = managerName + ".Unit"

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
	err = s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		return m.call(ctx, "ListUnitsByNames", names).Store(&listed)
	})
	if err != nil {
		return nil, fmt.Errorf("ask systemd for its units: %w", err)
	}
	for _, unit := range listed {
		if active := unit.Active != "inactive" && unit.Active != "failed"; active || unit.Load == "loaded" {
			units = append(units, Unit{unit.Name, active})
		}
	}
	return units, nil
}

// UnitOf returns the name of the unit that a process runs in.
func (s System) UnitOf(ctx context.Context, pid uint32) (name string, err error) {
	err = s.withManager(ctx, managerTimeout, func(ctx context.Context, m manager) error {
		var path dbus.ObjectPath
		if err := m.call(ctx, "GetUnitByPID", pid).Store(&path); err != nil {
			return err
		}
		return m.conn.Object(managerName, path).CallWithContext(ctx, getProperty, 0, unitInterface, "Id").Store(&name)
	})
	if err != nil {
		return "", fmt.Errorf("ask systemd for the unit of process %d: %w", pid, err)
	}
	return name, nil
}

func (m manager) activeUnits(ctx context.Context, patterns []string) (names []string, err error) {
	var listed []listedUnit
	err = m.call(ctx, "ListUnitsByPatterns", []string{"active"}, patterns).Store(&listed)
	for _, unit := range listed {
		names = append(names, unit.Name)
	}
	return names, err
}

func (m manager) unitProperty(ctx context.Context, unit, name string) *dbus.Call {
	path := dbus.ObjectPath(managerPath + "/unit/" + sddbus.PathBusEscape(unit))
	return m.conn.Object(managerName, path).CallWithContext(ctx, getProperty, 0, unitInterface, name)
}

func (m manager) after(ctx context.Context, unit string) (units []string, err error) {
	err = m.unitProperty(ctx, unit, "After").Store(&units)
	return units, err
}

func (m manager) needsReload(ctx context.Context, unit string) (needs bool) {
	return m.unitProperty(ctx, unit, "NeedDaemonReload").Store(&needs) == nil && needs
}
