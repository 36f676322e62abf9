package report

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/problem"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = time.Minute
	// transientTimeout is how long an item is retried while its failures are transient.
	transientTimeout = 5 * time.Minute
)

// A transientError is a failure that may pass, and that a whole fleet may be meeting at once.
type transientError struct {
	error
	// retryAfter is how long the destination asked to be left alone. It is called
	// again for each new item, since a drain's deadline shortens it.
	retryAfter func() time.Duration
}

// A sendQueue delivers items to one destination on a goroutine of its own, so that
// a destination that hangs holds up neither the agent nor any other destination.
type sendQueue[T any] struct {
	// what completes "could not ..." in the log.
	what string
	send func(context.Context, T) error
	// limit bounds the queue, which drops its oldest item when full. With a
	// limit of one only the latest item matters, so a newer one also cancels a retry.
	limit int
	// tries is how often an item is sent before it is dropped, or 0 for no limit.
	// Transient failures are retried for longer.
	tries int

	mu    sync.Mutex
	queue []T
	wake  chan struct{}
	// idle is closed once the queue is empty or the destination is failing.
	idle chan struct{}
}

// runner is a sendQueue of any type of item.
type runner interface {
	run(ctx context.Context, log logrus.FieldLogger)
	wait(ctx context.Context)
}

func newSendQueue[T any](what string, limit, tries int, send func(context.Context, T) error) *sendQueue[T] {
	return &sendQueue[T]{what: what, send: send, limit: limit, tries: tries, wake: make(chan struct{}, 1)}
}

// put never blocks: the lock is not held while an item is sent.
func (q *sendQueue[T]) put(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queue) == q.limit {
		q.queue = q.queue[1:]
	}
	q.queue = append(q.queue, item)
	if q.idle == nil {
		q.idle = make(chan struct{})
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *sendQueue[T]) take() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-q.wake:
	default:
	}
	if len(q.queue) == 0 {
		q.queue = nil
		q.markIdle()
		return item, false
	}
	item, q.queue = q.queue[0], q.queue[1:]
	return item, true
}

func (q *sendQueue[T]) markIdle() {
	if q.idle != nil {
		close(q.idle)
		q.idle = nil
	}
}

func (q *sendQueue[T]) run(ctx context.Context, log logrus.FieldLogger) {
	failing := false
	for ctx.Err() == nil {
		item, ok := q.take()
		if !ok {
			select {
			case <-q.wake:
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		for try, pause := 1, firstRetry; ; try, pause = try+1, min(2*pause, lastRetry) {
			err := q.send(ctx, item)
			if err != nil && !failing && ctx.Err() == nil {
				log.WithField(fieldEvent, string(noteReportFailed)).WithField(fieldCode, string(problem.ReportFailed)).
					Warnf("could not %s; drains are not affected: %v", q.what, err)
			}
			failing = err != nil
			if !failing || !q.awaitRetry(ctx, err, try, pause, began) {
				break
			}
		}
	}
}

// awaitRetry waits after a failure, and reports whether to try again.
func (q *sendQueue[T]) awaitRetry(ctx context.Context, err error, try int, pause time.Duration, began time.Time) bool {
	if transient, ok := errors.AsType[transientError](err); ok && time.Since(began) < transientTimeout {
		q.holdOff(ctx, transient.retryAfter)
		pause = min(pause, lastRetry/2)
		return q.backOff(ctx, pause/2+rand.N(pause/2))
	}
	return (q.tries == 0 || try < q.tries) && q.backOff(ctx, pause)
}

// holdOff leaves the destination alone for as long as it asked. An exit does not wait for that.
func (q *sendQueue[T]) holdOff(ctx context.Context, retryAfter func() time.Duration) {
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < retryAfter(); {
		q.mu.Lock()
		q.markIdle()
		q.mu.Unlock()
		select {
		case <-time.After(retryAfter() - time.Since(began)):
		case <-q.wake:
		case <-ctx.Done():
		}
	}
}

// backOff waits before a retry, and reports whether the retry is still wanted.
// A new item ends the wait, since it may be the last before the host goes down.
func (q *sendQueue[T]) backOff(ctx context.Context, pause time.Duration) bool {
	q.mu.Lock()
	if len(q.wake) == 0 {
		q.markIdle() // an exit does not wait for a destination that is failing
	}
	q.mu.Unlock()
	select {
	case <-time.After(pause):
		return true
	case <-q.wake:
		return q.limit > 1
	case <-ctx.Done():
		return false
	}
}

// wait returns when everything put so far has been sent, or has failed once.
func (q *sendQueue[T]) wait(ctx context.Context) {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}
