package cause

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

// flushTimeout is how long the final record may hold up the release.
const flushTimeout = time.Second

// shutdown is the source for the operating system's shutdown. It owes the host its release.
type shutdown struct {
	defaults
	host pass.Host
	// cause is nil unless the host says that it is going down.
	cause *model.Cause
	// inherited is the shutdown that an earlier agent recorded in this boot.
	inherited *model.Cause
	// releaseAt is the release last asked for, and released is when that time came.
	releaseAt, released time.Time
}

func (s *shutdown) owns(cause model.Cause) bool { return cause.Kind == model.Shutdown }

func (s *shutdown) resume(cause model.Cause) { s.inherited = &cause }

func (s *shutdown) takesHostDown(*pass.Pass, input) bool { return s.cause != nil }

func (s *shutdown) apply(_ *pass.Pass, event pass.Event) {
	e, ok := event.(pass.HostSeen)
	if !ok {
		return
	}
	before, seen := s.host.Shutdown, e.Host.Shutdown
	if seen == nil || before == nil || !before.Since.Equal(seen.Since) {
		*s = shutdown{inherited: s.inherited}
	}
	s.host = e.Host
	if seen == nil {
		return
	}
	if s.cause == nil {
		s.cause = &model.Cause{Kind: model.Shutdown, Since: seen.Since, GoingDown: true}
	}
	s.cause.Deadline, s.cause.Detail = when.Soonest(s.cause.Deadline, seen.Deadline), seen.Action
	if seen.Bypass {
		s.cause.Detail = "bypassing logind"
	}
}

func (s *shutdown) demand(p *pass.Pass, _ input, demand *pass.Demand) {
	demand.HostKnown = s.host.Known
	if s.inherited != nil {
		s.reconcileInherited(p, demand)
	}
	if s.cause == nil {
		return
	}
	demand.Active = append(demand.Active, *s.cause)
	demand.Signal, demand.Released = s.cause.Since, s.released
	demand.PowerCut, demand.Bypass = s.host.Shutdown.PowerCut, s.host.Shutdown.Bypass
	// The kubelet hears of a shutdown only from logind.
	demand.KubeletShutdown = s.host.KubeletShutdown && !s.host.Shutdown.Bypass
}

// reconcileInherited compares the recorded shutdown with what the host says.
func (s *shutdown) reconcileInherited(p *pass.Pass, demand *pass.Demand) {
	old := *s.inherited
	live := !p.DueOrWake(old.Deadline)
	if live && !s.host.Known && s.cause == nil {
		// Until the host says otherwise, the node may still be going down.
		demand.Passive = append(demand.Passive, old)
		return
	}
	if live && s.cause != nil && s.host.Shutdown.Guessed {
		s.cause.Since, s.cause.Deadline = old.Since, when.Earlier(s.cause.Deadline, old.Deadline)
	}
	if s.cause == nil || s.cause.Since.Sub(old.Since).Abs() > time.Second {
		demand.Sealed = time.Time{} // the seal was for a shutdown that is over
	}
	s.inherited = nil
}

// finish lets the host go once the drain has ended. Until then it keeps the
// host's own timer set to the deadline, which a notice may have brought forward.
func (s *shutdown) finish(p *pass.Pass, results pass.Results, _ pass.View) {
	if s.cause == nil || !s.released.IsZero() {
		return
	}
	at := results.Deadline.Add(-model.ReleaseMargin)
	switch {
	case results.UnderWay():
	case results.Outcome == pass.OutcomeDrained && results.Marks.Writing && !results.Offline && !s.host.Shutdown.PowerCut:
		at = when.Earlier(at, p.Now.Add(flushTimeout))
	default:
		at = when.Earlier(at, p.Now)
	}
	if s.releaseAt.IsZero() || at.Before(s.releaseAt) {
		s.releaseAt = at
		p.Do(pass.Release{At: at})
	}
	if p.DueOrWake(s.releaseAt) {
		s.released = p.Now
		p.Tell(pass.NoteReleased, "released the host after %s", text.Brief(p.Now.Sub(s.cause.Since)))
	}
}

func (s *shutdown) releaseWithoutDrain(p *pass.Pass, name string) {
	if s.cause != nil && s.released.IsZero() {
		s.released = p.Now
		p.Do(pass.Release{At: p.Now})
		p.Warn(pass.NoteReleased, problem.Fail(problem.NodeForeign, "released the host with no drain, since Node "+name+" is another machine's", ""))
	}
}
