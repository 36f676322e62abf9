package report

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/internal/problem"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = time.Minute
)

// An outlet carries items to one destination on a goroutine of its own, so that
// a destination that hangs holds up neither the agent nor any other outlet.
type outlet[T any] struct {
	// what completes "could not ..." in the log.
	what string
	send func(context.Context, T) error
	// limit bounds the queue, which drops its oldest item when full. With a
	// limit of one the items are levels: a newer one also replaces a retry.
	limit int
	// tries is how often an item is sent before it is dropped, or 0 for no limit.
	tries int

	mu    sync.Mutex
	queue []T
	wake  chan struct{}
	// settled is open while there is work that is worth waiting for.
	settled chan struct{}
}

// runner is an outlet of any type of item.
type runner interface {
	run(ctx context.Context, log logrus.FieldLogger)
	wait(ctx context.Context)
}

func newOutlet[T any](what string, limit, tries int, send func(context.Context, T) error) *outlet[T] {
	return &outlet[T]{what: what, send: send, limit: limit, tries: tries, wake: make(chan struct{}, 1)}
}

// put never blocks: the lock is not held while an item is sent.
func (o *outlet[T]) put(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == o.limit {
		o.queue = o.queue[1:]
	}
	o.queue = append(o.queue, item)
	if o.settled == nil {
		o.settled = make(chan struct{})
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outlet[T]) take() (item T, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case <-o.wake:
	default:
	}
	if len(o.queue) == 0 {
		o.queue = nil
		o.settle()
		return item, false
	}
	item, o.queue = o.queue[0], o.queue[1:]
	return item, true
}

func (o *outlet[T]) settle() {
	if o.settled != nil {
		close(o.settled)
		o.settled = nil
	}
}

func (o *outlet[T]) run(ctx context.Context, log logrus.FieldLogger) {
	failing := false
	for ctx.Err() == nil {
		item, ok := o.take()
		if !ok {
			select {
			case <-o.wake:
			case <-ctx.Done():
			}
			continue
		}
		for try, pause := 1, firstRetry; ; try, pause = try+1, min(2*pause, lastRetry) {
			err := o.send(ctx, item)
			if err != nil && !failing && ctx.Err() == nil {
				log.WithField(fieldEvent, string(noteReportFailed)).WithField(fieldCode, string(problem.ReportFailed)).
					Warnf("could not %s; drains are not affected: %v", o.what, err)
			}
			if failing = err != nil; !failing || try == o.tries || !o.backOff(ctx, pause) {
				break
			}
		}
	}
}

// backOff waits before a retry, and reports whether the retry is still wanted.
// A new item ends the wait, since it may be the last before the host goes down.
func (o *outlet[T]) backOff(ctx context.Context, pause time.Duration) bool {
	o.mu.Lock()
	if len(o.wake) == 0 {
		o.settle() // an exit does not wait for a destination that is failing
	}
	o.mu.Unlock()
	select {
	case <-time.After(pause):
		return true
	case <-o.wake:
		return o.limit > 1
	case <-ctx.Done():
		return false
	}
}

// wait returns when everything put so far has been sent, or has failed once.
func (o *outlet[T]) wait(ctx context.Context) {
	o.mu.Lock()
	settled := o.settled
	o.mu.Unlock()
	if settled != nil {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
}
