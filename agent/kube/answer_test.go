package kube

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// The lab gets most of these from a real API server. Here are also those that it cannot be made to give.
func TestAnswersAreToldApartByCauseAndNeverRetried(t *testing.T) {
	status := func(fields string) string {
		return `{"kind":"Status","apiVersion":"v1","status":"Failure",` + fields + `}`
	}
	for name, c := range map[string]struct {
		code int
		body string
		want pass.Answer
	}{
		"created": {201, `{"kind":"Status","apiVersion":"v1","status":"Success"}`, pass.Answer{Kind: pass.Accepted}},
		"budget used up": {429, status(`"code":429,"details":{"causes":[{"reason":"DisruptionBudget","message":"The disruption budget db needs 1 healthy pods"}]}`),
			pass.Answer{Kind: pass.BudgetClosed, Budget: "db"}},
		"budget stale": {429, status(`"code":429,"details":{"retryAfterSeconds":10,"causes":[{"reason":"DisruptionBudget","message":"The disruption budget db is still being processed"}]}`),
			pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: 10 * time.Second}},
		"budget overdrawn": {403, status(`"code":403,"details":{"kind":"poddisruptionbudget","name":"db","causes":[{"reason":"DisruptionBudget"}]}`),
			pass.Answer{Kind: pass.BudgetClosed, Budget: "db"}},
		"overload":          {429, "Too many requests", pass.Answer{Kind: pass.Overloaded, RetryAfter: time.Second}},
		"two budgets":       {500, status(`"code":500,"message":"This pod has more than one PodDisruptionBudget"`), pass.Answer{Kind: pass.TwoBudgets}},
		"etcd":              {500, status(`"code":500,"message":"etcdserver: leader changed"`), pass.Answer{Kind: pass.ServerError}},
		"budget contention": {409, status(`"code":409,"message":"Operation cannot be fulfilled on poddisruptionbudgets.policy"`), pass.Answer{Kind: pass.ServerError}},
		"other UID":         {409, status(`"code":409,"message":"Precondition failed: UID in precondition: a, UID in object meta: b"`), pass.Answer{Kind: pass.Replaced}},
		"namespace":         {403, status(`"code":403,"details":{"causes":[{"reason":"NamespaceTerminating"}]}`), pass.Answer{Kind: pass.NamespaceTerminating}},
		"denied":            {403, status(`"code":403,"message":"pods \"web\" is forbidden: User \"u\" cannot create resource"`), pass.Answer{Kind: pass.Forbidden, Code: problem.APIForbidden}},
		"NodeRestriction":   {403, status(`"code":403,"message":"pods \"web\" is forbidden: node n can only evict its own"`), pass.Answer{Kind: pass.Forbidden, Code: problem.AdmissionDenied}},
		"webhook denies":    {400, status(`"code":400,"message":"admission webhook \"w\" denied the request"`), pass.Answer{Kind: pass.Deferred}},
		"Strimzi's webhook": {500, status(`"code":500,"message":"admission webhook \"w\" denied the request"`), pass.Answer{Kind: pass.Deferred}},
		"webhook is down":   {500, status(`"code":500,"message":"failed calling webhook \"w\""`), pass.Answer{Kind: pass.ServerError}},
		"webhook defers":    {429, status(`"code":429,"message":"admission webhook \"w\" denied the request"`), pass.Answer{Kind: pass.Deferred}},
		"policy":            {422, status(`"code":422,"message":"ValidatingAdmissionPolicy 'p' with binding 'b' denied request"`), pass.Answer{Kind: pass.Forbidden, Code: problem.AdmissionDenied}},
		"invalid":           {422, status(`"code":422`), pass.Answer{Kind: pass.Forbidden, Code: problem.RequestInvalid}},
		"gone":              {404, status(`"code":404,"details":{"name":"web","kind":"pods"}`), pass.Answer{Kind: pass.NotFound}},
		"a proxy's 404":     {404, "no such route", pass.Answer{Kind: pass.ServerError, RetryAfter: time.Second}},
		"a proxy's 502":     {502, "bad gateway", pass.Answer{Kind: pass.Unreachable, RetryAfter: time.Second}},
		"expired":           {401, status(`"code":401`), pass.Answer{Kind: pass.Unauthorized, Code: problem.APIUnauthorized}},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", "1")
			if c.body[0] == '{' {
				w.Header().Set("Content-Type", "application/json")
			}
			w.WriteHeader(c.code)
			_, _ = w.Write([]byte(c.body))
		}))
		client := New(Options{Kubeconfig: kubeconfigFor(t, server.URL)})
		got := client.Stop(t.Context(), pass.Stop{UID: "a", Namespace: "default", Name: "web", Grace: time.Second})
		server.Close()
		if got.Detail = ""; got != c.want || requests.Load() != 1 {
			t.Errorf("%s: got %+v after %d requests, want %+v", name, got, requests.Load(), c.want)
		}
	}
}

func TestA404IsNotBelievedWhileAKubeletCanStillListThePod(t *testing.T) {
	for listed, want := range map[string]pass.AnswerKind{
		`{"metadata":{"uid":"a"}}`: pass.ServerError, `{"metadata":{"uid":"b"}}`: pass.NotFound, "": pass.NotFound,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			body := `{"kind":"PodList","apiVersion":"v1","items":[` + listed + `]}`
			if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusNotFound)
				body = `{"kind":"Status","apiVersion":"v1","status":"Failure","code":404,"details":{"name":"web","kind":"pod"}}`
			}
			_, _ = w.Write([]byte(body))
		}))
		client := New(Options{Kubeconfig: kubeconfigFor(t, server.URL)})
		client.identity.Store(&Identity{Node: "worker-1", Kubelet: true})
		if got := client.Stop(t.Context(), pass.Stop{UID: "a", Namespace: "default", Name: "web"}); got.Kind != want {
			t.Errorf("with %q listed: got %+v, want %s", listed, got, want)
		}
		server.Close()
	}
}
