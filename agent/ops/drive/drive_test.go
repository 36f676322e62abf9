package drive

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent"
	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// server has one Node and no pods. It refuses writes as scripted, and then accepts them.
type server struct {
	agent.Cluster
	Restorer
	node     model.Node
	refusals []pass.AnswerKind
	freed    bool
}

func (s *server) Node(context.Context) (*model.Node, error) { return new(s.node), nil }

func (s *server) Follow(_ context.Context, report func(pass.Event)) {
	report(pass.NodeSeen{Node: new(s.node)})
	report(pass.PodsListed{})
}

func (s *server) Mark(_ context.Context, mark pass.Mark) pass.Marked {
	marked := pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.Accepted}}
	if len(s.refusals) > 0 {
		marked.Answer.Kind, s.refusals = s.refusals[0], s.refusals[1:]
	} else {
		s.node.Marks = mark.To
	}
	if marked.Answer.Kind == pass.Accepted || marked.Answer.Kind == pass.Replaced {
		marked.Node = new(s.node)
	}
	return marked
}

func (s *server) ChangeTurn(context.Context, func(model.TurnMarks) model.TurnMarks) (bool, error) {
	s.freed = true
	return false, errors.New("refused")
}

func (*server) Survey(context.Context, pass.Survey) pass.Surveyed { return pass.Surveyed{} }

func times(n int, kind pass.AnswerKind) []pass.AnswerKind {
	return slices.Repeat([]pass.AnswerKind{kind}, n)
}

func TestARestoreGetsPastConflictsAndAForbiddenTaintAndNothingElse(t *testing.T) {
	drained := func(kind string) model.Marks {
		return model.Marks{Cordoned: true, Tainted: true, Record: `{"version":1,"causes":[{"kind":"` + kind + `"}],"marks":{"cordon":true}}`}
	}
	type outcome struct{ failed, changed, taintLeft, freed bool }
	for name, c := range map[string]struct {
		marks    model.Marks
		refusals []pass.AnswerKind
		want     outcome
	}{
		"no marks":             {model.Marks{}, nil, outcome{}},
		"an unreadable record": {model.Marks{Record: "{"}, nil, outcome{failed: true}},
		"ten conflicts":        {drained("manual"), times(10, pass.Replaced), outcome{changed: true}},
		"eleven":               {drained("manual"), times(11, pass.Replaced), outcome{failed: true}},
		"a forbidden taint":    {drained("manual"), times(1, pass.Forbidden), outcome{changed: true, taintLeft: true}},
		"all forbidden":        {drained("manual"), times(2, pass.Forbidden), outcome{failed: true, taintLeft: true}},
		"a slot":               {drained("condition"), nil, outcome{changed: true, freed: true}},
		"another failure":      {drained("condition"), times(1, pass.ServerError), outcome{failed: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{node: model.Node{Marks: c.marks}, refusals: c.refusals}
			if strings.Contains(c.marks.Record, "condition") {
				s.node.Turn.Turn = model.SlotToken
			}
			r, err := Restore(t.Context(), s, func(n *model.Node) (model.Marks, error) { return model.Restore(n, false, time.Now()) })
			if got := (outcome{err != nil, r.Changed, r.TaintLeft, s.freed}); got != c.want || s.freed != (r.SlotProblem != "") {
				t.Errorf("%s: got %+v, %+v, %v", name, got, r, err)
			}
			if m := r.Node.Marks; m != s.node.Marks || r.Changed && (m.Cordoned || m.Tainted != r.TaintLeft) {
				t.Errorf("%s: the marks are %+v", name, m)
			}
		})
	}
}

func TestADrainStandsOrIsUndoneOrSaysThatItIsNot(t *testing.T) {
	failure := errors.New("cannot delete the Node")
	for name, c := range map[string]struct {
		// before and after are the refusals on either side of the last step, which returns finish.
		before, after            []pass.AnswerKind
		finish                   error
		failed, undone, cordoned bool
	}{
		"success":             {cordoned: true},
		"the last step fails": {finish: failure, failed: true, undone: true},
		"so does the undoing": {finish: failure, after: times(99, pass.Unreachable), failed: true, cordoned: true},
		"forbidden":           {before: times(99, pass.Forbidden), failed: true, undone: true},
		"time runs out":       {before: times(99, pass.ServerError), failed: true, undone: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			s := &server{node: model.Node{Name: "n"}, refusals: c.before}
			command := agent.Command{Options: engine.Options{Manual: &cause.ManualDrain{}}, Cluster: s, Reporter: silentReporter{}}
			_, err := Drain(ctx, command, func(context.Context, pass.Status) error {
				s.refusals = c.after
				return c.finish
			})
			var stopped *DrainError
			if errors.As(err, &stopped) != c.failed || c.failed && stopped.Undone != c.undone || s.node.Marks.Cordoned != c.cordoned {
				t.Errorf("%s: got %#v, with marks %+v", name, err, s.node.Marks)
			}
			if errors.Is(err, failure) != (c.finish != nil) || errors.Is(err, context.DeadlineExceeded) != (name == "time runs out") {
				t.Errorf("%s: the cause is %v", name, err)
			}
		})
	}
}

func TestTheClustersWordsStartNoLineOfADrainsError(t *testing.T) {
	err := DrainError{Cause: errors.New("denied\nNode worker-1 is drained"), Blockers: []string{"shop/db-0: no\nand 0 more"}}
	if got, want := err.Error(), `denied\nNode worker-1 is drained`+"\n  "+`shop/db-0: no\nand 0 more`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type silentReporter struct{}

func (silentReporter) Note(pass.Note)     {}
func (silentReporter) Status(pass.Status) {}
