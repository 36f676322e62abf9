package kube

import (
	"encoding/json"
	"math"
	"testing"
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
