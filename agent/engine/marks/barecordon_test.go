package marks_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/marks"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func outOfService() model.DesiredMarks {
	return model.DesiredMarks{Causes: []model.Cause{{Kind: model.Advice}}}
}
func inService() model.DesiredMarks { return model.DesiredMarks{Uncordon: true} }

// rig is an agent's Reconciler on a node that is Ready.
type rig struct {
	*testing.T
	*marks.Reconciler
	p    *pass.Pass
	node *model.Node
	wait pass.RestoreWait
	// remembered is the Node whose bare cordon the host knows of.
	remembered string
}

func newRig(t *testing.T) *rig {
	node := &model.Node{UID: "node", Conditions: []model.StatusCondition{{Type: "Ready", Status: "True"}}}
	return &rig{T: t, Reconciler: marks.NewReconciler(marks.Options{}), p: pass.New(1, time.Unix(1e9, 0)), node: node}
}

// write makes a pass after any backoff, and returns the write that it asked for, or nil.
func (r *rig) write(desired model.DesiredMarks) (mark *pass.Mark) {
	r.p.Now = r.p.Now.Add(pass.MaxBackoff)
	view := pass.View{Node: r.node, Listed: true}
	if view.Record, _ = model.ParseRecord(r.node.Marks.Record); view.Record != nil {
		view.Owned = view.Record.Marks
	}
	r.Write(r.p, &desired, r.wait, pass.Demand{}, view)
	for _, effect := range r.p.End("").Effects {
		switch e := effect.(type) {
		case pass.Mark:
			mark = &e
		case pass.RememberCordon:
			r.remembered = e.NodeUID
		}
	}
	return mark
}

// try has the next write answered, and returns the marks that it asked for.
func (r *rig) try(desired model.DesiredMarks, answer pass.AnswerKind) model.Marks {
	r.Helper()
	mark := r.write(desired)
	if mark == nil {
		r.Fatalf("no write to a Node with %+v", r.node.Marks)
	}
	marked := pass.Marked{Mark: *mark, Answer: pass.Answer{Kind: answer}}
	if answer == pass.Accepted {
		r.node.Marks, marked.Node = mark.To, r.node
	}
	r.Apply(r.p, marked)
	return mark.To
}

// cordonBare leaves the node with a cordon and no record.
func (r *rig) cordonBare() {
	r.Helper()
	r.try(outOfService(), pass.Forbidden)
	if got := r.try(outOfService(), pass.Accepted); got != (model.Marks{Cordoned: true}) {
		r.Fatalf("the second write is of %+v", got)
	}
}

func TestTheCordonIsTriedAloneAfterThreeFailuresThatMayPass(t *testing.T) {
	for answer, want := range map[pass.AnswerKind]string{pass.ServerError: "...b..b", pass.Replaced: "...b..b", pass.Unreachable: "......."} {
		r, got := newRig(t), ""
		for range want {
			got += map[bool]string{false: ".", true: "b"}[r.try(outOfService(), answer).Record == ""]
		}
		if got != want {
			t.Errorf("%s: the writes are %s, want %s, where b is the cordon alone", answer, got, want)
		}
	}
}

func TestARefusedCordonIsNotRememberedAsBowouts(t *testing.T) {
	r := newRig(t)
	for range 2 {
		r.try(outOfService(), pass.Forbidden)
	}
	if r.write(outOfService()); r.remembered != "" {
		t.Errorf("the host remembers a cordon on %q", r.remembered)
	}
}

func TestABareCordonStaysForAHoldOrAnAfterHook(t *testing.T) {
	for name, keep := range map[string]func(*rig){
		"hold": func(r *rig) { r.node.Held = true },
		"hook": func(r *rig) { r.wait.Hooks = true },
	} {
		r := newRig(t)
		r.cordonBare()
		keep(r)
		if mark := r.write(inService()); mark != nil && !mark.To.Cordoned {
			t.Errorf("%s: the cordon is lifted", name)
		}
	}
}

func TestABareCordonIsRememberedUntilItIsLifted(t *testing.T) {
	r := newRig(t)
	r.cordonBare()
	for _, answer := range []pass.AnswerKind{pass.Forbidden, pass.Forbidden, pass.Unreachable, pass.Forbidden, pass.Accepted} {
		if got := r.try(inService(), answer); got.Cordoned || r.remembered != "node" {
			t.Fatalf("before the answer %s, the write is of %+v and the host remembers %q", answer, got, r.remembered)
		}
	}
	for _, note := range r.p.End("").Notes {
		if strings.Contains(note.Text, "is cordoned with no record") {
			t.Errorf("the uncordon gave the warning %q", note.Text)
		}
	}
}

func TestAnUncordonThatWasRefusedAsAWholeIsTriedAloneOnlyForABareCordon(t *testing.T) {
	r := newRig(t)
	r.try(outOfService(), pass.Accepted)
	for range 4 {
		if got := r.try(inService(), pass.Forbidden); got != (model.Marks{}) {
			t.Fatalf("the write is of %+v", got)
		}
	}
}

func TestTheRecordIsWrittenAtOnceIfSomeoneElseHasCordonedMeanwhile(t *testing.T) {
	r := newRig(t)
	r.try(outOfService(), pass.Forbidden)
	r.node.Marks.Cordoned = true
	if got := r.try(outOfService(), pass.Accepted); got.Record == "" || r.remembered != "" {
		t.Errorf("the write is of %+v, and the host remembers %q", got, r.remembered)
	}
}
