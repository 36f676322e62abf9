package machine

import (
	"cmp"
	"time"

	"bowout/agent/plan"
)

const (
	// A larger burst drains no faster. Only unanswered requests of the last burstTime
	// count towards it, so a slow server still gets them all.
	burst        = 32
	burstTime    = 100 * time.Millisecond
	mostUnderWay = 256

	// How long a write to the Node, or an eviction past its last safe moment, may
	// go unanswered before the drain goes on without it.
	cordonPatience   = 2 * time.Second
	sealPatience     = time.Second
	evictionPatience = 2 * time.Second
)

// stopPods sends each pod whose turn has come the request that it needs now, if any.
func (m *Machine) stopPods(pods []due, now time.Time) {
	if len(pods) == 0 || !m.cordoned() && !m.cordonWaived(now) {
		return
	}
	room := m.room(now)
	var gated []due
	for _, p := range pods {
		if p.PerNode() && !m.sealSettled(p.entry.Tier, now) {
			continue
		}
		switch step := m.nextStep(p, now); {
		case step == stepProbe:
			gated = append(gated, p)
		case step == stepNone:
		case room == 0:
			m.reached(now.Add(burstTime), now)
		default:
			room--
			m.send(p, step == stepDelete, now)
		}
	}
	m.probe(gated, now)
}

// room is how many more requests may be sent now.
func (m *Machine) room(now time.Time) int {
	var recent, all int
	for _, p := range m.pods.live {
		if p.evicting || p.deleting {
			if all++; now.Sub(p.sent) < burstTime {
				recent++
			}
		}
	}
	return max(0, min(burst-recent, mostUnderWay-all))
}

// cordonWaived reports whether a hard deadline makes the drain go on with no cordon.
func (m *Machine) cordonWaived(now time.Time) bool {
	d, c := m.drain, m.cluster
	if !d.hard() || !c.heard {
		return false
	}
	if d.waived || c.node == nil || m.marker.refused {
		return true
	}
	// After an outage the cordon gets its head start again.
	if c.problem != "" && m.marker.unreachable {
		return false
	}
	patience := min(cordonPatience, d.release().Sub(d.start)/6)
	waived := m.reached(later(d.start, c.regained).Add(patience), now)
	d.waived = waived && c.listed
	return waived
}

// sealSettled reports whether the seal is on, or is not worth waiting for.
func (m *Machine) sealSettled(tier plan.Tier, now time.Time) bool {
	node, window := m.cluster.node, m.drain.opened[tier]
	if node == nil || m.marker.settled || m.marker.refused || node.Marks.Seal != "" {
		return true
	}
	return m.drain.hard() && m.reached(m.sealed.Add(min(sealPatience, window.End.Sub(window.Start)/4)), now)
}

type step int

const (
	stepNone step = iota
	stepEvict
	// stepProbe is an eviction that must wait for the pod's gate.
	stepProbe
	stepDelete
)

func (m *Machine) nextStep(p due, now time.Time) step {
	lastMoment := !p.entry.Override.IsZero() && !now.Before(p.entry.Override)
	if p.entry.Verdict == plan.Hold && !lastMoment {
		if p.status.Blocker == "" {
			p.status.Blocker = "left to finish: " + p.entry.Reason
			m.tellPod(now, NoteWaiting, p.pod, "is "+p.status.Blocker)
		}
		return stepNone
	}
	switch {
	case p.deleting:
		return stepNone
	case p.last.Delete:
		if m.reached(p.retryAt, now) {
			return stepDelete
		}
	case p.status.Answer == NamespaceTerminating,
		lastMoment && (p.refused || p.evicting && m.reached(p.sent.Add(evictionPatience), now)):
		return stepDelete
	case p.evicting:
	case p.gate != nil:
		return stepProbe
	case m.reached(p.retryAt, now):
		return stepEvict
	}
	return stepNone
}

func (m *Machine) send(p due, remove bool, now time.Time) {
	// An override is told before it is tried, since its answer may never come.
	switch {
	case remove && !p.last.Delete && p.status.Answer != NamespaceTerminating:
		blocker := cmp.Or(p.status.Blocker, "its eviction has had no answer")
		p.status.Override = blocker + "; " + p.entry.OverrideReason
		m.tellPod(now, NoteOverridden, p.pod, "is deleted gracefully, overriding what holds it: "+p.status.Override)
	case p.entry.Verdict == plan.Hold && p.status.Override == "":
		p.status.Override, p.status.Blocker = p.entry.Reason+"; "+p.entry.OverrideReason, ""
		m.tellPod(now, NoteOverridden, p.pod, "is no longer left to finish: "+p.status.Override)
	}
	p.last = Stop{UID: p.UID, Namespace: p.Namespace, Name: p.Name, Grace: p.entry.Grace, Delete: remove}
	p.sent, p.evicting, p.deleting = now, p.evicting || !remove, remove
	m.do(p.last)
}

func (e Answered) apply(m *Machine, now time.Time) {
	m.cluster.got(e.Answer, now)
	p := m.pods.byUID[e.Stop.UID]
	switch {
	case p == nil:
	case p.clearing:
		m.cleared(p, e.Answer, now)
	case e.Stop.Delete && p.deleting || !e.Stop.Delete && p.evicting:
		m.answered(p, e.Stop, e.Answer, now)
	case e.Answer.Kind == Accepted && !p.gone:
		// The request was sent by a drain that has ended since.
		m.terminating(p, e.Stop.Grace, now.Add(e.Stop.Grace), now)
	}
}

func (m *Machine) answered(p *pod, stop Stop, answer Answer, now time.Time) {
	if answer.Kind == Accepted && !p.gone {
		m.terminating(p, stop.Grace, now.Add(stop.Grace), now)
	}
	if stop.Delete {
		p.deleting = false
	} else {
		p.evicting = false
		m.drain.budgets.answered(m, p, answer, now)
	}
	if p.gone || p.Terminating() || !stop.Delete && p.last.Delete {
		return
	}
	news := answer.Kind != p.status.Answer || answer.Budget != "" && answer.Budget != p.status.Budget
	p.status.Answer, p.status.Budget = answer.Kind, cmp.Or(answer.Budget, p.status.Budget)
	if answer.Kind == NotFound || answer.Kind == Replaced {
		m.tellPod(now, NoteRefused, p, "needs no eviction: "+explain(p, answer))
		m.podGone(p, now)
		return
	}
	if answer.Kind != Forbidden {
		p.forbiddenSince = time.Time{}
	} else if p.forbiddenSince.IsZero() {
		p.forbiddenSince = now
	}
	m.manual.refused = m.manual.refused || answer.Kind == Forbidden && now.Sub(p.forbiddenSince) >= refusalPatience
	p.failures++
	p.refused = p.refused || answer.Kind != Unreachable
	p.mayHaveWorked = p.mayHaveWorked || answer.Kind == Unreachable || answer.Kind == ServerError
	p.retryAt = now.Add(answer.RetryAfter)
	if answer.Kind != BudgetClosed { // a budget's gate does the backing off
		p.retryAt = later(p.retryAt, now.Add(m.backoff(p.failures, 200*time.Millisecond, maxBackoff)))
	}
	if p.status.Blocker = explain(p, answer); news {
		m.tellPod(now, NoteRefused, p, "cannot be stopped yet: "+p.status.Blocker)
	}
	if d := m.drain; d.hard() && !d.counted && m.Policy.Budgets == plan.UntilDeadline && p.gate != nil {
		d.counted = true
		m.do(CountNodes{})
	}
}

// fault reports whether an answer shows something to be wrong, beyond a budget doing its job.
func (k AnswerKind) fault() bool {
	return k == Overloaded || k == TwoBudgets || k == ServerError || k == Forbidden || k == Unreachable
}

func explain(p *pod, answer Answer) string {
	switch answer.Kind {
	case BudgetClosed:
		text := "a disruption budget allows no disruption"
		if answer.Budget != "" {
			text = "disruption budget " + answer.Budget + " allows no disruption"
		}
		if !p.Ready {
			text += ", although the pod is not ready (unhealthyPodEvictionPolicy: AlwaysAllow would let it go)"
		}
		return text
	case Overloaded:
		return "the API server is overloaded (429): " + answer.Detail
	case TwoBudgets:
		return "more than one disruption budget selects it, which forbids any eviction (500); make their selectors disjoint"
	case NamespaceTerminating:
		return "its namespace is terminating, which forbids an eviction (403), so it gets a graceful delete"
	case Forbidden:
		return "the request is forbidden: " + answer.Detail
	case NotFound:
		return "it is already gone (404)"
	case Replaced:
		return "it is gone, and another pod has its name (409)"
	case Unreachable:
		return "the API server is unreachable: " + answer.Detail
	default:
		return "the API server failed: " + answer.Detail
	}
}
