package report

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

// refusingWebhook starts a reporter whose webhook always gives one answer, and returns when each call came.
func refusingWebhook(t *testing.T, status int, retryAfter string) (*Reporter, chan time.Time) {
	t.Helper()
	r, calls := New(Options{Log: NewLogger("info", "text", io.Discard), WebhookURL: "http://127.0.0.1:1"}), make(chan time.Time, 1000)
	r.webhook.send = func(context.Context, message) error {
		calls <- time.Now()
		return r.judgeAnswer(&http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}})
	}
	var running sync.WaitGroup
	running.Go(func() { r.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return r, calls
}

func TestARateLimitedWebhookIsLeftAloneAndRetriedForMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := refusingWebhook(t, http.StatusTooManyRequests, "3600")
		queued := func() int {
			r.webhook.mu.Lock()
			defer r.webhook.mu.Unlock()
			return len(r.webhook.queue)
		}
		r.Note(note(pass.NoteRestored, "restored"))
		first := <-calls
		if gap := (<-calls).Sub(first); gap <= 30*time.Second || gap > 31*time.Second {
			t.Errorf("retried after %s", gap)
		}
		elapse(time.Second)
		r.Note(note(pass.NoteRestored, "another"))
		if elapse(20 * time.Second); len(calls) > 0 {
			t.Errorf("a new message cut Retry-After short: %d calls", len(calls))
		}
		began := time.Now()
		r.Note(note(pass.NoteRestored, "the last"))
		if r.Flush(t.Context()); time.Since(began) != 0 {
			t.Errorf("the exit waited %s", time.Since(began))
		}
		if elapse(4 * time.Minute); queued() != 2 {
			t.Errorf("%d queued, want 2: the first message was dropped", queued())
		}
		if elapse(time.Hour); queued() != 0 {
			t.Errorf("%d queued after an hour, want none", queued())
		}
	})
}

func TestADeadlineShortensTheWebhooksRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := refusingWebhook(t, http.StatusServiceUnavailable, "25")
		r.Note(note(pass.NoteRestored, "restored"))
		first := <-calls
		synctest.Wait()
		r.Status(draining(time.Now()))
		r.Note(note(pass.NoteStarted, "started"))
		if gap := (<-calls).Sub(first); gap < 3*time.Second || gap > 4*time.Second {
			t.Errorf("retried after %s", gap)
		}
	})
}

func TestOnlyAnAnswerThatBlamesTheCallBlamesTheURL(t *testing.T) {
	for status, blames := range map[int]bool{400: true, 404: true, 408: false, 429: false, 500: false, 503: false} {
		err := New(Options{}).judgeAnswer(&http.Response{StatusCode: status})
		if strings.Contains(err.Error(), "webhook-url") != blames || errors.As(err, new(transientError)) == blames {
			t.Errorf("%d: %v", status, err)
		}
	}
}

func TestIdleClientsAreClosedAndKeepNoProbeOut(t *testing.T) {
	g := start(t, Options{MetricsAddress: "127.0.0.1:0"})
	eventually(t, "the listener", func() bool { return strings.Contains(g.log.String(), "serving") })
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(g.log.String())
	ends := make(chan error, maxConnections+1)
	for i := range maxConnections + 1 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n")
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Fatalf("probe %d: %v", i, err)
		}
		go func() {
			_, err := io.ReadAll(conn)
			ends <- err
		}()
	}
	if err := <-ends; err != nil {
		t.Errorf("no connection was closed: %v", err)
	}
}

func TestANodeInServiceUnderRancherHasNoDrainedCondition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{})
		g.Status(protected())
		elapse(time.Second)
		g.cluster.with(func() { g.cluster.node.Rancher = true })
		elapse(Heartbeat)
		for i, step := range []struct {
			status pass.Status
			want   string
		}{
			{protected(), ""},
			{draining(time.Now()), ""},
			{ended(draining(time.Now()), pass.OutcomeDeadline), "False"},
			{ended(draining(time.Now()), pass.OutcomeDrained), "True"},
			{protected(), ""},
		} {
			g.Status(step.status)
			if elapse(time.Second); g.cluster.condition(Drained).Status != step.want {
				t.Errorf("step %d: got %+v", i, g.cluster.condition(Drained))
			}
		}
	})
}

func TestAKilledPodShowsInTheReportTheWebhookAndTheMetrics(t *testing.T) {
	var bodies safeBuffer
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&bodies, r.Body) }))
	defer server.Close()
	now, store := time.Now(), history.Store{Dir: t.TempDir()}
	db, web := pod("db", now, now), pod("web", now, now)
	db.Killed, db.OwnGrace, db.ExitCode, db.HasExitCode = true, time.Minute, 137, true
	g, status := start(t, Options{WebhookURL: server.URL, StateDir: store.Dir}), ended(draining(now, db, web), pass.OutcomeDrained)
	g.Status(status)
	g.Note(pass.Note{Kind: pass.NoteExited, Pod: &db})
	g.Note(pass.Note{Kind: pass.NoteExited, Pod: &web})
	g.Note(pass.Note{Kind: pass.NoteFinished, Drain: status.Drain})

	eventually(t, "the call", func() bool { return strings.HasSuffix(bodies.String(), "}") })
	mustContain(t, bodies.String(), `"warning":true`, `"killed":[{"namespace":"default","name":"db","graceSeconds":30,"ownGraceSeconds":60}]`)
	eventually(t, "the report", func() bool { return g.latest() != nil })
	mustContain(t, g.scrape(), "bowout_pods_killed_total 1", "bowout_last_drain_killed_pods 1")
	if pods := g.latest().Pods; !pods[0].Killed || pods[0].OwnGraceSeconds != 60 || *pods[0].ExitCode != 137 || pods[1].Killed || pods[1].ExitCode != nil {
		t.Errorf("got %+v", pods)
	}
}

func TestLatePodsThatAreLeftCorrectTheLastWord(t *testing.T) {
	r := New(Options{WebhookURL: "http://127.0.0.1:1", Cluster: &fakeCluster{}}) // never run, so nothing is sent
	for i, outcome := range []pass.Outcome{pass.OutcomeDrained, pass.OutcomeDeadline} {
		r.Note(pass.Note{Kind: pass.NoteLate, Text: strconv.Itoa(i), Warning: i == 1, Drain: ended(draining(time.Now()), outcome).Drain})
	}
	calls, events := r.webhook.queue, r.events.queue
	if len(calls) != 1 || calls[0].Outcome != pass.OutcomeDeadline || len(events) != 1 || events[0].reason != "LatePodsLeft" {
		t.Errorf("calls %+v, Events %+v", calls, events)
	}
}

func TestAMistakeInTheSettingsKeepsItsCodeOnTheNode(t *testing.T) {
	if got := UnprotectedCode(model.StatusCondition{Reason: "SettingsInvalid"}); got != "settings-invalid" {
		t.Errorf("got %s", got)
	}
}
