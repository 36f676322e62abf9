package conn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/task"
)

// errWatchEnded is a watch that expired or was cut off. A new list shows whether anything is wrong.
var errWatchEnded = errors.New("the watch ended early")

// Watch calls handle for each change to a list after version. It returns when changes may have been missed, and the caller must relist.
func (c *Client) Watch(ctx context.Context, from Request, version string, handle func(watch.Event)) error {
	for {
		lifetime := 5*time.Minute + rand.N(5*time.Minute)
		began, before := time.Now(), version
		var ended bool
		err := c.send(ctx, func(ctx context.Context, conn *connection) error {
			err := conn.stream(ctx, from, &version, lifetime, handle)
			ended = errors.Is(err, errWatchEnded) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
			if ended {
				return nil // it says nothing against the connection
			}
			return err
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A busy server drops a watcher that falls behind. To resume costs it less than a list.
		if err == nil && !ended && (version != before || time.Since(began) > lifetime-2*time.Second) {
			continue
		}
		if err == nil {
			return errWatchEnded
		}
		return fmt.Errorf("watch %s: %w", from.Path, err)
	}
}

// stream is one watch request. It keeps version at that of the last change.
func (conn *connection) stream(ctx context.Context, from Request, version *string, lifetime time.Duration, handle func(watch.Event)) error {
	ctx, cancel := context.WithTimeout(ctx, lifetime+requestTimeout)
	defer cancel()
	unanswered := time.AfterFunc(requestTimeout, cancel)
	stream, err := from.on(conn).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", *version).Param("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds()))).Watch(ctx)
	if !unanswered.Stop() && err != nil {
		return fmt.Errorf("no answer within %s: %w", requestTimeout, context.DeadlineExceeded)
	}
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(metav1.Object)
		if event.Type == watch.Error || !ok {
			// client-go reports a lost connection as the server's error.
			if err := apierrors.FromObject(event.Object); !apierrors.HasStatusCause(err, "ClientWatchDecoding") {
				return err
			}
			return errWatchEnded
		}
		*version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			handle(event)
		}
	}
	return nil
}

// Pace says how soon a ListAndWatch lists again.
type Pace int

const (
	// Background backs off up to 10 s, and starts over from a short wait after a minute's good session.
	Background Pace = iota
	// Draining is Background, but backs off only up to 2 s.
	Draining
	// OwnNode backs off as Draining does while the client is urgent, and until the first list, since
	// there may be a restore to do. A second's good session will do, and Reconnect begins a new one at once.
	// A client has at most one such loop.
	OwnNode
)

// A Session lists, and then watches until it fails. With no error it asks to be run again at once.
type Session func(context.Context) (listed bool, err error)

// ListAndWatch runs one session after another until ctx ends. It passes each
// failure to lost, except a watch that ended early, for which a relist is enough.
//
// An informer would hide its failures, back off for up to 30 s, and could not
// be moved to a new connection when a drain starts.
func (c *Client) ListAndWatch(ctx context.Context, pace Pace, run Session, lost func(error)) {
	failures, everListed := 0, false
	for ctx.Err() == nil {
		session, cancel := context.WithCancel(ctx)
		urgent, goodAfter := pace == Draining, time.Minute
		if pace == OwnNode {
			c.mu.Lock()
			c.cancelSession = cancel
			urgent, goodAfter = c.urgent || !everListed, time.Second
			c.mu.Unlock()
		}

		began := time.Now()
		listed, err := run(session)
		everListed = everListed || listed
		failed := err != nil && session.Err() == nil
		failures++
		if !failed || listed && time.Since(began) > goodAfter {
			failures = 0
		}
		if failed && !errors.Is(err, errWatchEnded) {
			lost(err)
		}
		if failed && (failures > 0 || !urgent) {
			task.Sleep(session, RetryDelay(err, failures, urgent))
		}
		cancel()
	}
}

// RetryDelay backs off, and obeys a Retry-After up to a limit.
func RetryDelay(err error, failures int, urgent bool) time.Duration {
	most, mostAsked := 10*time.Second, 30*time.Second
	if urgent {
		most, mostAsked = 2*time.Second, 3*time.Second
	}
	return max(min(AnswerOf(err).RetryAfter, mostAsked), wait.Jitter(min(100*time.Millisecond<<min(failures, 8), most), 0.5))
}
