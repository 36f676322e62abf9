// Package marks is the one writer of the Node's marks, for the agent and for the
// commands. It owns the write that is under way and its retries. It is handed
// the causes, and never decides which there are.
package marks

import (
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	// deniedFor is how long a mark whose change was refused is left alone.
	deniedFor = 30 * time.Second
	// quickRetries is how many conflicts in a row are retried with no wait.
	quickRetries = 3
)

// Result is how a write ended.
type Result int

// The results.
const (
	Written Result = iota
	// Conflict means that the marks had changed meanwhile.
	Conflict
	// TaintDenied and LabelsDenied mean that the write may succeed without those.
	TaintDenied
	LabelsDenied
	// Mutated means that the write was accepted, but the Node has other marks.
	Mutated
	Failed
)

// Writer sends one write at a time, and learns from each answer. The zero value is ready.
type Writer struct {
	writing bool
	retry   pass.Retry
	problem problem.Problem
	// refused is true if a write was forbidden with nothing left to leave out.
	refused bool
	// unanswered is true if the last write had no answer.
	unanswered bool
	// No write changes these before the time given.
	taintDenied, labelsDenied time.Time
}

// Denied reports which marks the next write must leave as they are.
func (w *Writer) Denied(p *pass.Pass) (taint, labels bool) {
	return !p.DueOrWake(w.taintDenied), !p.DueOrWake(w.labelsDenied)
}

// Write asks for a Node to be given marks, unless it has them or a retry is not
// yet due. It reports whether the Node has them. No write may be under way.
func (w *Writer) Write(p *pass.Pass, from *model.Node, to model.Marks, hardDeadline bool) (settled bool) {
	if from.Marks == to {
		w.retry.Failures, w.problem, w.refused, w.unanswered = 0, problem.Problem{}, false, false
		return true
	}
	if w.retry.DueOrWake(p, hardDeadline) {
		w.writing = true
		p.Do(pass.Mark{From: *from, To: to})
	}
	return false
}

// Answered takes in the answer to a write, and sets the time of the next.
func (w *Writer) Answered(p *pass.Pass, e pass.Marked) Result {
	w.writing, w.unanswered = false, pass.NotHeard(e.Answer.Kind)
	if e.Answer.Kind == pass.Accepted {
		w.retry, w.refused = pass.Retry{}, false
		if text := describeChange(e.Mark.From.Marks, e.Mark.To); text != "" {
			p.Tell(pass.NoteMarks, "%s", text)
		}
	}
	warn := func(code problem.Code, text string) {
		p.WarnOnce(pass.NoteMarks, &w.problem, problem.Warn(code, text, ""))
	}
	result := resultOf(e)
	switch {
	case result == Written:
	case result == TaintDenied:
		w.taintDenied = p.Now.Add(deniedFor)
		warn(problem.TaintForbidden, "a write with the taint was refused, so the taint is left out: "+e.Answer.Detail)
	case result == LabelsDenied:
		w.labelsDenied = p.Now.Add(deniedFor)
		warn(problem.LabelsForbidden, "a write with the node's labels was refused, so they are left out: "+e.Answer.Detail)
	case result == Conflict && w.retry.Failures < quickRetries:
		w.retry.Failures++
	case result == Mutated:
		w.retry.At = p.Now.Add(pass.MaxBackoff)
		warn(problem.MarksMutated, "the Node does not keep the marks that bowout writes, as if an admission webhook changed them")
	default:
		w.refused = e.Answer.Kind == pass.Forbidden
		w.retry.Fail(p, 100*time.Millisecond, pass.MaxBackoff)
		w.retry.Obey(p, e.Answer.RetryAfter)
		code := problem.MarksFailed
		if w.refused {
			code = problem.MarksForbidden
		}
		warn(code, "cannot write to the Node, and will try again: "+e.Answer.Detail)
	}
	return result
}

func resultOf(e pass.Marked) Result {
	from, to := e.Mark.From.Marks, e.Mark.To
	switch kind := e.Answer.Kind; {
	case kind == pass.Accepted && e.Node.Marks == to:
		return Written
	case kind == pass.Accepted:
		return Mutated
	case kind == pass.Replaced:
		return Conflict
	case kind == pass.Forbidden && from.Tainted != to.Tainted:
		return TaintDenied
	case kind == pass.Forbidden && (from.Seal != to.Seal || from.Excluded != to.Excluded):
		return LabelsDenied
	}
	return Failed
}

// describeChange says in a few words what a write did, or "" if it only updated the record.
func describeChange(from, to model.Marks) string {
	var words []string
	for _, change := range []struct {
		before, after bool
		on, off       string
	}{
		{from.Cordoned, to.Cordoned, "cordoned the node", "uncordoned the node"},
		{from.Excluded, to.Excluded, "excluded the node from load balancers", "let load balancers use the node"},
		{from.Tainted, to.Tainted, "set the taint", "lifted the taint"},
		{from.Seal != "", to.Seal != "", "set the seal", "lifted the seal"},
		{false, to.Unreadable != "" && to.Unreadable != from.Unreadable, "moved the old record to bowout.dev/unreadable-drain", ""},
	} {
		if change.after && !change.before {
			words = append(words, change.on)
		} else if change.before && !change.after {
			words = append(words, change.off)
		}
	}
	return strings.Join(words, ", ")
}
