package cause

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

const (
	// noticeLead is how long before its time a notice starts the drain.
	noticeLead = 15 * time.Minute
	// noticeLapse is how long past its time a node is still taken to be going down.
	noticeLapse = 5 * time.Minute
)

// notices is the source for the cloud's notices and advice. It owes a cloud that waits an acknowledgement.
type notices struct {
	// window stands in for the lead of a feed that states none.
	window time.Duration
	feeds  feeds
	begun  []*notice
	// dismiss puts a notice in bowout.dev/handled. It is set once one is inherited from an earlier boot.
	dismiss func(model.Cause)
}

// notice is a notice or advice whose drain has begun.
type notice struct {
	model.Cause
	// event is the cloud's own ID, if the cloud can be told to go ahead.
	event string
	// acknowledged stays true unless the acknowledgement fails.
	acknowledged bool
	retry        pass.Retry
	// earlierBoot is true until the feed has shown whether the notice outlived the boot.
	earlierBoot bool
	// putOff is true while advice waits, since a hook undid its drain.
	putOff bool
	undone undone
}

func (s *notices) owns(cause model.Cause) bool {
	return cause.Kind == model.Notice || cause.Kind == model.Advice
}

func (s *notices) resume(cause model.Cause) { s.begun = append(s.begun, &notice{Cause: cause}) }

// resumeAfterBoot takes over a notice from an earlier boot. It calls dismiss,
// now or once the feed has been read, if the boot fulfilled the notice.
func (s *notices) resumeAfterBoot(cause model.Cause, now time.Time, dismiss func(model.Cause)) {
	if cause.Deadline.IsZero() || cause.Deadline.After(now) {
		s.begun, s.dismiss = append(s.begun, &notice{Cause: cause, earlierBoot: true}), dismiss
	} else {
		dismiss(cause)
	}
}

func (s *notices) ended(cause model.Cause, _ pass.View) bool { return s.feeds.unlisted(cause) }

func (s *notices) takesHostDown(p *pass.Pass, in input) bool {
	return slices.ContainsFunc(s.begun, func(n *notice) bool { return s.stands(n, in) && n.due(p.Now) })
}

func (s *notices) stands(n *notice, in input) bool {
	return !in.dismissed(n.Cause) && !s.feeds.unlisted(n.Cause)
}

// due reports whether the host is still expected to go down at the notice's deadline.
func (n *notice) due(now time.Time) bool {
	return n.Kind == model.Notice && !n.Deadline.IsZero() && now.Before(n.Deadline.Add(noticeLapse))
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
			s.follow(p, f, listed, in.Node != nil && in.Node.GPUs)
		}
	}
	s.begun = slices.DeleteFunc(s.begun, func(n *notice) bool {
		// A feed that stays unreadable must not strand a node whose notice has run out.
		ranOut := n.earlierBoot && reached(n.Deadline, p.Now)
		return ranOut || !s.stands(n, in)
	})
	for _, n := range s.begun {
		if n.earlierBoot {
			p.WakeAt(n.Deadline)
			demand.Passive = append(demand.Passive, n.Cause)
			continue
		}
		p.WakeAt(n.undone.retry.At)
		if n.putOff = n.undone.waits(p.Now); n.putOff {
			continue
		}
		due := n.due(p.Now)
		if due {
			p.WakeAt(n.Deadline.Add(noticeLapse))
		}
		if n.GoingDown && !due && !n.Deadline.IsZero() {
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
func (s *notices) follow(p *pass.Pass, f *feed, listed pass.Notice, gpus bool) {
	cause := f.cause(listed)
	same := func(n *notice) bool { return model.KeyOf(n.Cause) == model.KeyOf(cause) }
	i := slices.IndexFunc(s.begun, same)
	timePassed := !listed.At.IsZero() && !listed.At.After(p.Now)
	fulfilled := i < 0 && listed.Lingering
	if i >= 0 && s.begun[i].earlierBoot && (listed.EndsAtBoot || timePassed) {
		fulfilled = true
		s.dismiss(cause)
	}
	if fulfilled && !slices.Contains(f.fulfilled, listed.ID) {
		f.fulfilled = append(f.fulfilled, listed.ID)
		p.Tell(pass.NoteCause, "the cloud still lists %s, which is taken to be over since the host booted", listed.Detail)
	}
	started := p.DueOrWake(drainStart(listed))
	if !started || slices.Contains(f.fulfilled, listed.ID) {
		s.begun = slices.DeleteFunc(s.begun, same) // it is over, or may have been put off
		return
	}
	cause.Since, cause.Deadline = p.Now, s.deadline(listed, gpus, p.Now)
	if i < 0 {
		i, s.begun = len(s.begun), append(s.begun, &notice{Cause: cause})
	}
	n := s.begun[i]
	if n.earlierBoot {
		n.Since, n.earlierBoot = p.Now, false
	}
	// Clouds give whole seconds. Anything less is the drift between two clocks.
	if n.Deadline.IsZero() || cause.Deadline.IsZero() || n.Deadline.Sub(cause.Deadline) > time.Second/2 {
		n.Deadline = cause.Deadline
	}
	n.event = ""
	if listed.Acknowledgeable {
		n.event = listed.ID
	}
}

func (s *notices) deadline(listed pass.Notice, gpus bool, now time.Time) time.Time {
	switch {
	case listed.Advice, listed.NoDeadline:
		return time.Time{}
	// A time too near to grant even a second of grace counts as none.
	case listed.At.Sub(now) > model.ReleaseMargin+time.Second:
		return when.Monotonic(listed.At, now)
	case gpus && listed.GPULead > 0:
		return now.Add(listed.GPULead)
	}
	return now.Add(cmp.Or(listed.Lead, s.window))
}

// finish tells the cloud to go ahead, once the node is drained as far as it can be, and its record says so.
func (s *notices) finish(p *pass.Pass, results pass.Results, _ pass.View) {
	for _, n := range s.begun {
		if results.HookFailed != "" && !n.putOff && !n.earlierBoot {
			n.undone.fail(p, results.HookFailed)
		}
	}
	if results.Outcome != pass.OutcomeDrained && !results.AwaitsShutdown || results.Marks.Writing {
		return
	}
	for _, n := range s.begun {
		mayTry := p.DueOrWake(n.retry.At)
		if mayTry && n.GoingDown && n.event != "" && !n.acknowledged {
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
	for _, n := range s.begun {
		if n.putOff {
			n.undone.describe(status, n.Cause)
		}
	}
	for _, f := range s.feeds.all {
		if f.heard || f.Problem != "" { // one that has yet to answer is not known to be healthy
			status.Feeds = append(status.Feeds, f.Feed)
		}
	}
}
