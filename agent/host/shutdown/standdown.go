package shutdown

import (
	"context"
	"errors"
	"fmt"

	"bowout/systemd"
)

// StandDown undoes what a Trigger left on the host earlier in this boot: the stored lock,
// the raised limit and the order of the services. Where none ran, it changes nothing.
// The caller must hold the agent's lock, or it would undo the work of another agent.
func StandDown(ctx context.Context, notifier *systemd.Notifier) error {
	return standDown(ctx, systemd.System{}, notifier)
}

func standDown(ctx context.Context, system systemd.System, notifier *systemd.Notifier) error {
	notifier.DropLock()
	err := lowerLimit(ctx, system)
	if !notifier.Supervised() {
		return err
	}
	units, listErr := system.RunningUnits(ctx, systemd.OrderUnits)
	for _, unit := range units {
		err = errors.Join(err, system.StopAlone(ctx, unit))
	}
	return errors.Join(err, listErr)
}

func lowerLimit(ctx context.Context, system systemd.System) error {
	if system.LimitFiles().Own() == 0 {
		return nil
	}
	logind, err := system.Logind(ctx)
	if err != nil {
		return fmt.Errorf("remove %s: %w", systemd.DropIn, err)
	}
	defer logind.Close()
	locks, err := logind.Inhibitors(ctx)
	if err != nil {
		return fmt.Errorf("remove %s: %w", systemd.DropIn, err)
	}
	// A kubelet that found the limit high enough wrote no file of its own, and depends on this one.
	if locks.DelayedBy("kubelet") {
		return nil
	}
	if err := system.WriteLimit(0); err != nil {
		return err
	}
	return system.ReloadLogind(ctx)
}
