package reboot

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// logind is asked again after relookAfter, and for the reboot itself at most mostRefusals times more.
const relookAfter, mostRefusals = 5 * time.Second, 2

type askState int

const (
	notAsked askState = iota
	asking
	agreed
)

// claim is what this process knows of one claim. A process that starts without it asks again.
type claim struct {
	token string
	// recorded is true while the claim's cause is on the Node, and demanded once it has had pods stopped.
	recorded, demanded bool
	// undoneBy says why the turn must be given up, if it must.
	undoneBy string
	// givingUp is true while no more pods are to be evicted, since the turn ends as soon as its hooks allow.
	givingUp bool
	// updateFailed is the drained hook that halts the turn, until the Node shows that.
	updateFailed string
	// preparing is true while the before hooks keep every pod. windowClosed completes "waiting for ...", if they have outlasted the window.
	preparing    bool
	windowClosed string

	// checks are run again after a wait for pods.
	checks       checks
	lister       turn.Lister
	evictions    question[pass.EvictionsChecked]
	counts       question[pass.HealthyCounted]
	controlPlane question[pass.ControlPlaneChecked]
	// logind is asked first whether the host is in use, and later to reboot.
	locks, reboot askState
	blockedBy     string
	askAt         time.Time
	refusals      int
	sawShutdown   bool

	recovery recovery
	toldHalt bool
}

func (c *claim) undo(why string) { c.undoneBy = cmp.Or(c.undoneBy, why) }

func (c *claim) apply(p *pass.Pass, event pass.Event) {
	if c.lister.Apply(p, event) {
		c.blockedBy = ""
		if failure := c.lister.Last.Problem; failure != "" {
			c.blockedBy = "a list of the Nodes: " + failure
		}
	}
	c.checks.apply(p, event)
	c.evictions.apply(p, event)
	c.controlPlane.apply(p, event)
	c.recovery.recount.apply(p, event)
	if c.counts.apply(p, event) {
		warnOfHiddenCounts(p, c.counts.answer.Hidden)
	}
	if answer, ok := event.(pass.RebootAnswered); ok {
		c.logindAnswered(p, answer)
	}
}

func (c *claim) logindAnswered(p *pass.Pass, e pass.RebootAnswered) {
	switch {
	case e.DryRun && c.locks == asking && e.Refusal == "":
		c.locks, c.blockedBy = agreed, ""
	case e.DryRun && c.locks == asking:
		c.locks, c.blockedBy, c.askAt = notAsked, e.Refusal, p.Now.Add(relookAfter)
	case !e.DryRun && c.reboot == asking && e.Refusal == "":
		c.reboot = agreed
	case !e.DryRun && c.reboot == asking:
		// An answer that was lost may yet be followed by the shutdown, so the claim stays for a while.
		c.reboot, c.blockedBy, c.askAt, c.refusals = notAsked, e.Refusal, p.Now.Add(relookAfter), c.refusals+1
		if c.refusals > mostRefusals {
			c.undo("the reboot was held up by " + e.Refusal)
		}
	}
}

// writer writes the turn's marks, and tells of each change once it is made.
type writer struct {
	turn.Writer
	problem problem.Problem
	// note is told once the Node shows the state that was sent, since the answer can be lost.
	note pass.Note
	sent string
}

func (w *writer) write(p *pass.Pass, n *model.Node, to model.TurnMarks, note pass.Note) {
	if to.State == n.Turn.State {
		note = pass.Note{}
	}
	if w.Write(p, n, to) {
		w.sent, w.note = to.State, note
	}
}

func (w *writer) confirm(p *pass.Pass, marks model.TurnMarks) {
	if w.note.Text != "" && marks.State == w.sent {
		p.Add(w.note)
		w.note = pass.Note{}
	}
}

func (w *writer) apply(p *pass.Pass, event pass.Event) {
	switch {
	case !w.Apply(p, event):
	case w.Problem() == "":
		w.problem = problem.Problem{}
	default:
		p.WarnOnce(pass.NoteMarks, &w.problem, problem.Warn(problem.TurnUnwritten, "cannot write the reboot's state to the Node, and will try again: "+w.Problem(), ""))
	}
}
