package cause

import (
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// turnWriter writes the turn's marks, and tells of each change once it is made.
type turnWriter struct {
	turn.Writer
	problem problem.Problem
	// note is told once the Node shows the state that was sent, since the answer can be lost.
	note pass.Note
	sent string
}

func (w *turnWriter) write(p *pass.Pass, n *model.Node, to model.TurnMarks, note pass.Note) {
	if to.State == n.Turn.State {
		note = pass.Note{}
	}
	if w.Write(p, n, to) {
		w.sent, w.note = to.State, note
	}
}

func (w *turnWriter) confirm(p *pass.Pass, marks model.TurnMarks) {
	if w.note.Text != "" && marks.State == w.sent {
		p.Add(w.note)
		w.note = pass.Note{}
	}
}

func (w *turnWriter) apply(p *pass.Pass, event pass.Event) {
	switch {
	case !w.Apply(p, event):
	case w.Problem() == "":
		w.problem = problem.Problem{}
	default:
		p.WarnOnce(pass.NoteMarks, &w.problem, problem.Warn(problem.TurnUnwritten, "cannot write the reboot's state to the Node, and will try again: "+w.Problem(), ""))
	}
}

// readyPerNode names the DaemonSets and static pods that are Ready on the node, which must be so again after a reboot.
func readyPerNode(pods []*model.Pod) []string {
	var names []string
	for _, pod := range pods {
		switch {
		case !pod.Ready || pod.Terminating():
		case pod.Mirror():
			names = append(names, pod.ID())
		case pod.Owner.Kind == "DaemonSet":
			names = append(names, pod.Namespace+"/"+pod.Owner.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
