package systemd

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// AgentUnit is the name under which the agent is installed.
const AgentUnit = "bowout.service"

// OrderUnits matches the units that StopServicesAfterAgent starts.
const OrderUnits = orderUnitPrefix + "*"

const (
	orderUnitPrefix = "bowout-order-"
	orderDropIn     = "# Written by bowout, so that this unit stops only after a drain.\n[Unit]\nBefore=" + AgentUnit + "\n"
	reloadTimeout   = 30 * time.Second
)

// StopAfterAgent makes units outlast the agent when the system goes down. A
// name with a dash before its type, as in "crio-.scope", stands for every unit
// with that prefix, present or future. It writes only the drop-ins that no
// package has installed.
func (s System) StopAfterAgent(ctx context.Context, units []string) error {
	patterns, wrote := make([]string, len(units)), false
	for i, unit := range units {
		patterns[i] = strings.Replace(unit, "-.", "-*.", 1)
		if s.hasOrderDropIn(unit) {
			continue
		}
		if err := writeIfChanged(s.orderDropInPath("/run/systemd", unit), orderDropIn); err != nil {
			return fmt.Errorf("write the drop-in for %s: %w", unit, err)
		}
		wrote = true
	}
	// A new unit reads its drop-ins by itself. A reload stalls PID 1 and applies every
	// container's device rules afresh, which can take its GPU away. So reload only for a
	// running unit that is older than its drop-in.
	err := s.withManager(ctx, reloadTimeout, func(ctx context.Context, m manager) error {
		unordered, err := m.unordered(ctx, patterns)
		if err != nil || len(unordered) == 0 {
			return err
		}
		if !wrote && !slices.ContainsFunc(unordered, func(unit string) bool { return m.needsReload(ctx, unit) }) {
			return fmt.Errorf("%s is not ordered before %s, and systemd sees no change in its files", unordered[0], AgentUnit)
		}
		return m.call(ctx, "Reload").Err
	})
	if err != nil {
		return fmt.Errorf("make systemd read the drop-ins: %w", err)
	}
	return nil
}

func (s System) orderDropInPath(dir, unit string) string {
	return s.path(filepath.Join(dir, "system", unit+".d", "bowout.conf"))
}

func (s System) hasOrderDropIn(unit string) bool {
	return slices.ContainsFunc(configDirs(), func(dir string) bool {
		_, err := os.Stat(s.orderDropInPath(dir, unit))
		return err == nil
	})
}

// unordered lists the active units that match a pattern and would not wait for the agent's stop.
func (m manager) unordered(ctx context.Context, patterns []string) ([]string, error) {
	// Pods come and go meanwhile, so the order is read both before and after the list.
	earlier, err := m.after(ctx, AgentUnit)
	if err != nil {
		return nil, err
	}
	active, err := m.unitNames(ctx, patterns, "active")
	if err != nil {
		return nil, err
	}
	later, err := m.after(ctx, AgentUnit)
	return slices.DeleteFunc(active, func(unit string) bool { return slices.Contains(earlier, unit) || slices.Contains(later, unit) }), err
}

// StopServicesAfterAgent makes the named units outlast the agent when the system goes
// down, with no reload, and without making the agent's start wait for theirs.
//
// After= would do both, since it orders starts and stops alike. So an empty transient
// unit stands between them and the agent. It is started with no regard to order, and
// stays active, so that only its stop is ever waited for.
func (s System) StopServicesAfterAgent(ctx context.Context, units []string) error {
	settings := []unitSetting{
		setting("Description", "Keep the kubelet, the runtime and the network up until bowout has stopped"),
		setting("DefaultDependencies", false),
		setting("IgnoreOnIsolate", true),
		setting("After", units),
		setting("Before", []string{AgentUnit, "shutdown.target"}),
		setting("Conflicts", []string{"shutdown.target"}),
		setting("RemainAfterExit", true),
		setting("ExecStart", []execCommand{{"/bin/true", []string{"/bin/true"}, true}}),
	}
	// A transient unit cannot be edited, so another release's list gets another name.
	name := fmt.Sprintf("%s%08x.service", orderUnitPrefix, crc32.ChecksumIEEE([]byte(strings.Join(units, " "))))
	return s.ask(ctx, "start "+name, func(ctx context.Context, m manager) error {
		const mode = "ignore-dependencies"
		err := m.startTransient(ctx, name, mode, settings)
		if refusedAs(err, managerName+".UnitExists") {
			return m.call(ctx, "StartUnit", name, mode).Err
		}
		return err
	})
}

// StopsAfterAgent reports whether a shutdown would stop the unit only once the agent has stopped.
func (s System) StopsAfterAgent(ctx context.Context, unit string) (ordered bool, err error) {
	err = s.ask(ctx, "ask systemd for the order of "+unit, func(ctx context.Context, m manager) error {
		between, err := m.unitNames(ctx, []string{OrderUnits}, "active")
		if err != nil {
			return err
		}
		for _, first := range append(between, AgentUnit) {
			after, err := m.after(ctx, first)
			if err != nil {
				return err
			}
			ordered = ordered || slices.Contains(after, unit)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	return ordered, nil
}

func (m manager) after(ctx context.Context, unit string) (units []string, err error) {
	err = m.unitProperty(ctx, unit, "Unit", "After").Store(&units)
	return units, err
}

func (m manager) needsReload(ctx context.Context, unit string) (needs bool) {
	return m.unitProperty(ctx, unit, "Unit", "NeedDaemonReload").Store(&needs) == nil && needs
}
