package cause

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// The wait before a restore doubles with each relapse, between these two.
	firstRelapseWait, longestRelapseWait = 30 * time.Second, 30 * time.Minute
	// forgetRelapsesAfter is how long a restored node must stay well for its relapses to be forgotten.
	forgetRelapsesAfter = time.Hour
)

// conditions is the source for the Node's conditions. It drains only while it holds a slot.
type conditions struct {
	defaults
	rules []ConditionRule
	slot  *turn.Slot
	// dryRun takes no slot, and so tells of the drain that would follow once one is free.
	dryRun bool
	// matchedAt holds, for each rule that matches, when it began to.
	matchedAt map[ConditionRule]time.Time
	// due are bad now, or not known to have recovered, whether or not there is a slot for them.
	due []model.Cause
	// raised are those that keep the cordon.
	raised []model.Cause
	// clearedAt is when the last raised one cleared, until the restore.
	clearedAt  time.Time
	restoredAt time.Time
	relapses   int
	// putOff are those whose drain a hook has undone, until they are raised again or recover.
	putOff []model.Cause
	undone undone
}

func (s *conditions) owns(cause model.Cause) bool { return cause.Kind == model.Condition }

func (s *conditions) resume(cause model.Cause) {
	s.raised = append(s.raised, cause)
	s.slot.Assume()
}

// ended also holds for a condition that is gone, so that it drains if it comes back.
func (s *conditions) ended(cause model.Cause, view pass.View) bool {
	return view.Node != nil && (s.recovered(cause, view.Node) || view.Node.Condition(cause.ID).Type == "")
}

// recovered reports whether a condition is known to be good. One that is Unknown,
// or missing, is not: its probe may have failed for the very fault that raised it.
func (s *conditions) recovered(cause model.Cause, n *model.Node) bool {
	status := n.Condition(cause.ID).Status
	good := status == "True" || status == "False" && cause.ID != "Ready"
	return !slices.ContainsFunc(s.rules, func(rule ConditionRule) bool {
		return rule.Type == cause.ID && (rule.Status == status || !good)
	})
}

func (s *conditions) apply(p *pass.Pass, event pass.Event) {
	s.slot.Apply(p, event)
	if _, replaced := event.(pass.NodeReplaced); replaced {
		*s = conditions{rules: s.rules, slot: s.slot, dryRun: s.dryRun} // the conditions were the old Node's
	}
}

func (s *conditions) demand(p *pass.Pass, in input, demand *pass.Demand) {
	s.raised = slices.DeleteFunc(s.raised, in.dismissed)
	s.match(p, in)
	s.holdBack(p)
	if in.Node != nil {
		s.slot.See(in.Node)
	}
	switch {
	case len(s.due) > 0 && !s.queued():
		s.raise(p.Now)
		demand.Active = append(demand.Active, s.raised...)
	case len(s.raised) > 0:
		s.clear(p, in.View)
		demand.Passive = append(demand.Passive, s.raised...)
	default:
		s.clearedAt = time.Time{}
	}
}

// holdBack keeps conditions from being due until their drain may be tried again.
func (s *conditions) holdBack(p *pass.Pass) {
	p.WakeAt(s.undone.retry.At)
	switch {
	case len(s.due) == 0:
		s.putOff, s.undone = nil, undone{}
	case s.undone.waits(p.Now):
		s.putOff, s.due = s.due, nil
	}
}

// match finds the conditions that have been bad for as long as their rule asks.
func (s *conditions) match(p *pass.Pass, in input) {
	s.due = nil
	if in.Node == nil {
		return
	}
	matchedAt := map[ConditionRule]time.Time{}
	for _, rule := range s.rules {
		seen := in.Node.Condition(rule.Type)
		if seen.Status != rule.Status {
			continue
		}
		since, known := s.matchedAt[rule]
		if !known {
			since = transitionTime(seen, p.Now)
		}
		matchedAt[rule] = since
		cause := model.Cause{Kind: model.Condition, ID: rule.Type, Detail: rule.Type + "=" + rule.Status, Since: p.Now}
		if model.HasCause(s.due, cause) || in.dismissed(cause) {
			continue
		}
		if raised, ok := model.FindCause(s.raised, cause); ok {
			s.due = append(s.due, raised)
		} else if p.DueOrWake(since.Add(rule.For)) {
			s.due = append(s.due, cause)
		}
	}
	s.matchedAt = matchedAt
	// In the wait after a recovery, only a condition that is bad again ends the wait.
	for _, cause := range slices.Concat(s.raised, without(s.putOff, in.dismissed)) {
		if s.clearedAt.IsZero() && !model.HasCause(s.due, cause) && !s.recovered(cause, in.Node) {
			s.due = append(s.due, cause)
		}
	}
}

// transitionTime rounds up, since the Node's time is cut to the second and must not shorten a rule's duration.
func transitionTime(seen model.StatusCondition, now time.Time) time.Time {
	if seen.Since.IsZero() {
		return now
	}
	return when.Earlier(now, when.Monotonic(seen.Since.Add(time.Second), now))
}

func (s *conditions) raise(now time.Time) {
	inService := len(s.raised) == 0
	switch {
	case !s.clearedAt.IsZero(), inService && now.Sub(s.restoredAt) < forgetRelapsesAfter:
		s.relapses++
	case inService:
		s.relapses = 0
	}
	s.raised, s.putOff, s.clearedAt = slices.Clone(s.due), nil, time.Time{}
}

// clear lets go of the raised conditions, after a wait if they have relapsed before.
func (s *conditions) clear(p *pass.Pass, view pass.View) {
	var wait time.Duration
	if s.relapses > 0 {
		wait = min(firstRelapseWait<<min(s.relapses-1, 10), longestRelapseWait)
	}
	if s.clearedAt.IsZero() {
		s.clearedAt = p.Now
		if wait > 0 {
			p.Tell(pass.NoteCause, "%s has cleared, but it has come back before: the cordon stays for %s", model.DescribeCauses(s.raised), wait)
		}
	}
	stillGood := func() bool {
		return !slices.ContainsFunc(s.raised, func(c model.Cause) bool { return !s.recovered(c, view.Node) })
	}
	// An uncordon or a restore cuts the wait short.
	cutShort := view.CordonLifted() || view.Record == nil
	waited := p.DueOrWake(s.clearedAt.Add(wait))
	if cutShort || waited && stillGood() {
		s.raised, s.clearedAt, s.restoredAt = nil, time.Time{}, p.Now
	}
}

func (s *conditions) queued() bool { return len(s.due) > 0 && !s.slot.Held() && !s.dryRun }

// finish takes a slot for a drain that waits, and gives it back once the node is in service again.
func (s *conditions) finish(p *pass.Pass, results pass.Results, view pass.View) {
	if results.HookFailed != "" && len(s.raised) > 0 {
		s.putOff, s.raised, s.clearedAt = s.raised, nil, time.Time{}
		s.undone.fail(p, results.HookFailed)
	}
	if view.Node == nil || s.dryRun {
		return
	}
	switch {
	case len(s.due) > 0 || len(s.raised) > 0:
		s.slot.Take(p, view.Node, s.due)
	case view.Record != nil || results.Marks.Writing:
		s.slot.Keep(p, view.Node)
	default:
		s.slot.Free(p, view.Node)
	}
	if len(s.rules) > 0 {
		s.slot.Probe(p)
	}
}

func (s *conditions) describe(status *pass.Status) {
	if len(s.due) == 0 {
		s.undone.describe(status, s.putOff...)
	}
	if s.queued() && status.Phase == pass.PhaseInService {
		status.Phase, status.Waiting = pass.PhaseQueued, s.slot.Waiting()
		status.Causes = append(status.Causes, s.due...)
	}
}
