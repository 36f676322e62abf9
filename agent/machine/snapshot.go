package machine

import (
	"cmp"
	"slices"
)

// Status returns the state as of the last Decide.
func (m *Machine) Status() Status {
	c := m.cluster
	status := Status{
		Phase:     PhaseInService,
		Protected: m.health.protected,
		Problems:  m.health.problems,
		Reachable: c.heard && c.problem == "",
		Host:      m.host,
		Causes:    slices.Clone(m.causes),
		Settled:   m.marker.settled,
		Refused:   m.marker.refused || m.manual.refused,
		Drain:     m.last,
	}
	if c.node != nil {
		status.Node, status.NodeUID, status.Foreign = c.node.Name, c.node.UID, c.elsewhere
	}
	for _, f := range m.cloud.feeds {
		status.Feeds = append(status.Feeds, f.Feed)
	}
	if c.record != nil {
		status.CordonedSince = c.record.Since
		for _, cause := range c.record.Causes {
			if cause.Kind == Manual && m.Manual == nil {
				status.Causes = append(status.Causes, cause)
			}
		}
	}
	switch {
	case m.drain != nil:
		status.Phase, status.Waiting, status.Drain = PhaseDraining, m.drain.waiting, m.drainStatus()
		if m.drain.outcome != "" {
			status.Phase = PhaseDrained
		} else if !m.cordoned() && m.marker.problem != "" {
			status.Waiting = "the cordon: " + m.marker.problem
		}
	case m.restoring():
		status.Phase, status.Waiting = PhaseRestoring, m.marker.waiting
	case c.record != nil:
		status.Phase, status.Waiting = PhaseCordoned, m.marker.waiting
	case m.queued():
		status.Phase, status.Waiting = PhaseQueued, m.slot.waiting()
		status.Causes = append(status.Causes, m.conditions.due...)
	}
	return status
}

func (m *Machine) drainStatus() *DrainStatus {
	d := m.drain
	status := &DrainStatus{
		Started: d.started, Resumed: d.resumed, Causes: slices.Clone(d.causes), Deadline: d.deadline,
		Ended: d.ended, Outcome: d.outcome, Released: d.released,
		Pods: make([]PodStatus, 0, len(m.pods.live)+len(m.pods.exited)),
	}
	for _, p := range m.pods.live {
		if p.status.Verdict != "" && !p.gone {
			status.Pods = append(status.Pods, p.status)
		}
	}
	for _, p := range m.pods.exited {
		status.Pods = append(status.Pods, p.status)
	}
	slices.SortFunc(status.Pods, func(a, b PodStatus) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return status
}

// AtRest reports whether no drain is under way and the Node's marks are settled.
func (m *Machine) AtRest() bool { return m.marker.settled && (m.drain == nil || m.drain.outcome != "") }
