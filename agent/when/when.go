// Package when compares and converts times. It reads no clock.
package when

import "time"

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Soonest returns the earlier of two times, where a zero time means never.
func Soonest(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() {
		return Later(a, b)
	}
	return Earlier(a, b)
}

// Monotonic gives a time that came as a date the monotonic reading of now, so
// that a step of the wall clock cannot move it. A zero time stays zero.
func Monotonic(t, now time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return now.Add(t.Sub(now))
}
