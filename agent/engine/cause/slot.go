package cause

import (
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

type slotState int

const (
	// slotUnknown means that a claim or a Lease may exist, as after a crash or a lost answer.
	slotUnknown slotState = iota
	slotNotHeld
	slotHeld
)

// slot is this node's share in the limit on drains for conditions.
type slot struct {
	state slotState
	// asking is true while a request is under way, and freeing if the last one was to free the slot.
	asking, freeing bool
	// full lists the holders for the next request to wait on. holders keeps them between requests.
	full, holders []string
	// claim is the text of the Node's claim as last seen.
	claim   string
	problem problem.Problem
	retry   pass.Retry
}

// see notices a claim whose write landed after its answer was given up. Each claim
// counts once, since the Node may go on showing one that has just been freed.
func (s *slot) see(marks model.TurnMarks) {
	if marks.Slot != s.claim && marks.HasSlot() && s.state == slotNotHeld {
		s.state = slotUnknown
	}
	s.claim = marks.Slot
}

func (s *slot) take(p *pass.Pass, nodeUID string) {
	if p.DueOrWake(s.retry.At) {
		s.asking, s.freeing = true, false
		p.Do(pass.TakeSlot{NodeUID: nodeUID, Full: s.full})
	}
}

func (s *slot) free(p *pass.Pass) {
	if p.DueOrWake(s.retry.At) {
		// From here on the slot may be gone, whatever the answer.
		s.asking, s.freeing, s.state = true, true, slotUnknown
		p.Do(pass.FreeSlot{})
	}
}

func (s *slot) leaveQueue() { s.full, s.holders = nil, nil }

func (s *slot) answered(p *pass.Pass, e pass.SlotAnswered, due []model.Cause) {
	waited := s.full != nil
	s.asking, s.full = false, e.Holders
	if e.Problem != "" {
		s.failed(p, e)
		return
	}
	s.retry.Failures, s.problem, s.state = 0, problem.Problem{}, slotNotHeld
	if e.Held {
		s.state = slotHeld
	}
	if waited {
		s.retry.Spread(p, time.Second/2) // every waiting node wakes at the same moment
		return
	}
	if len(e.Holders) > 0 && !slices.Equal(s.holders, e.Holders) {
		p.Tell(pass.NoteCause, "%s calls for a drain, which waits for a slot held by %s", model.DescribeCauses(due), strings.Join(e.Holders, ", "))
	}
	s.holders = e.Holders
}

func (s *slot) failed(p *pass.Pass, e pass.SlotAnswered) {
	found := problem.Warn(problem.SlotFailed, e.Problem, "")
	if e.Denied {
		s.state, found.Code = slotNotHeld, problem.SlotForbidden
		s.retry.Fail(p, time.Second, time.Minute)
	} else {
		s.state = slotUnknown
		s.retry.Fail(p, time.Second/4, pass.MaxBackoff)
	}
	text := "cannot take a slot, so a drain for a node condition has to wait: "
	switch {
	case e.Denied:
		text = "cannot use slots, so node conditions will not drain this node: "
	case s.freeing:
		text = "cannot make sure that this node's slot is free, and will try again: "
	}
	// Each reason for a denial needs something else done.
	if found.Code != s.problem.Code || e.Denied && found.Text != s.problem.Text {
		p.Warn(pass.NoteCause, problem.Warn(found.Code, text+e.Problem, ""))
	}
	s.problem = found
}

// waiting completes "waiting for ...".
func (s *slot) waiting() string {
	switch {
	case s.problem.Code != "":
		return "a slot that cannot be taken: " + s.problem.Text
	case len(s.holders) > 0:
		return "a slot held by " + strings.Join(s.holders, ", ")
	}
	return "a slot"
}
