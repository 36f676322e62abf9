package machine

import (
	"slices"
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger"
)

// drain is one emptying of the node. It lasts while it has causes, and its
// deadline only tightens: where that would have to loosen, a new drain begins.
type drain struct {
	started time.Time
	causes  []Cause
	// signal is the start of the shutdown that has joined the drain, if one has.
	signal time.Time
	// start is when deadline was set. Both are zero with no hard deadline.
	start, deadline time.Time
	opened          [plan.TierCount]plan.Window
	// resumed is true if an earlier process may have evicted pods.
	resumed bool
	// cordonedBefore is true if the node had been drained when this drain began.
	cordonedBefore bool
	announced      bool
	// waived is true once a working API server has been too slow with the cordon.
	waived   bool
	onlyNode bool
	counted  bool
	perNode  []Workload
	// evicted holds the UIDs of owners that have had a pod evicted.
	evicted map[string]bool
	budgets budgets
	waiting string

	outcome         Outcome
	ended, released time.Time
}

func (d *drain) hard() bool { return !d.deadline.IsZero() }

func (d *drain) release() time.Time { return d.deadline.Add(-trigger.ReleaseMargin) }

// hardDeadline is the earliest among the causes, or zero.
func (m *Machine) hardDeadline(active []Cause) time.Time {
	var deadline time.Time
	for _, cause := range active {
		// A host that outlived a notice's time gets a whole window for its shutdown.
		outlived := cause.Kind == Notice && m.shutdown.cause != nil &&
			!m.shutdown.cause.Since.Before(cause.Deadline.Add(-trigger.ReleaseMargin))
		if cause.Kind.hard() && cause.GoingDown && !outlived && (deadline.IsZero() || cause.Deadline.Before(deadline)) {
			deadline = cause.Deadline
		}
	}
	return deadline
}

// followDrain begins, tightens or ends the drain as the causes change.
func (m *Machine) followDrain(active []Cause, now time.Time) {
	deadline := m.hardDeadline(active)
	var signal time.Time
	if m.shutdown.cause != nil {
		signal = m.shutdown.cause.Since
	}
	if d := m.drain; d != nil {
		sameShutdown := !signal.IsZero() && !d.signal.IsZero() && !signal.After(d.signal)
		cancelled := !d.signal.IsZero() && !sameShutdown
		if len(active) == 0 || cancelled || d.hard() == deadline.IsZero() || deadline.After(d.deadline) && !sameShutdown {
			m.endDrain(now)
		}
	}
	if len(active) == 0 {
		return
	}
	if m.drain == nil {
		m.beginDrain(active, deadline, now)
	}
	d := m.drain
	if d.signal.IsZero() && !signal.IsZero() {
		d.announced = false // a notice may have begun the drain long ago
	}
	d.signal = signal
	if deadline.Before(d.deadline) {
		// The shares of the old deadline mean nothing now.
		d.start, d.deadline, d.opened = now, deadline, [plan.TierCount]plan.Window{}
		m.tell(now, NoteCause, "the deadline is now %s away", brief(deadline.Sub(now)))
	}
	for _, cause := range active {
		if !hasKey(d.causes, cause.key()) {
			d.causes = append(d.causes, cause)
		}
	}
	m.noticeResumption()
}

func (m *Machine) beginDrain(active []Cause, deadline, now time.Time) {
	d := &drain{started: now, deadline: deadline, evicted: map[string]bool{}, cordonedBefore: m.cluster.record != nil}
	m.drain = d
	for _, cause := range active {
		// A process that takes over from a dead one goes by the first one's times.
		if m.last == nil && cause.Deadline.Equal(deadline) && m.Manual == nil {
			d.started = earlier(d.started, cause.Since)
		}
	}
	if !d.hard() {
		m.tell(now, NoteStarted, "draining for %s, with no deadline", Describe(active))
		return
	}
	d.start = d.started
	m.tell(now, NoteStarted, "draining for %s, with %s until the deadline", Describe(active), brief(deadline.Sub(now)))
	if m.host.KubeletShutdown && m.shutdown.cause != nil {
		m.warn(now, NoteCause, "the kubelet's own graceful shutdown is on: workloads are evicted at once, and their order is not assured")
	}
}

// noticeResumption recognises the first Node of a process as that of a drain
// already begun, which it can be only once the Node has been read.
func (m *Machine) noticeResumption() {
	d, record := m.drain, m.cluster.record
	if m.last != nil || m.Manual != nil || m.marker.wrote || record == nil {
		return
	}
	d.cordonedBefore = true
	for _, old := range record.Causes {
		i := slices.IndexFunc(m.causes, func(c Cause) bool { return c.key() == old.key() && c.Since.Sub(old.Since).Abs() < time.Second })
		if i >= 0 && old.GoingDown == d.hard() {
			d.resumed, d.started = true, earlier(d.started, m.causes[i].Since)
		}
	}
}

func (m *Machine) endDrain(now time.Time) {
	d := m.drain
	if d.outcome == "" {
		d.outcome, d.ended = OutcomeCancelled, now
		m.tell(now, NoteFinished, "the drain for %s stopped after %s", Describe(d.causes), brief(now.Sub(d.started)))
	}
	m.last = m.drainStatus()
	if len(d.budgets.namespaces) > 0 {
		m.do(WatchBudgets{})
	}
	m.drain = nil
	m.pods.forgetDrain()
}
