package report

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestStoppingInPlaceIsRecordedThoughTheAPIServerNeverAnswered(t *testing.T) {
	hung := &fakeCluster{fault: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
	r := New(Options{Log: NewLogger("info", "text", io.Discard), Cluster: hung, StateDir: t.TempDir(), WebhookURL: "http://127.0.0.1:1", Hostname: "edge"})
	calls := make(chan message, 1)
	r.webhook.send = func(_ context.Context, m message) error { calls <- m; return nil }
	var running sync.WaitGroup
	running.Go(func() { r.Run(t.Context()) })
	t.Cleanup(running.Wait)

	now := time.Now()
	pod := pass.PodStatus{UID: "1", Name: "db-0", Verdict: model.Evict, Method: model.InPlace, Asked: now, Exited: now}
	drain := &pass.DrainStatus{Started: now, Ended: now, Outcome: pass.OutcomeDrained, InPlace: "the API server is lost", Pods: []pass.PodStatus{pod}}
	r.Note(pass.Note{Kind: pass.NoteAsked, Pod: &pod})
	r.Note(pass.Note{Kind: pass.NoteFinished, Text: "drained in 1s", Drain: drain})
	r.Status(pass.Status{Phase: pass.PhaseDrained, Drain: drain})

	if m := <-calls; m.Node != "edge" || m.StoppedInPlace != 1 || m.InPlace != drain.InPlace || !strings.Contains(m.Text, "no budget asked") {
		t.Errorf("the webhook got %+v", m)
	}
	r.reports.wait(t.Context())
	if saved := r.latest(); saved == nil || saved.StoppedInPlace() != 1 || saved.InPlace != drain.InPlace {
		t.Errorf("saved %+v", saved)
	}
	var metrics strings.Builder
	r.writeMetrics(&metrics)
	for _, want := range []string{"last_drain_in_place_pods 1", "pods_in_place_total 1", "pods_asked_total 0"} {
		if !strings.Contains(metrics.String(), "\nbowout_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
