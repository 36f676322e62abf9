package machine

import (
	"slices"
	"strings"
	"time"
)

// health is whether the node is protected, as last told.
type health struct {
	hostHeard, clusterHeard bool
	protected               bool
	problems                []string
}

func (m *Machine) judgeHealth(now time.Time) {
	h, c := &m.health, m.cluster
	var problems []string
	// A lock that is let go for a shutdown has done its job.
	if h.hostHeard && !m.host.Locked && m.host.Problem != "" && m.shutdown.cause == nil {
		problems = append(problems, m.host.Problem)
	}
	switch {
	case c.problem != "":
		problems = append(problems, c.problem)
	case c.heard && c.node == nil:
		problems = append(problems, "the cluster has no Node named "+c.name+": wait for the kubelet to register it, or correct node-name")
	case c.elsewhere:
		problems = append(problems, "Node "+c.name+" is another machine's, since its kubelet reports another boot ID: correct node-name")
	case len(c.denied) > 0:
		problems = append(problems, "the credentials may not "+strings.Join(c.denied, " or ")+"; `bowout check` lists what they need")
	}
	locked := m.host.Locked && !m.host.Starting || m.shutdown.cause != nil && h.protected
	protected := locked && h.clusterHeard && len(problems) == 0
	switch {
	case len(problems) > 0 && !slices.EqualFunc(problems, h.problems, sameWords):
		if m.Manual != nil {
			m.warn(now, NoteHealth, "%s", strings.Join(problems, "; "))
		} else {
			m.warn(now, NoteUnprotected, "the node is unprotected: %s", strings.Join(problems, "; "))
		}
	case protected && !h.protected:
		m.tell(now, NoteProtected, "node %s is protected: a shutdown will wait for its drain", c.name)
	case len(problems) == 0 && len(h.problems) > 0 && m.Manual != nil:
		m.tell(now, NoteHealth, "the API server answers again")
	}
	h.protected, h.problems = protected, problems
}
