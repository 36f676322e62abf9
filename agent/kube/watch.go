package kube

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// errWatchEnded is a watch that expired or was cut off. A new list shows whether anything is wrong.
var errWatchEnded = errors.New("the watch ended early")

// source is a collection, narrowed by selectors.
type source struct{ path, fields, labels string }

func (s source) request(conn *connection) *rest.Request {
	request := conn.request(http.MethodGet, s.path)
	if s.fields != "" {
		request.Param("fieldSelector", s.fields)
	}
	if s.labels != "" {
		request.Param("labelSelector", s.labels)
	}
	return request
}

// watch calls handle for each change after version. It returns when changes may have been missed, and the caller must relist.
func (c *Client) watch(ctx context.Context, from source, version string, handle func(watch.Event)) error {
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
		return fmt.Errorf("watch %s: %w", from.path, err)
	}
}

// stream is one watch request. It keeps version at that of the last change.
func (conn *connection) stream(ctx context.Context, from source, version *string, lifetime time.Duration, handle func(watch.Event)) error {
	ctx, cancel := context.WithTimeout(ctx, lifetime+requestTimeout)
	defer cancel()
	unanswered := time.AfterFunc(requestTimeout, cancel)
	stream, err := from.request(conn).Param("watch", "true").Param("allowWatchBookmarks", "true").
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
