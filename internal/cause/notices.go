package cause

import (
	"fmt"
	"slices"
	"time"

	"bowout/agent/trigger"
	"bowout/internal/node"
	"bowout/internal/pass"
	"bowout/internal/problem"
	"bowout/internal/when"
)

const (
	// noticeLead is how long before its time a notice starts the drain.
	noticeLead = 15 * time.Minute
	// noticeLapse is how long past its time a node is still taken to be going down.
	noticeLapse = 5 * time.Minute
)

// notices is the source for the cloud's notices and advice. It owes a cloud that waits an acknowledgement.
type notices struct {
	window time.Duration
	feeds  feeds
	begun  []*notice
}

// notice is a notice or advice whose drain has begun.
type notice struct {
	node.Cause
	// event is the cloud's own ID, if the cloud can be told to go ahead.
	event string
	// acknowledged stays true unless the acknowledgement fails.
	acknowledged bool
	retry        pass.Retry
}

func (s *notices) owns(cause node.Cause) bool {
	return cause.Kind == node.Notice || cause.Kind == node.Advice
}

func (s *notices) resume(cause node.Cause) { s.begun = append(s.begun, &notice{Cause: cause}) }

func (s *notices) ended(cause node.Cause, _ pass.View) bool { return s.feeds.unlisted(cause) }

func (s *notices) takesHostDown(p *pass.Pass, in input) bool {
	return slices.ContainsFunc(s.begun, func(n *notice) bool { return s.stands(n, in) && n.due(p) })
}

func (s *notices) stands(n *notice, in input) bool {
	return !in.dismissed(n.Cause) && !s.feeds.unlisted(n.Cause)
}

// due reports whether the host is still expected to go down for the notice.
func (n *notice) due(p *pass.Pass) bool {
	return n.Kind == node.Notice && !p.WaitUntil(n.Deadline.Add(noticeLapse))
}

func (s *notices) apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.FeedsChosen:
		s.feeds.choose(e.Names)
	case pass.FeedSeen:
		if f := s.feeds.named(e.Feed.Name); f != nil {
			f.see(p, e.Feed)
		}
	case pass.Acknowledged:
		s.answered(p, e)
	}
}

func (s *notices) demand(p *pass.Pass, in input, demand *pass.Demand) {
	if !in.Heard {
		return // only the Node knows which notices were handled before the reboot
	}
	for _, f := range s.feeds.all {
		for _, listed := range f.Notices {
			s.follow(p, f.cause(listed), listed)
		}
	}
	s.begun = slices.DeleteFunc(s.begun, func(n *notice) bool { return !s.stands(n, in) })
	for _, n := range s.begun {
		due := n.due(p)
		if n.GoingDown && !due {
			p.Warn(pass.NoteCause, problem.Warn(problem.NoticeOutlived, fmt.Sprintf(
				"the host is still up %s after the time of the %s; per-node pods are let back and the cordon stays", noticeLapse, n.Cause), ""))
		}
		n.GoingDown = due
		demand.Active = append(demand.Active, n.Cause)
		// A cloud that cannot be told to go ahead keeps to its time, so per-node pods might as well run until then.
		if due && n.event == "" && demand.Signal.IsZero() {
			demand.DaemonsLate = true
		}
	}
}

// follow begins or updates the notice for an entry in a feed.
func (s *notices) follow(p *pass.Pass, cause node.Cause, listed trigger.Notice) {
	same := func(n *notice) bool { return node.KeyOf(n.Cause) == node.KeyOf(cause) }
	if !p.WaitUntil(listed.At.Add(-noticeLead)) {
		s.begun = slices.DeleteFunc(s.begun, same) // it may have been put off
		return
	}
	cause.Since, cause.Deadline = p.Now, s.deadline(listed, p.Now)
	i := slices.IndexFunc(s.begun, same)
	if i < 0 {
		i, s.begun = len(s.begun), append(s.begun, &notice{Cause: cause})
	}
	n := s.begun[i]
	// Clouds give whole seconds. Anything less is the drift between two clocks.
	if n.Deadline.Sub(cause.Deadline) > time.Second/2 {
		n.Deadline = cause.Deadline
	}
	n.event = ""
	if listed.Acknowledgeable {
		n.event = listed.ID
	}
}

func (s *notices) deadline(listed trigger.Notice, now time.Time) time.Time {
	switch {
	case listed.Advice:
		return time.Time{}
	case listed.At.Sub(now) > trigger.ReleaseMargin+time.Second:
		return when.Monotonic(listed.At, now)
	}
	// It has no time, or one too near to grant even a second of grace.
	return now.Add(s.window)
}

// finish tells the cloud to go ahead, once the node is drained and its record says so.
func (s *notices) finish(p *pass.Pass, progress pass.Progress, marks pass.Marks, _ pass.View) {
	if progress.Outcome != pass.OutcomeDrained || marks.Writing {
		return
	}
	for _, n := range s.begun {
		if n.GoingDown && n.event != "" && !n.acknowledged && p.WaitUntil(n.retry.At) {
			n.acknowledged = true
			p.Do(pass.Acknowledge{ID: n.event})
		}
	}
}

func (s *notices) answered(p *pass.Pass, e pass.Acknowledged) {
	if e.Problem == "" {
		p.Tell(pass.NoteCause, "told the cloud to go ahead with event %s", e.ID)
		return
	}
	for _, n := range s.begun {
		if n.event != e.ID {
			continue
		}
		if n.retry.Failures == 0 {
			p.Warn(pass.NoteCause, problem.Warn(problem.AcknowledgeFailed,
				"cannot tell the cloud to go ahead with event "+e.ID+", and will try again: "+e.Problem, ""))
		}
		n.acknowledged = false
		n.retry.Fail(p, time.Second, pass.MaxBackoff)
	}
}

func (s *notices) describe(status *pass.Status) {
	for _, f := range s.feeds.all {
		status.Feeds = append(status.Feeds, f.Feed)
	}
}
