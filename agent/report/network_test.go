package report

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/test/golden"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestTheWebhookHearsOfStartFinishAndRestore(t *testing.T) {
	for _, format := range []string{"json", "slack", "teams"} {
		var bodies safeBuffer
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = bodies.Write(append(body, '\n'))
		}))
		defer server.Close()
		g, at := start(t, Options{WebhookURL: server.URL, WebhookFormat: format}), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		g.Status(draining(at))
		g.Note(pass.Note{At: at, Kind: pass.NoteStarted, Text: "Draining"})
		g.Note(pass.Note{At: at, Kind: pass.NoteAsked, Text: "not for the webhook"})
		over := ended(draining(at, pod("web", at, at.Add(time.Second))), pass.OutcomeDeadline)
		over.Drain.Ended = at.Add(time.Minute)
		g.Status(over)
		g.Note(pass.Note{At: at, Kind: pass.NoteFinished, Warning: true, Text: "Out of time"})
		g.Note(pass.Note{At: at, Kind: pass.NoteRestored, Text: "Restored"})
		eventually(t, "three calls", func() bool { return strings.Count(bodies.String(), "\n") == 3 })
		golden.Equal(t, "webhook-"+format+".jsonl", bodies.String())
	}
}

func TestClusterTextCannotMentionOrLinkInSlack(t *testing.T) {
	body, err := message{Node: "<@U1>", Text: clip(hostile + " <https://example.com|here> *bold*")}.encode("slack", "")
	var got slackMessage
	if err != nil || json.Unmarshal(body, &got) != nil || got.Markup || strings.ContainsAny(got.Text, "<>\n\x1b") {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestAFailingWebhooksURLIsNeverLoggedOrPassedOn(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect") }))
	defer elsewhere.Close()
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()

	for url, want := range map[string]string{
		redirect.URL: "answered 307", untrusted.URL: "not trusted", rude.URL: "connection", closed.URL: "connection refused",
	} {
		g := start(t, Options{WebhookURL: url + "/s3cret"})
		g.Note(note(pass.NoteRestored, "restored"))
		eventually(t, want, func() bool { return strings.Contains(g.log.String(), want) })
		if g.stop(); strings.Contains(g.log.String(), "s3cret") || strings.Contains(g.log.String(), "127.0.0.1") {
			t.Errorf("the log has the URL:\n%s", g.log)
		}
	}
}

func TestATakenPortIsWaitedForAndReadyMeansProtected(t *testing.T) {
	holder, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	g := start(t, Options{MetricsAddress: holder.Addr().String()})
	eventually(t, "the warning", func() bool { return strings.Contains(g.log.String(), "address already in use") })
	holder.Close()
	eventually(t, "the listener", func() bool { return strings.Contains(g.log.String(), "serving") })

	expect := func(path string, code int, text string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+holder.Addr().String()+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != code || !strings.Contains(string(body), text) {
			t.Errorf("%s: got %d %s", path, response.StatusCode, body)
		}
	}
	g.Status(pass.Status{Phase: pass.PhaseInService, Problems: failures("no bus")})
	expect("/healthz", http.StatusOK, "ok")
	expect("/readyz", http.StatusServiceUnavailable, "not protected: no bus")
	g.Status(protected())
	expect("/readyz", http.StatusOK, "ok")
	expect("/metrics", http.StatusOK, "bowout_protected 1")
	expect("/metrics", http.StatusOK, "\ngo_gc_heap_live_bytes ")
}

func TestADrainThatEndsAsTheNextBeginsIsReportedWithItsOwnFacts(t *testing.T) {
	var bodies safeBuffer
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&bodies, r.Body) }))
	defer server.Close()
	store := history.Store{Dir: t.TempDir()}
	saved := func(s pass.Status, outcome pass.Outcome) func() bool {
		return func() bool {
			r, err := history.Read(store.Path(s.Drain.Started))
			return err == nil && r.Outcome == outcome
		}
	}
	g, first, second := start(t, Options{WebhookURL: server.URL, StateDir: store.Dir}), draining(time.Now().Add(-time.Minute)), draining(time.Now())
	first.Drain.Causes = []model.Cause{{Kind: model.Notice, Detail: "spot"}}
	g.Status(first)
	g.Status(second)
	eventually(t, "the second drain's report", saved(second, ""))
	g.Note(pass.Note{Kind: pass.NoteFinished, Node: "its-own", Drain: ended(first, pass.OutcomeDeadline).Drain})

	mustContain(t, g.scrape(), `bowout_drains_total{outcome="deadline"} 1`, `bowout_drains_total{outcome="cancelled"} 0`)
	eventually(t, "the call", func() bool { return strings.HasSuffix(bodies.String(), "}") })
	mustContain(t, bodies.String(), `"node":"its-own"`, `"detail":"spot"`, `"outcome":"deadline"`)
	eventually(t, "the first drain's outcome", saved(first, pass.OutcomeDeadline))

	g.Note(note(pass.NoteFinished, "with no drain of its own"))
	mustContain(t, g.scrape(), `bowout_drains_total{outcome="cancelled"} 1`)
}
