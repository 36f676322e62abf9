package history

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// OutcomeDryRun is that of a report whose drain was only forecast.
const OutcomeDryRun pass.Outcome = "dry-run"

// FromForecast makes the report of a drain that an agent with dry-run on would have begun at a time.
// Its pods are "not asked", so that a reader which knows nothing of dry runs claims no stop.
func FromForecast(bootID string, causes []model.Cause, at time.Time, pods []*model.Pod, forecast model.Forecast) *Report {
	drain := pass.DrainStatus{Started: at, Ended: at, Causes: causes, Outcome: OutcomeDryRun}
	if forecast.WindowSeconds > 0 {
		drain.Deadline = at.Add(time.Duration(forecast.WindowSeconds * float64(time.Second)))
	}
	uids := map[string]string{}
	for _, pod := range pods {
		uids[pod.ID()] = pod.UID
	}
	for _, pod := range forecast.Pods {
		status := pass.PodStatus{Namespace: pod.Namespace, Name: pod.Name, Tier: pod.Tier, Verdict: pod.Verdict, Reason: pod.Reason}
		status.UID = uids[status.ID()]
		if pod.Verdict != model.Leave {
			status.Blocker = "dry-run was on"
		}
		drain.Pods = append(drain.Pods, status)
	}
	report := FromDrain(forecast.Node, bootID, &drain)
	report.DryRun = &forecast
	return report
}
