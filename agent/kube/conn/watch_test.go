package conn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestEachPaceBacksOffUpToItsLimit(t *testing.T) {
	for name, c := range map[string]struct {
		pace           Pace
		listed, urgent bool
		limit          time.Duration
	}{
		"in the background":         {Background, true, true, 10 * time.Second},
		"for a drain":               {Draining, true, false, 2 * time.Second},
		"an idle agent":             {OwnNode, true, false, 10 * time.Second},
		"an urgent agent":           {OwnNode, true, true, 2 * time.Second},
		"an agent with no list yet": {OwnNode, false, false, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := newClient(Options{})
			client.Reconnect(c.urgent)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			var gap time.Duration
			last := time.Now()
			client.ListAndWatch(ctx, c.pace, func(context.Context) (bool, error) {
				gap, last = time.Since(last), time.Now()
				return c.listed, errors.New("refused")
			}, func(error) {})
			if most := c.limit * 3 / 2; gap < c.limit || gap > most {
				t.Errorf("%s: got %s between the last two sessions, want %s to %s", name, gap, c.limit, most)
			}
		})
	}
}

func TestOnlyAFailureIsReportedAsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, refused := newClient(Options{}), errors.New("refused")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		sessions := []func(context.Context) error{
			func(context.Context) error { return nil },
			func(context.Context) error { return errWatchEnded },
			func(session context.Context) error { client.Reconnect(true); <-session.Done(); return session.Err() },
			func(context.Context) error { return refused },
			func(context.Context) error { cancel(); return ctx.Err() },
		}
		var got []error
		client.ListAndWatch(ctx, OwnNode, func(session context.Context) (bool, error) {
			run := sessions[0]
			sessions = sessions[1:]
			return true, run(session)
		}, func(err error) { got = append(got, err) })
		if want := []error{refused}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestRetryAfterIsObeyedUpToALimit(t *testing.T) {
	for _, c := range []struct {
		asked  int
		urgent bool
		want   time.Duration
	}{{2, true, 2 * time.Second}, {32, true, 3 * time.Second}, {20, false, 20 * time.Second}, {3600, false, 30 * time.Second}} {
		if got := RetryDelay(fmt.Errorf("list: %w", apierrors.NewTooManyRequests("", c.asked)), 0, c.urgent); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
