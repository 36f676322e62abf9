package marks

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// unansweredTimeout is how long a working watch gets to show a cordon whose write had no answer.
const unansweredTimeout = 5 * time.Second

// bareCordon is the last resort when the cordon cannot be written together with
// the record: the annotations may be full, or a policy may refuse them. The cordon
// is then written alone, and the host remembers that it is bowout's.
type bareCordon struct {
	// allowed is false for a command, which could leave nothing to undo its cordon by.
	allowed bool
	// next is true if the next write is to change the cordon alone, and underWay while it does.
	next, underWay bool
	// nodeUID is the Node that has, or may have, such a cordon.
	nodeUID string
	// unansweredAt is when such a write last had no answer, until the cordon is seen.
	unansweredAt time.Time
}

// marks returns the marks to write next.
func (b *bareCordon) marks(p *pass.Pass, desired model.DesiredMarks, view pass.View) model.Marks {
	n := view.Node
	ours := b.nodeUID == n.UID && n.Marks.Cordoned
	if ours {
		b.unansweredAt = time.Time{}
	}
	desired.Owned.Cordon = desired.Owned.Cordon || ours
	marks := desired.Marks(n, view.Record, p.Now)
	if ours && len(desired.Causes) == 0 && desired.Uncordon && !desired.AwaitsHooks && !n.Held {
		marks.Cordoned = false
	}
	b.next = b.next && marks.Cordoned != n.Marks.Cordoned && (marks.Cordoned || ours)
	if !b.next {
		return marks
	}
	bare := n.Marks
	bare.Cordoned = marks.Cordoned
	return bare
}

func (b *bareCordon) sent(p *pass.Pass, n *model.Node, to model.Marks) {
	b.underWay = b.next
	if b.next && to.Cordoned {
		b.remember(p, n.UID)
	}
}

// answered tries the cordon alone after a write that failed for what may be another mark's fault.
func (b *bareCordon) answered(p *pass.Pass, e pass.Marked, w *Writer, result Result) {
	wasBare, cordons := b.underWay, e.Mark.To.Cordoned && !e.Mark.From.Marks.Cordoned
	b.next, b.underWay = false, false
	switch kind := e.Answer.Kind; {
	case wasBare && cordons && result == Written:
		p.Warn(pass.NoteMarks, problem.Warn(problem.CordonUnrecorded, "the node is cordoned with no record, which could not be written",
			"only this host's agent knows that the cordon is bowout's, and will lift it"))
	case wasBare && cordons && kind == pass.Unreachable:
		b.unansweredAt = p.Now
	case wasBare && cordons && b.unansweredAt.IsZero():
		b.remember(p, "")
	case wasBare || !b.allowed || e.Mark.To.Cordoned == e.Mark.From.Marks.Cordoned:
	case result == Mutated && cordons && e.Node.Marks.Cordoned:
		b.remember(p, e.Node.UID) // what a webhook took out may have been the record
	case result == Mutated, result == Failed && kind == pass.Forbidden,
		(kind == pass.ServerError || kind == pass.Replaced) && w.retry.Failures%quickRetries == 0:
		b.next = true
		if cordons {
			w.retry.SkipWait()
		}
	}
}

// settled forgets the cordon once it is gone, or the record has taken it over.
func (b *bareCordon) settled(p *pass.Pass, view pass.View) {
	mayYetShow := !b.unansweredAt.IsZero()
	if mayYetShow && view.Listed {
		mayYetShow = !p.DueOrWake(when.Later(b.unansweredAt, view.Regained).Add(unansweredTimeout))
	}
	if b.nodeUID != view.Node.UID || !view.Node.Marks.Cordoned && !mayYetShow || view.Owned.Cordon {
		b.unansweredAt = time.Time{}
		b.remember(p, "")
	}
}

func (b *bareCordon) remember(p *pass.Pass, nodeUID string) {
	if nodeUID != b.nodeUID {
		b.nodeUID = nodeUID
		p.Do(pass.RememberCordon{NodeUID: nodeUID})
	}
}
