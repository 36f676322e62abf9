package inplace

import (
	"context"
	"slices"
	"strings"
	"time"

	"bowout/agent/host/cri"
	"bowout/agent/task"
)

func scopeOf(id string, running []string) string {
	for _, pattern := range cri.ScopePatterns() {
		if name := strings.Replace(pattern, "*", id, 1); slices.Contains(running, name) {
			return name
		}
	}
	return ""
}

// scopes lets all the containers that are waited for share one question to systemd.
type scopes struct {
	system system
	busy   lock
	asked  time.Time
	names  []string
}

// running lists the containers' scopes as they were at some moment after the call.
func (s *scopes) running(ctx context.Context) ([]string, error) {
	const minPause = 50 * time.Millisecond
	called := time.Now()
	if err := s.busy.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.busy.release()
	if s.asked.After(called) {
		return s.names, nil
	}
	if !task.Sleep(ctx, minPause-time.Since(s.asked)) {
		return nil, ctx.Err()
	}
	asked := time.Now()
	names, err := s.system.RunningUnits(ctx, cri.ScopePatterns()...)
	if err == nil {
		s.asked, s.names = asked, names
	}
	return names, err
}

// awaitGone reports whether a scope was seen to have ended by a time.
func (s *scopes) awaitGone(ctx context.Context, scope string, until time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	for {
		if names, err := s.running(ctx); err == nil && !slices.Contains(names, scope) {
			return true
		}
		if !task.Sleep(ctx, 50*time.Millisecond) {
			return false
		}
	}
}
