package agent_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent"
	"bowout/agent/machine"
)

// server has one Node and no pods. It refuses writes as scripted, and then accepts them.
type server struct {
	agent.Cluster
	agent.Restorer
	node     machine.Node
	refusals []machine.AnswerKind
	freed    bool
}

func (s *server) Node(context.Context) (*machine.Node, error) { return new(s.node), nil }

func (s *server) Follow(_ context.Context, report func(machine.Event)) {
	report(machine.NodeSeen{Node: new(s.node)})
	report(machine.PodsListed{})
}

func (s *server) Mark(_ context.Context, mark machine.Mark) machine.Marked {
	marked := machine.Marked{Mark: mark, Answer: machine.Answer{Kind: machine.Accepted}}
	if len(s.refusals) > 0 {
		marked.Answer.Kind, s.refusals = s.refusals[0], s.refusals[1:]
	} else {
		s.node.Marks = mark.To
	}
	if marked.Answer.Kind == machine.Accepted || marked.Answer.Kind == machine.Replaced {
		marked.Node = new(s.node)
	}
	return marked
}

func (s *server) FreeSlot(context.Context) machine.SlotAnswered {
	s.freed = true
	return machine.SlotAnswered{Problem: "no Leases"}
}

func (*server) Survey(context.Context, machine.Survey) machine.Surveyed { return machine.Surveyed{} }

func times(n int, kind machine.AnswerKind) []machine.AnswerKind {
	return slices.Repeat([]machine.AnswerKind{kind}, n)
}

func TestARestoreGetsPastConflictsAndAForbiddenTaintAndNothingElse(t *testing.T) {
	drained := func(kind string) machine.Marks {
		return machine.Marks{Cordoned: true, Tainted: true, Record: `{"version":1,"causes":[{"kind":"` + kind + `"}],"marks":{"cordon":true}}`}
	}
	type outcome struct{ failed, changed, taintLeft, freed bool }
	for name, c := range map[string]struct {
		marks    machine.Marks
		refusals []machine.AnswerKind
		want     outcome
	}{
		"no marks":             {machine.Marks{}, nil, outcome{}},
		"an unreadable record": {machine.Marks{Record: "{"}, nil, outcome{failed: true}},
		"ten conflicts":        {drained("manual"), times(10, machine.Replaced), outcome{changed: true}},
		"eleven":               {drained("manual"), times(11, machine.Replaced), outcome{failed: true}},
		"a forbidden taint":    {drained("manual"), times(1, machine.Forbidden), outcome{changed: true, taintLeft: true}},
		"all forbidden":        {drained("manual"), times(2, machine.Forbidden), outcome{failed: true, taintLeft: true}},
		"a slot":               {drained("condition"), nil, outcome{changed: true, freed: true}},
		"another failure":      {drained("condition"), times(1, machine.ServerError), outcome{failed: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{node: machine.Node{Marks: c.marks}, refusals: c.refusals}
			r, err := agent.Restore(t.Context(), s, func(n *machine.Node) (machine.Marks, error) { return machine.Restore(n, false, time.Now()) })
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
		before, after            []machine.AnswerKind
		finish                   error
		failed, undone, cordoned bool
	}{
		"success":             {cordoned: true},
		"the last step fails": {finish: failure, failed: true, undone: true},
		"so does the undoing": {finish: failure, after: times(99, machine.Unreachable), failed: true, cordoned: true},
		"forbidden":           {before: times(99, machine.Forbidden), failed: true, undone: true},
		"time runs out":       {before: times(99, machine.ServerError), failed: true, undone: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			s := &server{node: machine.Node{Name: "n"}, refusals: c.before}
			command := agent.Agent{Machine: machine.Options{Manual: &machine.ManualDrain{}}, Cluster: s, Reporter: &reporter{}}
			_, err := command.Drain(ctx, func(context.Context) error {
				s.refusals = c.after
				return c.finish
			})
			var stopped *agent.DrainError
			if errors.As(err, &stopped) != c.failed || c.failed && stopped.Undone != c.undone || s.node.Marks.Cordoned != c.cordoned {
				t.Errorf("%s: got %#v, with marks %+v", name, err, s.node.Marks)
			}
			if errors.Is(err, failure) != (c.finish != nil) || errors.Is(err, context.DeadlineExceeded) != (name == "time runs out") {
				t.Errorf("%s: the cause is %v", name, err)
			}
		})
	}
}
