package systemd

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// unitName is the name under which the agent is installed.
const unitName = "bowout.service"

const (
	orderDropIn   = "# Written by bowout, so that this unit stops only after a drain.\n[Unit]\nBefore=" + unitName + "\n"
	reloadTimeout = 30 * time.Second
)

// StopAfterAgent makes units outlast the agent when the system goes down. A
// name with a dash before its type, as in "crio-.scope", stands for every unit
// with that prefix, present or future.
func (s System) StopAfterAgent(ctx context.Context, units []string) error {
	patterns := make([]string, len(units))
	for i, unit := range units {
		patterns[i] = strings.Replace(unit, "-.", "-*.", 1)
		if err := writeIfChanged(s.path(filepath.Join("/run/systemd/system", unit+".d", "bowout.conf")), orderDropIn); err != nil {
			return fmt.Errorf("write the drop-in for %s: %w", unit, err)
		}
	}
	// A new unit reads its drop-ins by itself. A reload stalls PID 1 and applies
	// every container's device rules afresh, so reload only for units that already exist.
	err := s.withManager(ctx, reloadTimeout, func(ctx context.Context, m manager) error {
		ordered, err := m.allOrdered(ctx, patterns)
		if err != nil || ordered {
			return err
		}
		return m.call(ctx, "Reload").Err
	})
	if err != nil {
		return fmt.Errorf("make systemd read the drop-ins: %w", err)
	}
	return nil
}

func (m manager) allOrdered(ctx context.Context, patterns []string) (bool, error) {
	var units []struct {
		Name, Description, Load, Active, Sub, Following string
		Path                                            dbus.ObjectPath
		JobID                                           uint32
		JobType                                         string
		JobPath                                         dbus.ObjectPath
	}
	if err := m.call(ctx, "ListUnitsByPatterns", []string{"active"}, patterns).Store(&units); err != nil {
		return false, err
	}
	var after []string
	agent := m.conn.Object(managerName, managerPath+"/unit/bowout_2eservice")
	if err := agent.CallWithContext(ctx, getProperty, 0, managerName+".Unit", "After").Store(&after); err != nil {
		return false, err
	}
	for _, unit := range units {
		if !slices.Contains(after, unit.Name) {
			return false, nil
		}
	}
	return true, nil
}
