package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/test/golden"
)

// eventServer is an API server that has only these Events, all about worker-1.
func eventServer(t *testing.T, events ...corev1.Event) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list corev1.EventList
		if strings.Contains(r.URL.Query().Get("fieldSelector"), "involvedObject.name=worker-1") {
			list.Items = events
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	}))
	t.Cleanup(server.Close)
	return kubeconfigFor(t, server.URL)
}

func eventOf(t *testing.T, reason string, at time.Time, report history.Report) corev1.Event {
	t.Helper()
	summary, err := json.Marshal(history.Summarize(&report))
	if err != nil {
		t.Fatal(err)
	}
	return corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{model.SummaryAnnotation: string(summary)}},
		Reason:     reason, Message: "what the agent said\x1b[2J", LastTimestamp: metav1.NewTime(at),
	}
}

func TestReportShowsWhatTheClusterKnowsOfANamedNode(t *testing.T) {
	whole, err := history.Read("../../agent/report/history/testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	begun, later := *whole, *whole
	begun.Outcome, later.Outcome, later.Started = "", "", whole.Started.Add(10*time.Minute)
	torn := eventOf(t, "LatePodsLeft", whole.Ended, *whole)
	torn.Annotations[model.SummaryAnnotation] = `{"report":`
	state := history.Store{Dir: t.TempDir()}
	settings := "state-dir: " + state.Dir + "\nkubeconfig: " + eventServer(t,
		eventOf(t, "DrainStarted", later.Started, later), torn, eventOf(t, "DrainFinished", whole.Ended, *whole), eventOf(t, "DrainStarted", whole.Started, begun))
	expect := func(line string, wantCode int, want string) string {
		t.Helper()
		out, errs, code := offline(t, settings, strings.Fields("report "+line)...)
		if code != wantCode || !strings.Contains(out+errs, want) {
			t.Errorf("report %s: exit %d, printed %s%s; want %d and %q", line, code, out, errs, wantCode, want)
		}
		return out
	}
	golden.Equal(t, "report-cluster.txt", expect("worker-1 --list", 0, "shop/db-0"))
	golden.Equal(t, "report-cluster.json", expect("node/worker-1 2 -o json", 0, `"outcome": "deadline"`))
	expect("worker-1", 0, "unknown: the drain is under way")
	expect("--node-name worker-1 2", 0, "ran out of time")
	expect("worker-1 3", exitFailed, "Events hold 2")
	expect("10.0.0.5", exitFailed, "no Event from bowout about a Node named 10.0.0.5")
	expect("node/7", exitFailed, "a Node named 7")
	expect("nodes/7", exitFailed, "a Node named 7")
	expect("7", exitFailed, "no agent has drained this host yet")
	expect("a,b=c", exitUsage, "neither a number nor")
	expect("2 worker-1", exitUsage, "name comes first")
	expect("worker-1 worker-2", exitUsage, "not a number")

	if err := state.Save(whole); err != nil {
		t.Fatal(err)
	}
	expect("worker-1", 0, "Left alone")
}
