package shutdown

import (
	"context"
	"fmt"
	"time"

	"bowout/agent/problem"
	"bowout/systemd"
)

const (
	// logind reloads asynchronously, so its limit is polled after a reload.
	reloadPoll, reloadTimeout = 50 * time.Millisecond, 3 * time.Second
	// reloadRetry is the pause before repeating a reload that had no effect.
	reloadRetry = time.Minute
)

// observation is what logind last said.
type observation struct {
	limit   time.Duration
	kubelet bool
}

// limiter keeps logind's limit at or above the window.
type limiter struct {
	*Trigger
	// requested is the limit that the last reload should have set, and reloaded is when it was sent.
	requested time.Duration
	reloaded  time.Time
	// reloadPending is true from a change of the drop-in until a reload has been sent.
	reloadPending bool
}

func (t *Trigger) reconcileLimit(ctx context.Context, observations <-chan observation) {
	l := limiter{Trigger: t}
	for {
		select {
		case <-ctx.Done():
			return
		case seen := <-observations:
			files, err := l.adjust(ctx, seen)
			if err == nil && seen.limit != l.requested && time.Since(l.reloaded) < reloadTimeout {
				time.AfterFunc(reloadPoll, t.reconcileSoon)
				continue
			}
			warning := l.warning(seen.limit, files.Winner(), err)
			t.locked(func() { t.facts.limitWarning, t.facts.limitTried = warning, true })
			t.publish()
		}
	}
}

func (l *limiter) adjust(ctx context.Context, seen observation) (systemd.LimitFiles, error) {
	files := l.system.LimitFiles()
	var floor time.Duration
	if l.options.ManageLogind {
		floor = (l.options.Window + time.Second - 1).Truncate(time.Second)
	}
	if seen.kubelet {
		// A kubelet that found the limit high enough wrote no file of its own, so
		// it may depend on our drop-in. Do not lower it.
		floor = max(floor, files.Own())
	}
	if needed := files.Needed(floor); needed != files.Own() {
		if err := l.system.WriteLimit(needed); err != nil {
			return files, err
		}
		files, l.reloadPending = l.system.LimitFiles(), true
	}
	want := files.Winner().Limit
	limitStale := seen.limit < floor && seen.limit < want && (want != l.requested || time.Since(l.reloaded) > reloadRetry)
	if l.reloadPending || limitStale {
		if err := l.system.ReloadLogind(ctx); err != nil {
			return files, err
		}
		l.requested, l.reloaded, l.reloadPending = want, time.Now(), false
	}
	return files, nil
}

func (l *limiter) warning(limit time.Duration, winner systemd.LimitFile, err error) problem.Problem {
	if limit >= l.options.Window {
		return problem.Problem{}
	}
	source := "its default"
	if winner.Path != "" {
		source = "set in " + winner.Path
	}
	short := fmt.Sprintf("logind holds a shutdown for only %s of the %s window", limit, l.options.Window)
	const reload = "run systemctl kill -s HUP systemd-logind"
	switch {
	case winner.Limit != limit && err != nil:
		return problem.Warn(problem.LimitNotLoaded, fmt.Sprintf("%s: %v", short, err), reload)
	case winner.Limit != limit:
		return problem.Warn(problem.LimitNotLoaded, fmt.Sprintf("%s, although its files say %s (%s)", short, winner.Limit, source), reload)
	case err != nil:
		return problem.Warn(problem.LimitNotRaised, fmt.Sprintf("%s (%s), and raising that failed: %v", short, source, err), "raise InhibitDelayMaxSec yourself")
	case !l.options.ManageLogind:
		return problem.Warn(problem.LimitShort, fmt.Sprintf("%s (%s)", short, source), "raise InhibitDelayMaxSec or turn manage-logind on")
	}
	return problem.Warn(problem.LimitOverridden, fmt.Sprintf("%s (%s, which overrides bowout's drop-in)", short, source), "raise or remove InhibitDelayMaxSec there")
}
