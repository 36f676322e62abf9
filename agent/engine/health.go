package engine

import (
	"cmp"
	"slices"
	"strings"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// health is whether the node is protected, as last told.
type health struct {
	// command is true for a command, which protects nothing and only tells of the API server.
	command bool
	// dryRun is true for an agent that only observes, which is one more problem once it has started.
	dryRun bool
	// podBootID is the boot ID that an agent in a pod sees. It is empty for any other.
	podBootID string
	host      pass.Host
	protected bool
	problems  []problem.Problem
}

// Apply takes in the host's state, and tells of its new warnings.
func (h *health) Apply(p *pass.Pass, event pass.Event) {
	seen, ok := event.(pass.HostSeen)
	if !ok {
		return
	}
	known := h.host.Warnings()
	for _, warning := range seen.Host.Warnings() {
		if !slices.Contains(known, warning) {
			p.Warn(pass.NoteHealth, warning)
		}
	}
	h.host = seen.Host
}

// Judge brings the verdict up to date.
func (h *health) Judge(p *pass.Pass, view pass.View) {
	goingDown := h.host.Shutdown != nil
	var problems []problem.Problem
	// A lock that is let go for a shutdown has done its job.
	if !h.host.Locked && !goingDown {
		problems = problem.WithSeverity(h.host.Problems, problem.Failed)
	}
	if h.dryRun {
		view.Denied = nil // it makes none of those writes
	}
	if found := cmp.Or(h.bootProblem(view), clusterProblem(view)); found.Code != "" {
		problems = append(problems, found)
	}
	if h.dryRun && (len(problems) > 0 || h.host.Known && view.EverListed) {
		problems = append(problems, problem.Observed())
	}
	locked := h.host.Locked && !h.host.Starting || goingDown && h.protected
	protected := locked && view.EverListed && len(problems) == 0

	switch changed := !slices.EqualFunc(problems, h.problems, func(a, b problem.Problem) bool { return a.Code == b.Code }); {
	case changed && problem.OnlyObserved(problems):
		p.Tell(pass.NoteObserved, "node %s is observed, not protected: %s", view.Name, problems[0])
	case changed && len(problems) > 0:
		h.warn(p, problems)
	case protected && !h.protected:
		p.Tell(pass.NoteProtected, "node %s is protected: a shutdown will wait for its drain", view.Name)
	case changed && h.command:
		p.Tell(pass.NoteHealth, "the API server answers again")
	}
	h.protected, h.problems = protected, problems
}

func (h *health) warn(p *pass.Pass, problems []problem.Problem) {
	note := pass.Note{Kind: pass.NoteHealth, Warning: true, Code: problems[0].Code, Text: problem.Join(problems)}
	if !h.command {
		note.Kind, note.Text = pass.NoteUnprotected, "the node is unprotected: "+note.Text
	}
	p.Add(note)
}

// bootProblem does not wait for the kubelet's next heartbeat, at which the agent would take the Node for another machine's.
func (h *health) bootProblem(view pass.View) problem.Problem {
	if h.podBootID == "" || view.Node == nil || view.Node.BootID == h.podBootID {
		return problem.Problem{}
	}
	return problem.Fail(problem.NodeForeign, "the pod sees another boot ID than the kubelet of Node "+view.Name+" has reported",
		"if that lasts, as on a node that is a container, set the chart's inPod to false")
}

func clusterProblem(view pass.View) problem.Problem {
	switch {
	case view.Lost.Code != "":
		return view.Lost
	case view.Heard && view.Node == nil:
		return problem.Fail(problem.NodeMissing, "the cluster has no Node named "+view.Name,
			"wait for the kubelet to register it, or correct node-name")
	case view.Foreign:
		return problem.Fail(problem.NodeForeign, "Node "+view.Name+" is another machine's, since its kubelet reports another boot ID",
			"correct node-name")
	case len(view.Denied) > 0:
		return problem.Fail(problem.RightsMissing, "the credentials may not "+strings.Join(view.Denied, " or "),
			"`bowout check` lists what they need")
	}
	return problem.Problem{}
}

// Describe adds the verdict and the host to a status.
func (h *health) Describe(status *pass.Status) {
	status.Host, status.Protected, status.Problems = h.host, h.protected, h.problems
}
