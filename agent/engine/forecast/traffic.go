package forecast

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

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
	backend := f.Backends[pod.UID]
	if backend.Strategy == model.Recreate {
		return "its Deployment's strategy is Recreate"
	}
	return cmp.Or(pod.WhyNoReplacement(), f.SurgeObstacles[pod.UID], backend.NoReplacement, f.NoSurge)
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
	return e.LastFullGrace.IsZero() || !e.NoTimeToHandOver && e.LastFullGrace.Sub(e.tierStart) >= pass.ShortestPause
}

// handoverCure is the step that would give a pod a handover. It is empty if the pod has one, or no step would.
func (e eviction) handoverCure(facts Facts, drain plan.Drain, backend model.Backend) (handsOver bool, cure string) {
	verdict := drain.JudgeHandover(facts.Policy, e.Pod, backend)
	switch {
	case facts.whyNoHandover() != "" || e.stuck: // a pod that is deleted at its last safe moment has no time left
	case verdict == plan.NothingToHandTo || verdict == plan.RunsOnce || verdict == plan.NeedsNoHandover:
	case verdict == plan.OptsOut:
		return false, "remove the annotation " + model.HandoverKey
	case facts.Policy.Handover == 0:
		return false, "set handover to auto"
	case drain.Handover(facts.Policy) == 0:
	case !e.hasTimeForHandover():
		return false, "lower terminationGracePeriodSeconds or raise window, to leave time for a handover"
	case verdict == plan.MayRunOnce && e.Pod.Deployment() != "":
		return false, "let the agent see that two copies may run, with bowout manifest --read-deployments | kubectl apply -f -"
	case verdict == plan.MayRunOnce:
		return false, "annotate the pods " + model.HandoverKey + "=true, if two copies may run"
	default:
		return true, ""
	}
	return false, ""
}

// droppedRequests finds the way in which an eviction fails requests, if it does, and the one step that cures it.
func droppedRequests(e eviction, facts Facts, drain plan.Drain) model.Concern {
	const sleep = "a preStop sleep of 5 s"
	pod, backend := e.Pod, facts.Backends[e.Pod.UID]
	// Most Services of per-node pods are for metrics. With the kubelet stopped, a pod leaves them before its SIGTERM.
	if len(backend.Services) == 0 || !pod.Ready || pod.PerNode() && (e.StopsKubelet || !pod.Ingress() && e.Tier != model.Apps) {
		return model.Concern{}
	}
	if facts.StrategiesHidden {
		backend.Strategy = ""
	}
	handsOver, cure := e.handoverCure(facts, drain, backend)
	replaced := e.replacedFirst || handsOver && backend.NoReplacement == ""
	switch {
	case backend.Alone && !replaced:
		alone := model.Concern{Kind: model.NoOtherReplica, Text: "Requests fail until a replacement is ready, since no other node serves the Service", Fix: "run a second replica on another node"}
		if facts.whyNoHandover() != "" && !pod.HasPreStop {
			alone.Fix += ", with " + sleep
		}
		switch noSurge := facts.whyNoSurge(pod); {
		case backend.NoReplacement != "":
			alone.Text += " and " + backend.NoReplacement
		case drain.JudgeHandover(facts.Policy, pod, backend) == plan.RunsOnce:
			alone.Text += " and two copies must not run"
		case e.stuck && noSurge == "":
			alone.Text, alone.Fix = alone.Text+" and its budget is closed", alone.Fix+", or annotate the pods bowout.dev/surge=true"
		case e.stuck && noSurge == facts.NoSurge:
			alone.Text, alone.Fix = alone.Text+" and its budget is closed", alone.Fix+", or annotate the pods bowout.dev/surge=true and install the chart with surge=true"
		default:
			alone.Fix = cmp.Or(cure, alone.Fix)
		}
		return alone
	case pod.HasPreStop:
	case !handsOver:
		return model.Concern{
			Kind: model.StopsWhileRouted, Text: "Requests can fail, since pods with no preStop hook get SIGTERM while they are still routed to",
			Fix: cmp.Or(cure, "give them "+sleep),
		}
	case backend.Local && drain.RouteTime(facts.Policy, backend) == pass.RouteTime:
		return model.Concern{
			Kind: model.StopsWhileRouted, Text: "Requests can fail, since with externalTrafficPolicy: Local a load balancer sends to the node until its health check fails",
			Fix: "set min-hold to the time that the balancer needs",
		}
	}
	return model.Concern{}
}
