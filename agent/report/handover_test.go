package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

func TestAHandoverIsCountedAndOutlivesARestartOfTheAgent(t *testing.T) {
	r, now := New(Options{Log: NewLogger("info", "text", io.Discard)}), time.Now()
	pod := pass.PodStatus{UID: "1", Asked: now, Handover: 2500 * time.Millisecond, HandoverEnd: pass.HandoverLimit}
	r.Note(pass.Note{Kind: pass.NoteHandedOver, Pod: &pod})
	resumed := history.FromDrain("n", "b", &pass.DrainStatus{Started: now, Outcome: pass.OutcomeDrained, Pods: []pass.PodStatus{{UID: "1"}}})
	resumed.Inherit(history.FromDrain("n", "b", &pass.DrainStatus{Started: now, Pods: []pass.PodStatus{pod}}))
	r.setLastDrain(resumed)

	var metrics strings.Builder
	r.writeMetrics(&metrics)
	for _, want := range []string{
		`handovers_total{end="limit"} 1`, `handovers_total{end="replacement"} 0`, "handover_seconds_total 2.5",
		`last_drain_handover_pods{end="limit"} 1`, "last_drain_longest_handover_seconds 2.5",
	} {
		if !strings.Contains(metrics.String(), "\nbowout_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
