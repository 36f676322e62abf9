package kube

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"testing"

	"bowout/agent/model"
)

func TestHowManyEvictionsAJobSurvives(t *testing.T) {
	const (
		disrupted = `"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]`
		ignore    = `{"action": "Ignore", ` + disrupted + `}`
	)
	policy := func(rules string) string { return `"backoffLimit": 3, "podFailurePolicy": {"rules": [` + rules + `]}` }
	failOn := func(operator, code string) string {
		return `{"action": "FailJob", "onExitCodes": {"operator": "` + operator + `", "values": [` + code + `]}}`
	}
	for spec, want := range map[string]int{
		`"backoffLimit": 3`: 2,
		`"backoffLimit": 1`: 0,
		`"backoffLimit": 2147483647, "backoffLimitPerIndex": 0`: 0,
		policy(ignore): math.MaxInt,
		policy(`{"action": "FailJob", ` + disrupted + `}`): 0,
		policy(failOn("In", "42")):                         2,
		policy(failOn("NotIn", "42") + "," + ignore):       0,
		policy(ignore + "," + failOn("In", "143")):         math.MaxInt,
	} {
		var j job
		if err := json.Unmarshal([]byte(`{"spec": {`+spec+`}, "status": {"failed": 1}}`), &j); err != nil {
			t.Fatal(err)
		}
		if got := j.retries(); got != want {
			t.Errorf("%s: got %d, want %d", spec, got, want)
		}
	}
}

func TestOnlyAFleetsPlanListsAllJobs(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		items := `{"metadata":{"namespace":"shop","name":"export"},"spec":{"backoffLimit":3}}`
		if r.URL.Path != "/apis/batch/v1/namespaces/shop/jobs" || r.URL.Query().Get(byField) != "metadata.name=export" {
			items += `,{"metadata":{"namespace":"shop","name":"other"}}`
		}
		_, _ = fmt.Fprintf(w, `{"kind":"JobList","items":[%s]}`, items)
	})
	on := func(node string) *model.Pod {
		return &model.Pod{Namespace: "shop", Node: node, Owner: model.Owner{APIVersion: "batch/v1", Kind: "Job", Name: "export"}}
	}
	for want, pods := range [][]*model.Pod{{{Node: "a"}}, {on("a"), on("a")}, {{Node: "a"}, on("b")}} {
		retries, err := client.JobRetries(t.Context(), pods)
		if err != nil || len(retries) != want {
			t.Errorf("got %v and the error %v, want %d Jobs", retries, err, want)
		}
	}
}
