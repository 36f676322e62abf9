package view

import (
	"encoding/json"
	"strings"
	"testing"

	"bowout/agent/engine/forecast"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

func savedDryRun(t *testing.T, cause model.Cause, facts forecast.Facts, podsUnknown string) *history.Report {
	t.Helper()
	forecast := forecast.Make(facts, now())
	forecast.PodsUnknown, cause.Since = podsUnknown, now()
	data, err := json.Marshal(history.FromForecast("boot", []model.Cause{cause}, now(), facts.Pods, forecast))
	if err != nil {
		t.Fatal(err)
	}
	report, err := history.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTheReportOfADryRunSaysThatNothingWasDone(t *testing.T) {
	shutdown := model.Cause{Kind: "shutdown", Detail: "reboot"}
	expect(t, "report-dry-run", savedDryRun(t, shutdown, shop("worker-1"), ""), (*Page).Report)

	facts := shop("worker-1")
	facts.HostUp, facts.Window = &forecast.HostUp{}, 0
	for want, report := range map[string]*history.Report{
		"With no deadline, the drain waits for them": savedDryRun(t, model.Cause{Kind: "advice"}, facts, ""),
		"Pods not known: no route":                   savedDryRun(t, shutdown, forecast.Facts{}, "no route"),
	} {
		if text := render(false, func(p *Page) { p.Report(report) }); !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
