package report

import (
	"context"
	"reflect"
	"slices"

	"bowout/agent/problem"
	"bowout/agent/report/history"
)

func (r *Reporter) queueVerdict() {
	s := &r.now.Status
	verdict := history.Verdict{Protected: s.Protected, Problems: s.Problems, Warnings: s.Host.Warnings, WindowSeconds: r.opts.Window.Seconds()}
	verdict.Faults = slices.Clone(s.Faults)
	for _, fault := range s.Host.Faults {
		// The lock's own problem is among the status's, if it matters now.
		if fault.Severity == problem.Warning {
			verdict.Faults = append(verdict.Faults, fault)
		}
	}
	if r.opts.RunDir != "" && !reflect.DeepEqual(verdict, r.queued.verdict) {
		r.queued.verdict = verdict
		r.verdict.put(verdict)
	}
}

func (r *Reporter) writeVerdict(_ context.Context, verdict history.Verdict) error {
	return history.WriteVerdict(r.opts.RunDir, verdict)
}
