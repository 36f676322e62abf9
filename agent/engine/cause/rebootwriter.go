package cause

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// turnWriter has one write of the turn's marks under way at a time.
type turnWriter struct {
	writing bool
	retry   pass.Retry
	problem problem.Problem
	// note is told once the Node shows the state that was sent, since the answer can be lost.
	note pass.Note
	sent string
}

func (w *turnWriter) write(p *pass.Pass, n *model.Node, to model.TurnMarks, note pass.Note) {
	if to == n.Turn || w.writing || !p.DueOrWake(w.retry.At) {
		return
	}
	if to.State == n.Turn.State {
		note = pass.Note{}
	}
	w.writing, w.sent, w.note = true, to.State, note
	p.Do(pass.WriteTurn{From: *n, To: to})
}

func (w *turnWriter) confirm(p *pass.Pass, marks model.TurnMarks) {
	if w.note.Text != "" && marks.State == w.sent {
		p.Add(w.note)
		w.note = pass.Note{}
	}
}

func (w *turnWriter) answered(p *pass.Pass, e pass.TurnWritten) {
	// A first failure is most often a conflict, which the watch of the Node is about to explain.
	const quietFailures = 3
	w.writing = false
	if e.Problem == "" {
		w.retry, w.problem = pass.Retry{}, problem.Problem{}
		return
	}
	w.retry.Fail(p, time.Second/4, 30*time.Second)
	if w.retry.Failures >= quietFailures {
		p.WarnOnce(pass.NoteMarks, &w.problem, problem.Warn(problem.TurnUnwritten, "cannot write the reboot's state to the Node, and will try again: "+e.Problem, ""))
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
