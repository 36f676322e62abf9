package kube

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// webPods is a Deployment, and the pods that share a Service and a budget of an integer minAvailable with it.
type webPods struct {
	replicas, finished int
	ready              []string
}

func (c *webPods) serve(w http.ResponseWriter, r *http.Request, withService bool) {
	switch path.Base(r.URL.Path) {
	case "scale":
		_, _ = fmt.Fprintf(w, `{"spec":{"replicas":%d}}`, c.replicas)
	case "poddisruptionbudgets":
		_, _ = fmt.Fprintf(w, `{"kind":"PodDisruptionBudgetList","apiVersion":"policy/v1","items":[{"metadata":{"name":"web","namespace":"default"},
			"spec":{"selector":{}},"status":{"currentHealthy":%d,"expectedPods":%d}}]}`, len(c.ready), len(c.ready)+c.finished)
	case "services":
		app := map[bool]string{true: "web", false: "other"}[withService]
		_, _ = fmt.Fprintf(w, `{"kind":"ServiceList","apiVersion":"v1","items":[{"metadata":{"name":"web"},"spec":{"selector":{"app":%q}}}]}`, app)
	case "endpointslices":
		endpoints := make([]string, len(c.ready))
		for i, name := range c.ready {
			endpoints[i] = fmt.Sprintf(`{"targetRef":{"name":%q},"conditions":{"serving":true}}`, name)
		}
		_, _ = fmt.Fprintf(w, `{"items":[{"endpoints":[%s]}]}`, strings.Join(endpoints, ","))
	}
}

func TestACountMissesOnlyThePodsOfWhatWasOnTheNode(t *testing.T) {
	const a, b, revised = "web-5d8f7c9b64-aaaaa", "web-5d8f7c9b64-bbbbb", "web-77c4d6f8b-ccccc"
	const job, cron, canary = "web-migrate-x2x2x", "web-29876544-x2x2x", "web-canary-6b5f9d7c48-x2x2x"
	pod := model.Pod{Namespace: "default", Name: a, Labels: map[string]string{"app": "web", model.TemplateHashKey: "5d8f7c9b64"}}
	pod.Owner.APIVersion, pod.Owner.Kind, pod.Owner.Name = "apps/v1", "ReplicaSet", "web-5d8f7c9b64"
	for name, c := range map[string]struct {
		service       bool
		others        []string
		later         webPods
		wantShortfall bool
	}{
		"Jobs that have finished":         {true, []string{job, cron}, webPods{2, 2, []string{b, revised}}, false},
		"a canary that was scaled down":   {true, []string{canary}, webPods{2, 0, []string{b, revised}}, false},
		"a Job in the place of a replica": {true, nil, webPods{2, 0, []string{b, job}}, true},
		"a replica that is never created": {false, nil, webPods{2, 0, []string{b}}, true},
		"a replica that was scaled away":  {false, nil, webPods{1, 0, []string{b}}, false},
		"a Job's pod that is gone":        {false, []string{job}, webPods{2, 0, []string{b, revised}}, false},
		"one of two workloads is short":   {false, []string{canary}, webPods{2, 1, []string{b, canary}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			before := webPods{replicas: 2, ready: append(c.others, a, b)}
			clientFor := func(pods *webPods) *Client {
				return clientOf(t, func(w http.ResponseWriter, r *http.Request) { pods.serve(w, r, c.service) })
			}
			counted := clientFor(&before).CountHealthy(t.Context(), pass.CountHealthy{Pods: []model.Pod{pod}})
			short := slices.ContainsFunc(counted.Counts, func(count model.HealthyCount) bool {
				return count.Shortfall(clientFor(&c.later).Recount(t.Context(), pass.Recount{Count: count}).Count) != ""
			})
			if len(counted.Counts) == 0 || short != c.wantShortfall {
				t.Errorf("a shortfall is %t, from %+v", short, counted)
			}
		})
	}
}
