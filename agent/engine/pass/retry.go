package pass

import (
	"math"
	"time"

	"bowout/agent/when"
)

// MaxBackoff is the longest wait between tries at something that a drain or a restore needs.
const MaxBackoff = 3 * time.Second

const longestRetryAfter = 30 * time.Second

// Retry spaces the tries at one request. The zero value allows a try at once.
type Retry struct {
	// Failures counts those in a row.
	Failures int
	// At is the earliest time for the next try.
	At time.Time
	// The server asked at askedAt to be left alone for retryAfter.
	askedAt    time.Time
	retryAfter time.Duration
}

// Obey takes in a Retry-After.
func (r *Retry) Obey(p *Pass, retryAfter time.Duration) { r.askedAt, r.retryAfter = p.Now, retryAfter }

// DueOrWake reports whether the next try may go, and otherwise asks for a pass then. A Retry-After is capped here and not as
// it comes, since a hard deadline may arrive during the wait.
func (r *Retry) DueOrWake(p *Pass, hardDeadline bool) bool {
	limit := longestRetryAfter
	if hardDeadline {
		limit = MaxBackoff
	}
	return p.DueOrWake(when.Later(r.At, r.askedAt.Add(min(r.retryAfter, limit))))
}

// SkipWait allows a try at once.
func (r *Retry) SkipWait() { *r = Retry{Failures: r.Failures} }

// Fail counts a failure. The wait grows by half each time, from first to most, less up to a quarter of jitter.
func (r *Retry) Fail(p *Pass, first, most time.Duration) {
	wait := min(float64(first)*math.Pow(1.5, float64(r.Failures)), float64(most))
	r.Failures++
	r.At = p.Now.Add(time.Duration(wait * (0.75 + p.jitter.Float64()/4)))
}

// Spread puts the next try at a random time within d, so that many nodes do not try together.
func (r *Retry) Spread(p *Pass, d time.Duration) {
	r.At = p.Now.Add(time.Duration(p.jitter.Int64N(int64(d))))
}
