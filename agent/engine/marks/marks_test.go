package marks_test

import (
	"testing"
	"time"

	"bowout/agent/engine/marks"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func TestAnAnswerGivesTheResultAndWhetherTheNextTryWaits(t *testing.T) {
	cordon := model.Marks{Cordoned: true}
	for _, c := range []struct {
		to, got model.Marks
		answer  pass.AnswerKind
		want    marks.Result
		waits   bool
	}{
		{cordon, cordon, pass.Accepted, marks.Written, false},
		{cordon, model.Marks{}, pass.Accepted, marks.Mutated, true},
		{cordon, model.Marks{}, pass.Replaced, marks.Conflict, false},
		{model.Marks{Tainted: true, Seal: "boot"}, model.Marks{}, pass.Forbidden, marks.TaintDenied, false},
		{model.Marks{Seal: "boot"}, model.Marks{}, pass.Forbidden, marks.LabelsDenied, false},
		{model.Marks{Excluded: true}, model.Marks{}, pass.Forbidden, marks.LabelsDenied, false},
		{cordon, model.Marks{}, pass.Forbidden, marks.Failed, true},
		{model.Marks{Tainted: true, Excluded: true}, model.Marks{}, pass.Unreachable, marks.Failed, true},
	} {
		var w marks.Writer
		p := pass.New(1, time.Unix(1e9, 0))
		got := w.Answered(p, pass.Marked{Mark: pass.Mark{To: c.to}, Node: &model.Node{Marks: c.got}, Answer: pass.Answer{Kind: c.answer}})
		w.Write(p, &model.Node{}, c.to, false)
		waits := len(p.End("").Effects) == 0
		taint, labels := w.Denied(p)
		if got != c.want || waits != c.waits || taint != (got == marks.TaintDenied) || labels != (got == marks.LabelsDenied) {
			t.Errorf("%+v: got %d, waits %t, denied %t and %t", c, got, waits, taint, labels)
		}
	}
}

func TestOneWriteIsUnderWayUntilTheNodeIsAsDesired(t *testing.T) {
	r, p := marks.NewReconciler(marks.Options{}), pass.New(1, time.Unix(1e9, 0))
	desired, view := &model.DesiredMarks{Causes: []model.Cause{{Kind: model.Advice}}}, pass.View{Node: &model.Node{}}
	if got := r.Write(p, nil, pass.RestoreWait{}, pass.Demand{}, view); got != (pass.Marks{}) {
		t.Errorf("with nothing desired: %+v", got)
	}
	r.Write(p, desired, pass.RestoreWait{}, pass.Demand{}, view)
	got, effects := r.Write(p, desired, pass.RestoreWait{}, pass.Demand{}, view), p.End("").Effects
	if got != (pass.Marks{Writing: true, Tried: true}) || len(effects) != 1 {
		t.Fatalf("before the answer: %+v, %+v", got, effects)
	}
	mark := effects[0].(pass.Mark)
	view.Node.Marks = mark.To
	view.Record, _ = model.ParseRecord(mark.To.Record)
	view.Owned = view.Record.Marks
	r.Apply(p, pass.Marked{Mark: mark, Node: view.Node, Answer: pass.Answer{Kind: pass.Accepted}})
	if got := r.Write(p, desired, pass.RestoreWait{}, pass.Demand{}, view); got != (pass.Marks{Cordoned: true, Settled: true, Tried: true}) {
		t.Errorf("after it: %+v", got)
	}
	if r.State(pass.Demand{Unrecorded: true}, view).Cordoned {
		t.Error("a command may rely on a cordon that its cause does not hold yet")
	}
}

func TestAForbiddenCordonShowsAsRefused(t *testing.T) {
	r, p := marks.NewReconciler(marks.Options{}), pass.New(1, time.Unix(1e9, 0))
	r.Apply(p, pass.Marked{Answer: pass.Answer{Kind: pass.Forbidden}})
	var status pass.Status
	r.Describe(&status, pass.View{})
	if notes := p.End("").Notes; !status.Refused || len(notes) != 1 || notes[0].Code != problem.MarksForbidden {
		t.Errorf("got %+v and %+v", status, notes)
	}
}
