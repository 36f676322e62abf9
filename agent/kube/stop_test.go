package kube

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func TestOnlyADeletionTimestampConfirmsAStop(t *testing.T) {
	for listed, want := range map[string]pass.AnswerKind{
		`{"metadata":{"uid":"a","deletionTimestamp":"2026-01-01T00:00:00Z"}}`: pass.Accepted,
		`{"metadata":{"uid":"a"}}`: pass.NotStopping, `{"metadata":{"uid":"b"}}`: pass.Replaced, "": pass.NotFound,
	} {
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || r.URL.Path != "/api/v1/namespaces/default/pods" || r.URL.Query().Has("resourceVersion") {
				t.Errorf("got %s %s, want a consistent list in the namespace", r.Method, r.URL)
			}
			sendPods(w, "1", listed)
		})
		if got := client.Stop(t.Context(), pass.Stop{UID: "a", Namespace: "default", Name: "web", Confirm: true}); got.Kind != want {
			t.Errorf("with %q listed: got %+v, want %s", listed, got, want)
		}
	}
}

func TestADeleteMarksARunningPodAndGoesAheadRegardless(t *testing.T) {
	const running = `{"metadata":{"uid":"a"}}`
	for name, c := range map[string]struct {
		pod     string
		patch   http.HandlerFunc
		patched bool
		code    problem.Code
	}{
		"running":  {running, func(http.ResponseWriter, *http.Request) {}, true, ""},
		"refused":  {running, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }, true, problem.DisruptionUnmarked},
		"hanging":  {running, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, true, problem.DisruptionUnmarked},
		"finished": {pod: `{"metadata":{"uid":"a"},"status":{"phase":"Failed"}}`},
		"evicted":  {pod: `{"metadata":{"uid":"a"},"status":{"conditions":[{"type":"DisruptionTarget","status":"True"}]}}`},
		"replaced": {pod: `{"metadata":{"uid":"b"}}`},
	} {
		var methods sync.Map
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			methods.Store(r.Method, true)
			if r.Method == http.MethodPatch && c.patch != nil {
				c.patch(w, r)
				return
			}
			sendPods(w, "1", c.pod)
		})
		got := client.Stop(t.Context(), pass.Stop{UID: "a", Namespace: "default", Name: "web", Delete: true})
		_, patched := methods.Load(http.MethodPatch)
		if _, deleted := methods.Load(http.MethodDelete); !deleted || patched != c.patched || got.Kind != pass.Accepted || got.Code != c.code {
			t.Errorf("%s: got %+v, patched %t, deleted %t", name, got, patched, deleted)
		}
	}
}

// An admission webhook is told of an eviction's dry run only if the URL has it.
func TestADryRunIsInTheURL(t *testing.T) {
	var sent []string
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		sent = append(sent, r.Method+" "+r.URL.Query().Get("dryRun"))
		sendPods(w, "1")
	})
	stop := pass.Stop{UID: "a", Namespace: "default", Name: "web"}
	client.Stop(t.Context(), stop)
	client.DryRunStop(t.Context(), stop)
	stop.Delete, stop.DryRun = true, true
	client.Stop(t.Context(), stop)
	if err := client.DryRunDeleteNode(t.Context(), "worker-1"); err != nil {
		t.Error(err)
	}
	if got, want := strings.Join(sent, ","), "POST ,POST All,DELETE All,DELETE All"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
