package pass_test

import (
	"reflect"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func TestADecisionHasTheSoonestWakeAndIsHandedOverOnce(t *testing.T) {
	p := pass.New(1, time.Unix(1e9, 0))
	for _, in := range []time.Duration{3, -1, 0, 2, 4} {
		if come := p.DueOrWake(p.Now.Add(in)); come != (in <= 0) {
			t.Errorf("%s from now has come: %t", in, come)
		}
	}
	var last problem.Problem
	p.WarnOnce(pass.NoteMarks, &last, problem.Warn(problem.MarksFailed, "first", ""))
	p.WarnOnce(pass.NoteMarks, &last, problem.Warn(problem.MarksFailed, "other words", ""))
	note := pass.Note{At: p.Now, Kind: pass.NoteMarks, Warning: true, Text: "first", Node: "n", Code: problem.MarksFailed}
	for _, want := range []pass.Decision{{Notes: []pass.Note{note}, Wake: p.Now.Add(2)}, {}} {
		if got := p.End("n"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestARetrysWaitGrowsByHalfUpToItsLimit(t *testing.T) {
	p := pass.New(1, time.Unix(1e9, 0))
	var retry pass.Retry
	for _, most := range []time.Duration{400, 600, 900, 1000, 1000} {
		retry.Fail(p, 400, 1000)
		if got := retry.At.Sub(p.Now); got > most || got < most*3/4 {
			t.Errorf("failure %d waits %s, want up to a quarter less than %s", retry.Failures, got, most)
		}
	}
}
