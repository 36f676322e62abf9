package view

import (
	"strings"
	"testing"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

func TestAReportSaysWhoWasKilledAndWithWhatGrace(t *testing.T) {
	r := &history.Report{Started: now(), Ended: now(), Outcome: pass.OutcomeDrained, Pods: []history.Pod{
		{Name: "db", Result: history.Exited, Asked: now(), Exited: now(), Killed: true, GraceSeconds: 20, OwnGraceSeconds: 60, ExitCode: new(137)},
		{Name: "web", Result: history.Exited, Asked: now(), Exited: now(), ExitCode: new(2)},
	}}
	text := render(false, func(p *Page) { p.Report(r) })
	for _, want := range []string{"but with 1 pod killed", "2 exited; 1 killed", "after 20s of grace; it asks for 60s", "exited: with code 2"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
