// Package pass is the vocabulary of the engine: the events that go in, the effects
// and notes that come out, and the values that its parts hand to each other in one
// pass. It decides nothing, and reads no clock and no cluster.
package pass

import (
	"fmt"
	"math/rand/v2"
	"time"

	"bowout/agent/problem"
	"bowout/agent/when"
)

// Decision is the outcome of one pass.
type Decision struct {
	// Effects must be started in order.
	Effects []Effect
	Notes   []Note
	// Wake is when Decide must be called again even with no event, or zero.
	Wake time.Time
}

// Pass gives the parts the time, and collects what they decide.
type Pass struct {
	Now      time.Time
	jitter   *rand.Rand
	decision Decision
}

// New returns a Pass whose jitter follows from a seed.
func New(seed uint64, now time.Time) *Pass {
	return &Pass{Now: now, jitter: rand.New(rand.NewPCG(seed, 0))}
}

// End returns all that was decided about a node since the last End.
func (p *Pass) End(node string) Decision {
	decision := p.decision
	for i := range decision.Notes {
		decision.Notes[i].Node = node
	}
	p.decision = Decision{}
	return decision
}

// Do asks for an effect.
func (p *Pass) Do(effect Effect) { p.decision.Effects = append(p.decision.Effects, effect) }

// WakeAt asks for another pass at t, if that is still to come.
func (p *Pass) WakeAt(t time.Time) {
	if t.After(p.Now) {
		p.decision.Wake = when.Soonest(p.decision.Wake, t)
	}
}

// DueOrWake reports whether t has come. If it has not, it asks for another pass then.
func (p *Pass) DueOrWake(t time.Time) bool {
	p.WakeAt(t)
	return !t.After(p.Now)
}

// Add notes something that has just happened.
func (p *Pass) Add(note Note) {
	note.At = p.Now
	p.decision.Notes = append(p.decision.Notes, note)
}

// Tell adds a note that needs nothing done.
func (p *Pass) Tell(kind NoteKind, format string, args ...any) {
	p.Add(Note{Kind: kind, Text: fmt.Sprintf(format, args...)})
}

// Warn adds a note of a problem.
func (p *Pass) Warn(kind NoteKind, found problem.Problem) {
	p.Add(Note{Kind: kind, Warning: true, Text: found.String(), Code: found.Code})
}

// WarnOnce warns of a problem unless the last one had the same code, and makes it the last one.
func (p *Pass) WarnOnce(kind NoteKind, last *problem.Problem, found problem.Problem) {
	if found.Code != last.Code {
		p.Warn(kind, found)
	}
	*last = found
}
