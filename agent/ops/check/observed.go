package check

import (
	"strings"

	"bowout/agent/host/shutdown"
	"bowout/agent/problem"
	"bowout/agent/report"
)

// observed reports whether the running agent has dry-run on.
func (h Host) observed() bool {
	_, on := findFault(h.Verdict, problem.DryRun)
	return on
}

// observedHost stands in for the findings about the lock, the limit and the order of
// units. An agent with dry-run on sets up none of them, so their lack is no fault.
func (j *judge) observedHost(h Host) {
	for _, fault := range h.Verdict.Faults {
		switch {
		case fault.Code == problem.DryRun:
			j.add("agent", Failed, fault.Code, "running ("+h.Holder+"), but "+fault.Text, fault.Fix)
		case fault.Severity == problem.Failed:
			j.add("agent", Failed, fault.Code, "the agent cannot observe the node: "+fault.Text, fault.Fix)
		}
	}
	if h.Standby != "" {
		j.add("agent", Warning, problem.SecondAgent, "a second agent ("+h.Standby+") stands by, and protects nothing while this one runs",
			"keep either the unit or the DaemonSet on this node")
	}
	if h.Logind != nil {
		fault := shutdown.LogindProblem(h.Logind)
		j.add("lock", Failed, fault.Code, fault.Text, fault.Fix)
		return
	}
	if h.ManageLogind && h.Limit < h.Window {
		j.add("limit", Note, problem.DryRun, "logind allows "+limitText(h.Limit)+"; with dry-run off, the agent raises that to the window of "+report.Span(h.Window), "")
	} else {
		j.limit(h)
	}
	j.kubeletLock(h)
	if !strings.HasPrefix(h.Holder, shutdown.UnitKind) {
		j.bypass(h)
	}
	j.lastShutdown(h)
}
