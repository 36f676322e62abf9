package shutdown

import (
	"context"
	"fmt"
	"time"

	"bowout/internal/problem"
	"bowout/systemd"
)

const (
	// logind reloads in its own time, so its limit is read again and again.
	reloadPoll, reloadPatience = 50 * time.Millisecond, 3 * time.Second
	// reloadAgain spaces out reloads that bring no result.
	reloadAgain = time.Minute
)

// observation is what logind last said.
type observation struct {
	limit   time.Duration
	kubelet bool
}

// limiter keeps logind's limit at or above the window.
type limiter struct {
	*Trigger
	// asked is the limit that the last reload was to bring, and reloaded its time.
	asked    time.Duration
	reloaded time.Time
	// owed is true from a change of the drop-in until a reload has been sent.
	owed bool
}

func (t *Trigger) keepLimit(ctx context.Context, observations <-chan observation) {
	l := limiter{Trigger: t}
	for {
		select {
		case <-ctx.Done():
			return
		case seen := <-observations:
			files, err := l.adjust(ctx, seen)
			if err == nil && seen.limit != l.asked && time.Since(l.reloaded) < reloadPatience {
				time.AfterFunc(reloadPoll, t.lookSoon)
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
		// it may be leaning on all of ours.
		floor = max(floor, files.Own())
	}
	if needed := files.Needed(floor); needed != files.Own() {
		if err := l.system.WriteLimit(needed); err != nil {
			return files, err
		}
		files, l.owed = l.system.LimitFiles(), true
	}
	want := files.Winner().Limit
	behind := seen.limit < floor && seen.limit < want && (want != l.asked || time.Since(l.reloaded) > reloadAgain)
	if l.owed || behind {
		if err := l.system.ReloadLogind(ctx); err != nil {
			return files, err
		}
		l.asked, l.reloaded, l.owed = want, time.Now(), false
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
