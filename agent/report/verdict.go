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
	warnings := s.Host.Warnings() // The lock's own failure is among the status's problems, if it matters now.
	verdict := history.Verdict{
		Protected: s.Protected, Problems: problem.Lines(s.Problems), Warnings: problem.Lines(warnings),
		Faults: slices.Concat(s.Problems, warnings), WindowSeconds: r.opts.Window.Seconds(),
	}
	if r.opts.RunDir != "" && !reflect.DeepEqual(verdict, r.queued.verdict) {
		r.queued.verdict = verdict
		r.verdict.put(verdict)
	}
}

func (r *Reporter) writeVerdict(_ context.Context, verdict history.Verdict) error {
	return history.WriteVerdict(r.opts.RunDir, verdict)
}
