package systemd

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// RebootUnlessBlocked asks logind for a reboot, or returns a block lock that is in the
// way. It looks for those itself, since before version 257 logind lets root past them.
// With dryRun it only looks.
func (s System) RebootUnlessBlocked(ctx context.Context, dryRun bool) (*Inhibitor, error) {
	l, err := s.Logind(ctx)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	locks, err := l.Inhibitors(ctx)
	if err != nil {
		return nil, err
	}
	for _, lock := range locks {
		if strings.HasPrefix(lock.Mode, "block") && slices.Contains(strings.Split(lock.What, ":"), "shutdown") {
			return &lock, nil
		}
	}
	if !dryRun {
		wait, cancel := context.WithTimeout(ctx, powerTimeout)
		defer cancel()
		const interactive = false
		err = classify("ask logind for a reboot", l.object().CallWithContext(wait, logindManager+".Reboot", 0, interactive).Err, ErrNoReply)
	}
	if errors.Is(err, ErrShuttingDown) {
		err = nil
	}
	return nil, err
}
