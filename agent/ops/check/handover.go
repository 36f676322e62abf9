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
	// Setting is 0 if there is to be no handover.
	Setting time.Duration
	Failure problem.Problem
}

// ProbeHandover changes nothing. With handover off it asks about a usual length, so that no cure is offered in vain.
func ProbeHandover(ctx context.Context, cfg config.Config) Handover {
	const usual, timeout = 10 * time.Second, 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pauser := kubelet.PauserOfThisHost(cfg.RunDir)
	return Handover{cfg.Policy.Handover, pauser.Probe(ctx, cmp.Or(cfg.Policy.Handover, usual))}
}

// handoverNeeds lists what a handover asks for, beyond an eviction.
func handoverNeeds(policy plan.Policy) []Need {
	if policy.Handover == 0 {
		return nil
	}
	return []Need{
		{Verbs: []string{"list"}, Resource: "services", Level: Warning, Lost: "every ready pod is given the whole handover"},
		{Verbs: []string{"get"}, Resource: "endpoints", Level: Warning, Lost: "a handover cannot see a replacement, and lasts until its limit"},
		{Verbs: []string{"get"}, Resource: "deployments.apps", Level: Note, Lost: "the handover of a Deployment whose strategy is Recreate lasts until its limit"},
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

// handover never fails a check: with no pause, a shutdown still evicts.
func (j *judge) handover(h Handover) {
	switch {
	case h.Setting == 0:
	case h.Failure.Code != "":
		j.add("handover", Warning, h.Failure.Code, "pods would be evicted with no handover: "+h.Failure.Text, h.Failure.Fix)
	default:
		j.ok("handover", "the kubelet could be paused for "+text.Span(h.Setting))
	}
}

// requests says what the concerns about requests leave out.
func (j *judge) requests(c Cluster, h Handover) {
	f := c.Forecast
	if f.ServicesUnknown != "" {
		j.add("requests", Note, problem.ServicesUnknown, "not fully examined: "+f.ServicesUnknown, "as an administrator, run bowout plan "+c.Node.Name)
	}
	// With the setting on, the check "handover" has told of a failure to pause.
	if toldAlready := h.Setting > 0 && h.Failure.Code != ""; f.NoHandover != "" && !toldAlready {
		level := Warning
		if h.Setting == 0 {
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
