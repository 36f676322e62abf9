package sim

import (
	"maps"
	"strings"
	"time"

	"bowout/agent/engine/pass"
)

// The limits are several times looser than the product's backoff. They catch a
// retry that has no pause, or whose pause never grows.
const (
	streakLength = 10
	// A streak of one request's failures, or of a budget's refusals, takes at least this long.
	leastFailureStreak = 3 * time.Second
	leastRefusalStreak = 500 * time.Millisecond
)

// streak is the times of the latest answers to one request, all of one class.
type streak struct {
	least time.Duration
	times []time.Time
}

// checkBackoff takes in an answer, and fails if its request is being repeated too fast.
func (w *world) checkBackoff(by *process, key string, answer pass.AnswerKind) {
	var least time.Duration
	switch answer {
	case pass.Unreachable, pass.ServerError, pass.Overloaded, pass.Forbidden:
		least = leastFailureStreak
	case pass.BudgetClosed:
		least = leastRefusalStreak
	default:
		maps.DeleteFunc(by.streaks, func(other string, _ streak) bool {
			return other == key || strings.HasPrefix(other, "mark") && strings.HasPrefix(key, "mark")
		})
		return
	}
	s, now := by.streaks[key], time.Now()
	// When a shutdown or a notice comes or goes, the request is a new one and starts a new backoff.
	if s.least != least || s.times[0].Before(w.history.changedAt) {
		s = streak{least: least}
	}
	s.times = append(s.times, now)
	if len(s.times) == streakLength {
		w.see("many retries", true)
		if took := now.Sub(s.times[0]); took < least {
			w.breakRule("the rule that retries back off", "%s sent %q %d times in %s", by.name, key, streakLength, took)
		}
		s.times = s.times[1:]
	}
	by.streaks[key] = s
}
