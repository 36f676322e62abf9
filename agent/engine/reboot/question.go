package reboot

import (
	"time"

	"bowout/agent/engine/pass"
)

// An answer that lets a turn go on is good for consentLasts. Any other is asked for again after askAgainAfter.
const consentLasts, askAgainAfter = 30 * time.Second, 2 * time.Second

// question is a request to the API server that is repeated until its answer, of type A, lets the turn go on.
type question[A pass.Event] struct {
	asked    bool
	answer   A
	answered time.Time
}

// apply reports whether an event was the answer.
func (q *question[A]) apply(p *pass.Pass, event pass.Event) bool {
	answer, ok := event.(A)
	if !ok || !q.asked {
		return false
	}
	q.asked, q.answer, q.answered = false, answer, p.Now
	return true
}

// await reports whether there is a recent answer with no refusal, and otherwise asks when that is due. refusal is the last answer's.
func (q *question[A]) await(p *pass.Pass, refusal string, ask pass.Effect) (consent bool) {
	if refusal == "" && p.Now.Sub(q.answered) < consentLasts {
		return true
	}
	due := p.DueOrWake(q.answered.Add(askAgainAfter))
	if due && !q.asked {
		q.asked = true
		p.Do(ask)
	}
	return false
}
