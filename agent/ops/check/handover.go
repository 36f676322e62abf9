package check

import (
	"cmp"
	"context"
	"time"

	"bowout/agent/config"
	"bowout/agent/engine/plan"
	"bowout/agent/host/kubelet"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// Handover is whether this host's kubelet could be paused.
type Handover struct {
	// Longest is 0 if there is to be no handover. Auto is true if nobody has asked for one.
	Longest time.Duration
	Auto    bool
	Failure problem.Problem
}

// ProbeHandover changes nothing. It asks even with handover off, so that no cure is offered in vain.
func ProbeHandover(ctx context.Context, cfg config.Config, node *model.Node) Handover {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	longest := plan.Drain{Reboot: true, ChecksKubelet: node.ChecksKubelet()}.Handover(cfg.Policy)
	allowed, failure := kubelet.PauserOfThisHost(cfg.RunDir, cfg.RuntimeSocket).Probe(ctx)
	return Handover{min(longest, cmp.Or(allowed, longest)), cfg.Policy.AutoHandover, failure}
}

// handoverNeeds lists what a handover asks for, beyond an eviction.
func handoverNeeds(policy plan.Policy) []Need {
	if policy.Handover == 0 {
		return nil
	}
	return []Need{
		{Verbs: []string{"list"}, Resource: "services", Level: Warning, Lost: "a handover cannot tell which pods serve requests"},
		{Verbs: []string{"get"}, Resource: "endpoints", Level: Warning, Lost: "a handover cannot see a replica or a replacement"},
	}
}

// whyNoSurge is empty unless these are the agent's credentials, and they may not patch pods.
func whyNoSurge(ctx context.Context, api API, h Host) string {
	if agentApart(h) {
		return ""
	}
	if allowed, err := api.Can(ctx, "patch", "pods", ""); allowed || err != nil {
		return ""
	}
	return "the agent's credentials may not patch pods"
}

// handover never fails a check: with no pause, a shutdown still evicts. The workloads that this costs requests have findings of their own.
func (j *judge) handover(h Handover) {
	switch {
	case h.Longest == 0:
	case h.Failure.Code != "" && h.Auto:
		j.add("handover", Note, h.Failure.Code, "none is possible: "+h.Failure.Text, h.Failure.Fix)
	case h.Failure.Code != "":
		j.add("handover", Warning, h.Failure.Code, "pods would be evicted with no handover: "+h.Failure.Text, h.Failure.Fix)
	default:
		j.ok("handover", "the kubelet could be paused for "+text.Span(h.Longest))
	}
}

// requests says what the concerns about requests leave out.
func (j *judge) requests(c Cluster, h Handover) {
	f := c.Forecast
	if f.ServicesUnknown != "" {
		j.add("requests", Note, problem.ServicesUnknown, "not fully examined: "+f.ServicesUnknown, "as an administrator, run bowout plan "+c.Node.Name)
	}
	// With the setting on, the check "handover" has told of a failure to pause.
	if toldAlready := h.Longest > 0 && h.Failure.Code != ""; f.NoHandover != "" && !toldAlready {
		level := Warning
		if h.Longest == 0 || h.Auto {
			level = Note
		}
		j.add("requests", level, problem.HandoverImpossible, "a handover cannot work here: "+f.NoHandover, "give the pods that serve requests a preStop sleep")
	}
}

// checkOf is the name of the check that a concern belongs to.
func checkOf(c model.Concern) string {
	switch {
	case c.Blocks:
		return "budgets"
	case c.AboutRequests():
		return "requests"
	case c.AboutAnnotations():
		return "wishes"
	}
	return "pods"
}
