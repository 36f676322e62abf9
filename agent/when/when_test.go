package when_test

import (
	"testing"
	"time"

	"bowout/agent/when"
)

func TestZeroMeansNeverOnlyToSoonest(t *testing.T) {
	var zero time.Time
	a, b := time.Unix(1, 0), time.Unix(2, 0)
	for i, c := range [][2]time.Time{
		{when.Earlier(a, zero), zero}, {when.Earlier(a, b), a}, {when.Later(a, b), b}, {when.Later(a, zero), a},
		{when.Soonest(zero, b), b}, {when.Soonest(b, zero), b}, {when.Soonest(b, a), a},
		{when.Monotonic(zero, b), zero}, {when.Monotonic(a, b), a},
	} {
		if !c[0].Equal(c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}
