package report

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

// annotatingCluster hands on each Event that has a summary.
type annotatingCluster struct {
	fakeCluster
	events chan model.Event
}

func (c *annotatingCluster) Event(_ context.Context, reason string, note pass.Note, annotations map[string]string) error {
	c.events <- model.Event{Reason: reason, Message: note.Text, Summary: annotations[model.SummaryAnnotation]}
	return nil
}

func TestTheLastEventOfAFullNodeHasASmallSummary(t *testing.T) {
	now, cluster := time.Now(), &annotatingCluster{events: make(chan model.Event, 1)}
	var pods []pass.PodStatus
	for i := range 250 {
		pods = append(pods, pod("web-"+strconv.Itoa(i), now, now))
		pods[i].Killed = i >= 200
	}
	finished := pass.Note{Kind: pass.NoteFinished, Node: "spot-1", Text: "drained", Drain: ended(draining(now, pods...), pass.OutcomeDrained).Drain}
	if err := New(Options{Cluster: cluster}).writeEvent(t.Context(), event{"DrainFinished", finished}); err != nil {
		t.Fatal(err)
	}
	got := <-cluster.events
	mustContain(t, got.Message, "drained. Cause: shutdown (reboot). Pods: 250 exited; 50 killed")
	summary, err := history.ParseSummary(got.Summary)
	if err != nil || len(got.Summary) > 8<<10 || summary.Counts.Flawed != 50 || summary.Report.Node != "spot-1" || summary.Report.Pods[0].Name != "web-200" {
		t.Errorf("got %s, %v", got.Summary, err)
	}
}

// receiver is a webhook that refuses a body above a size, and hands on the others.
func receiver(t *testing.T, limit int) (url string, bodies chan message) {
	t.Helper()
	bodies = make(chan message, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		if body, _ := io.ReadAll(r.Body); len(body) > limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if json.Unmarshal(body, &m) == nil {
			bodies <- m
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, bodies
}

func TestTheWebhooksReportHasThePodsOfAnEarlierProcess(t *testing.T) {
	now, store := time.Now(), history.Store{Dir: t.TempDir()}
	if err := store.Save(history.FromDrain("worker-1", "", draining(now, pod("first", now, now)).Drain)); err != nil {
		t.Fatal(err)
	}
	drain := ended(draining(now, pod("second", now, now)), pass.OutcomeDrained).Drain
	drain.Resumed = true
	url, bodies := receiver(t, 1<<20)
	if err := New(Options{WebhookURL: url, StateDir: store.Dir}).post(t.Context(), message{ended: drain}); err != nil {
		t.Fatal(err)
	}
	if got := (<-bodies).Report; got == nil || got.Count(history.Exited) != 2 || got.Outcome != pass.OutcomeDrained {
		t.Errorf("got %+v", got)
	}
}

func TestAWebhookThatRefusesTheReportsSizeStillHearsTheOutcome(t *testing.T) {
	url, bodies := receiver(t, 200)
	m := message{Outcome: pass.OutcomeDrained, ended: ended(draining(time.Now()), pass.OutcomeDrained).Drain}
	if err := New(Options{WebhookURL: url}).post(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	if got := <-bodies; got.Report != nil || got.Outcome != pass.OutcomeDrained {
		t.Errorf("got %+v", got)
	}
}

func TestEachNoteOfARebootIsOneEventAndOneCall(t *testing.T) {
	r := New(Options{WebhookURL: "http://127.0.0.1:1", Cluster: &fakeCluster{}}) // never run, so nothing is sent
	r.Status(ended(draining(time.Now()), pass.OutcomeDrained))
	r.Note(note(pass.NoteReboot, "the turn begins"))
	r.Note(pass.Note{Kind: pass.NoteHalt, Warning: true})
	calls, events := r.webhook.queue, r.events.queue
	if len(calls) != 2 || len(events) != 2 || calls[0].Warning || calls[0].Causes != nil || !calls[1].Warning || !events[1].Warning {
		t.Errorf("calls %+v, Events %+v", calls, events)
	}
}

func TestClusterTextStaysTextInEveryChat(t *testing.T) {
	m := message{Node: "@here", Text: clip("`x` **b** [a](https://example.com) www.example.com @everyone <at>Al</at> <@1> {{{DATE(2026-01-02T03:04:05Z)}} " + strings.Repeat("&", 900))}
	encode := func(format, address string) []byte {
		body, err := m.encode(format, address)
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
	var slack, discord slackMessage
	var teams teamsMessage
	if err := errors.Join(json.Unmarshal(encode("slack", "http://127.0.0.1:1/services/a/b/c"), &slack), json.Unmarshal(encode("teams", ""), &teams),
		json.Unmarshal(encode("slack", "http://127.0.0.1:1/api/webhooks/1/token/slack?thread_id=2"), &discord)); err != nil {
		t.Fatalf("a body is not JSON: %v", err)
	}
	run := teams.Attachments[0].Content.Body[0].Inlines[0]
	for chat, text := range map[string]string{"Slack": slack.Text, "Discord": discord.Text, "Teams": run.Text} {
		mustContain(t, text, "**b**")
		for _, live := range []string{"@here", "@everyone", "://", "www.", "<at>", "<@", "{{"} {
			if strings.Contains(text, live) {
				t.Errorf("%s would act on %s in %.200q", chat, live, text)
			}
		}
	}
	if slack.Markup || slack.Parse != "none" || run.Type != "TextRun" {
		t.Errorf("markup is on: %+v, %s", slack, run.Type)
	}
	if text := discord.Text; strings.Count(text, "`") != 2 || text[0] != '`' || !strings.HasSuffix(text, "`") || len(text) > 2000 {
		t.Errorf("Discord gets %d bytes that are not one code span: %.200q", len(text), text)
	}
}
