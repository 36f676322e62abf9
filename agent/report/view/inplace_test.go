package view

import (
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/report/history"
	"bowout/internal/pass"
)

func TestAResumedReportKeepsEachPodsMethodHookAndExitCode(t *testing.T) {
	at := func(seconds int) time.Time { return now().Add(time.Duration(seconds) * time.Second) }
	stopped := func(name string, tier plan.Tier, from, to int, hook pass.HookResult, detail string) machine.PodStatus {
		return machine.PodStatus{
			UID: name, Namespace: "shop", Name: name, Tier: tier, Verdict: plan.Evict, Asked: at(from), Exited: at(to), Grace: 30 * time.Second,
			Method: pass.InPlace, Hook: hook, HookDetail: detail, HasExitCode: true,
		}
	}
	drain := machine.DrainStatus{
		Started: now(), Deadline: at(120), Causes: []machine.Cause{{Kind: "shutdown", Detail: "poweroff", Since: now()}},
		InPlace: "bowout poweroff asked for it",
		Pods: []machine.PodStatus{
			stopped("db-0", plan.Apps, 0, 9, pass.HookRan, ""), stopped("web-1", plan.Apps, 0, 3, pass.HookFailed, "connection refused"),
		},
	}
	earlier := history.FromDrain("worker-1", "b1", &drain)

	// The next process finds db-0 stopped, and never hears from the API server.
	drain.Resumed, drain.InPlace, drain.Ended, drain.Outcome = true, "that had begun before the agent's restart", at(12), machine.OutcomeDrained
	drain.Pods = []machine.PodStatus{
		{UID: "db-0", Namespace: "shop", Name: "db-0", Verdict: plan.Leave}, stopped("shipper-1", plan.Daemons, 10, 12, "", ""),
	}
	report := history.FromDrain("", "b1", &drain)
	report.Inherit(earlier)
	expect(t, "report-in-place", report, (*Page).Report)
}
