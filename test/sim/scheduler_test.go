package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// scheduler makes a run repeatable. All of the model runs on one goroutine, and
// before each step it waits until the agent has nothing left to do, so the Go
// scheduler never gets to choose an order that matters.
type scheduler struct {
	rand    *rand.Rand
	began   time.Time
	steps   []step
	tracing bool
	// calm leaves nothing more to chance.
	calm  bool
	trace []string

	mu sync.Mutex
	// calls have been made by the agent's goroutines, and not yet been looked at.
	calls []call
	wake  chan struct{}
}

type step struct {
	at time.Time
	do func()
}

type call struct {
	key   string
	begin func()
}

func (e *scheduler) after(d time.Duration, do func()) {
	at := time.Now().Add(d)
	i := slices.IndexFunc(e.steps, func(s step) bool { return s.at.After(at) })
	if i < 0 {
		i = len(e.steps)
	}
	e.steps = slices.Insert(e.steps, i, step{at, do})
}

// submit hands work to the model. Calls that arrive together are begun in the order of their keys.
func (e *scheduler) submit(key string, begin func()) {
	e.mu.Lock()
	e.calls = append(e.calls, call{key, begin})
	e.mu.Unlock()
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// blockingCall is a call that blocks until the model replies, or ctx ends.
func blockingCall[T any](ctx context.Context, e *scheduler, key string, begin func(reply func(T))) T {
	replies := make(chan T, 1)
	e.submit(key, func() { begin(func(result T) { replies <- result }) })
	var result T
	select {
	case result = <-replies:
	case <-ctx.Done():
	}
	return result
}

// dispatchCalls waits for the agent, and begins the calls that it has made.
func (e *scheduler) dispatchCalls() {
	for {
		synctest.Wait()
		e.mu.Lock()
		calls := e.calls
		e.calls = nil
		e.mu.Unlock()
		if len(calls) == 0 {
			return
		}
		slices.SortStableFunc(calls, func(a, b call) int { return strings.Compare(a.key, b.key) })
		for _, c := range calls {
			c.begin()
			synctest.Wait()
		}
	}
}

// runFor takes steps until the time is up or done is true.
func (e *scheduler) runFor(d time.Duration, done func() bool) {
	end := time.Now().Add(d)
	timer := time.NewTimer(d)
	defer timer.Stop()
	for e.dispatchCalls(); !done() && time.Now().Before(end); e.dispatchCalls() {
		next := end
		if len(e.steps) > 0 && e.steps[0].at.Before(end) {
			next = e.steps[0].at
		}
		if !next.After(time.Now()) {
			do := e.steps[0].do
			e.steps = e.steps[1:]
			do()
			continue
		}
		timer.Reset(time.Until(next))
		select {
		case <-timer.C:
		case <-e.wake:
		}
	}
}

func (e *scheduler) logf(format string, args ...any) {
	if e.tracing {
		e.trace = append(e.trace, fmt.Sprintf("%8.3f  ", time.Since(e.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (e *scheduler) chance(p float64) bool { return !e.calm && e.rand.Float64() < p }

// between draws a duration, given in seconds, to the millisecond.
func (e *scheduler) between(least, most float64) time.Duration {
	share := 0.5
	if !e.calm {
		share = e.rand.Float64()
	}
	return time.Duration((least+(most-least)*share)*1000) * time.Millisecond
}

func oneOf[T any](e *scheduler, choices ...T) T {
	if e.calm {
		return choices[0]
	}
	return choices[e.rand.IntN(len(choices))]
}
