package view

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

func TestAReportSaysWhatBecameOfEachHook(t *testing.T) {
	r := &history.Report{Started: now(), Hooks: []history.Hook{
		{Point: pass.PointBefore, Name: "0", Result: pass.HookRan, Started: now().Add(-time.Minute), Ended: now()},
		{Point: pass.PointBefore, Name: "a", Result: pass.HookRan, Started: now(), Ended: now().Add(time.Second)},
		{Point: pass.PointBefore, Name: "b", Result: pass.HookRefused, Detail: "refused: it is writable"},
		{Point: pass.PointDrained, Name: "c", Started: now().Add(2 * time.Second)},
	}}
	text := render(false, func(p *Page) { p.Report(r) })
	for _, want := range []string{"1 of 4 did not succeed", "before/0 in the drain that led to this one", "before/a at 0.0s, for 1.0s: succeeded", "before/b refused: it is writable", "drained/c at 2.0s: not seen to end"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
