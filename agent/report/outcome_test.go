package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
)

func TestNoOtherOutcomeSetsDrainedOrItsPhase(t *testing.T) {
	for _, outcome := range []pass.Outcome{pass.OutcomeDrained, pass.OutcomeDeadline, pass.OutcomeUnreachable, pass.OutcomeCancelled, pass.OutcomeUnconfirmed, ""} {
		synctest.Test(t, func(t *testing.T) {
			g, s := start(t, Options{}), protected()
			s.Phase = pass.PhaseDrained
			if outcome != "" {
				s.Drain = &pass.DrainStatus{Outcome: outcome}
			}
			g.Status(s)
			elapse(time.Second)
			want := outcome == pass.OutcomeDrained
			if c := g.cluster.condition(Drained); (c.Status == "True") != want {
				t.Errorf("the outcome %q gives %+v", outcome, c)
			}
			var metrics strings.Builder
			g.writeMetrics(&metrics)
			if got := strings.Contains(metrics.String(), `bowout_phase{phase="drained"} 1`); got != want {
				t.Errorf("with the outcome %q, the phase drained is %t", outcome, got)
			}
		})
	}
}

func TestAnAgentThatExitsLeavesNoWordOfProtectionOrOfADrainUnderWay(t *testing.T) {
	for _, phase := range []pass.Phase{pass.PhaseInService, pass.PhaseDraining} {
		synctest.Test(t, func(t *testing.T) {
			g, s := start(t, Options{}), protected()
			s.Phase, s.Protected = phase, false
			g.Status(s)
			g.Flush(t.Context())
			if c := g.cluster.condition(ShutdownProtected); c.Reason != "AgentStopped" {
				t.Errorf("%s: got %+v", phase, c)
			}
			if c := g.cluster.condition(DrainInProgress); c.Status != "False" {
				t.Errorf("%s: got %+v", phase, c)
			}
		})
	}
}
