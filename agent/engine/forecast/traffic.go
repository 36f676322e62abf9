package forecast

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// Backend is what is known of the requests that a pod serves.
type Backend struct {
	pass.Backend
	// Alone is true if one of its Services has no ready endpoint on another node.
	Alone bool
}

// whyNoHandover is why there would be none, even with the setting.
func (f Facts) whyNoHandover() string {
	if f.KubeletShutdown {
		return "the kubelet's own graceful shutdown is on"
	}
	return f.NoHandover
}

// whyNoSurge is why a pod would get none, even if it asked.
func (f Facts) whyNoSurge(pod *model.Pod) string {
	if pod.Owner.Kind != "ReplicaSet" || pod.Labels[model.TemplateHashKey] == "" && !pod.Surging {
		return "it is not a Deployment's"
	}
	return cmp.Or(pod.WhyNoReplacement(), f.SurgeObstacles[pod.UID], f.Backends[pod.UID].NoReplacement, f.NoSurge)
}

// ignoredAnnotations finds the annotations that would not do what their author meant.
func ignoredAnnotations(pod *model.Pod, facts Facts) (found []model.Concern) {
	for _, reason := range pod.IgnoredAnnotations() {
		found = append(found, model.Concern{Kind: model.AnnotationIgnored, Text: "The annotation " + reason, Fix: "correct or remove it in the pod template"})
	}
	if why := facts.whyNoSurge(pod); pod.WantsSurge() && why != "" {
		fix := "remove the annotation bowout.dev/surge, and run a second replica"
		if why == facts.NoSurge {
			fix = "install the chart with surge=true, and run the agent on its credentials"
		}
		found = append(found, model.Concern{Kind: model.SurgeImpossible, Text: "A pod asks for a surge, which cannot be done: " + why, Fix: fix})
	}
	return found
}

// eviction is how one pod would leave.
type eviction struct {
	*plan.Entry
	// tierStart is when its tier would open.
	tierStart time.Time
	// replacedFirst is true if a budget keeps a pod of its workload serving until a replacement is ready.
	replacedFirst bool
	// stuck is true if its budget would stay closed.
	stuck bool
}

// applyBlocker takes in what blocks the pod, and returns that as a surge would leave it.
func (e *eviction) applyBlocker(block model.Concern, facts Facts) model.Concern {
	holds := e.Override.IsZero() || e.Override.After(e.tierStart)
	closed := block.Kind == model.BudgetNeverOpens || block.Kind == model.BudgetClosed
	switch {
	case !holds:
	case closed && e.Pod.WantsSurge() && facts.whyNoSurge(e.Pod) == "":
		e.replacedFirst = true
		return model.Concern{Kind: model.BudgetClosed, Text: "Pods wait for a surge, since their budgets are closed until a replacement is ready", Blocks: true, Paced: true}
	case block.Kind == model.BudgetPaces:
		e.replacedFirst = true
	case block.Kind == model.BudgetNeverOpens || block.Kind == model.TwoBudgets:
		e.stuck = true
	}
	return block
}

// hasTimeForHandover reports whether the tier has time to spare, since a handover never costs a grace.
func (e eviction) hasTimeForHandover() bool {
	return e.LastFullGrace.Sub(e.tierStart) >= pass.ShortestPause
}

// droppedRequests finds the two ways in which an eviction fails requests.
func droppedRequests(e eviction, facts Facts) (found []model.Concern) {
	pod, backend := e.Pod, facts.Backends[e.Pod.UID]
	// Most Services of per-node pods are for metrics. With the kubelet stopped, a pod leaves them before its SIGTERM.
	if len(backend.Services) == 0 || !pod.Ready || pod.PerNode() && (e.StopsKubelet || !pod.Ingress() && e.Tier != model.Apps) {
		return nil
	}
	// A pod that is deleted at its last safe moment has no time left for a handover.
	possible := facts.whyNoHandover() == "" && !e.stuck
	handsOver := possible && facts.Policy.Handover > 0 && e.hasTimeForHandover()
	var orHandover string
	switch {
	case possible && facts.Policy.Handover > 0:
		orHandover = ", or raise window, which leaves no time for a handover"
	case possible && e.hasTimeForHandover():
		orHandover = ", or set handover"
	case possible:
		orHandover = ", or set handover and raise window"
	}

	if !pod.HasPreStop && !handsOver {
		found = append(found, model.Concern{
			Kind: model.StopsWhileRouted, Text: "Requests can fail, since pods with no preStop hook get SIGTERM while they are still routed to",
			Fix: "give them a preStop sleep of 5 s" + orHandover,
		})
	}
	if !pod.HasPreStop && handsOver && backend.Local && facts.Policy.MinHold == 0 {
		found = append(found, model.Concern{
			Kind: model.StopsWhileRouted, Text: "Requests can fail, since with externalTrafficPolicy: Local a load balancer sends to the node until its health check fails",
			Fix: "set min-hold to the time that the balancer needs, or give the pods a preStop sleep as long",
		})
	}
	alone := model.Concern{Kind: model.NoOtherReplica, Text: "Requests fail until a replacement is ready, since no other node serves the Service", Fix: "run a second replica on another node"}
	switch noReplacement := cmp.Or(pod.WhyNoReplacement(), backend.NoReplacement); {
	case !backend.Alone || e.replacedFirst || handsOver && noReplacement == "":
		return found
	case noReplacement != "":
		alone.Text += " and " + noReplacement
	case e.stuck && facts.whyNoSurge(pod) == "":
		alone.Text, alone.Fix = alone.Text+" and its budget is closed", alone.Fix+", or annotate the pods bowout.dev/surge=true"
	case e.stuck && facts.whyNoSurge(pod) == facts.NoSurge:
		alone.Text, alone.Fix = alone.Text+" and its budget is closed", alone.Fix+", or annotate the pods bowout.dev/surge=true and install the chart with surge=true"
	default:
		alone.Fix += orHandover
	}
	return append(found, alone)
}
