package view

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

func TestAResumedReportKeepsEachPodsMethodHookAndExitCode(t *testing.T) {
	at := func(seconds int) time.Time { return now().Add(time.Duration(seconds) * time.Second) }
	stopped := func(name string, tier model.Tier, from, to int, hook pass.HookResult, detail string) pass.PodStatus {
		return pass.PodStatus{
			UID: name, Namespace: "shop", Name: name, Tier: tier, Verdict: model.Evict, Asked: at(from), Exited: at(to), Grace: 30 * time.Second,
			Method: model.InPlace, Hook: hook, HookDetail: detail, HasExitCode: true,
		}
	}
	drain := pass.DrainStatus{
		Started: now(), Deadline: at(120), Causes: []model.Cause{{Kind: "shutdown", Detail: "poweroff", Since: now()}},
		InPlace: "bowout poweroff asked for it",
		Pods: []pass.PodStatus{
			stopped("db-0", model.Apps, 0, 9, pass.HookRan, ""), stopped("web-1", model.Apps, 0, 3, pass.HookFailed, "connection refused"),
		},
	}
	earlier := history.FromDrain("worker-1", "b1", &drain)

	// The next process finds db-0 stopped, and never hears from the API server.
	drain.Resumed, drain.InPlace, drain.Ended, drain.Outcome = true, "that had begun before the agent's restart", at(12), pass.OutcomeDrained
	drain.Pods = []pass.PodStatus{
		{UID: "db-0", Namespace: "shop", Name: "db-0", Verdict: model.Leave}, stopped("shipper-1", model.Daemons, 10, 12, "", ""),
	}
	report := history.FromDrain("", "b1", &drain)
	report.Inherit(earlier)
	expect(t, "report-in-place", report, (*Page).Report)
}
