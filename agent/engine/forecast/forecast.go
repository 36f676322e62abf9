// Package forecast says what a shutdown would do now, on one node or on each of a fleet. Every
// verdict and time is the planner's own. It adds what the PDBs would answer, and which requests would fail.
package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/sorting"
)

// Facts is the cluster and the host as they stand.
type Facts struct {
	Node            string
	ControlPlane    bool
	OnlyNode        bool
	KubeletShutdown bool
	// NoAPIServer asks for the shutdown that would follow the loss of the API server.
	NoAPIServer bool
	// Unprotected is true if no agent says that it would do any of this.
	Unprotected bool
	// Observed is true if that is because the agent has dry-run on.
	Observed bool
	// PowerCut asks for the shutdown that bowout poweroff begins.
	PowerCut bool
	// NoWay is true if the host is known to have no way to stop pods in place. Costs are as far as known.
	NoWay bool
	Costs model.KubeletCosts
	// HostUp, if set, asks for a drain with no shutdown. Window is then the time to its deadline, or 0 if it has none.
	HostUp *HostUp
	// Window is the time that a shutdown would really be held for.
	Window  time.Duration
	Policy  plan.Policy
	Pods    []*model.Pod
	Budgets []model.Budget
	// BudgetsUnknown says why the budgets could not be read, if they could not.
	BudgetsUnknown string
	// Backends is by the pods' UIDs. ServicesUnknown is the first thing that could not be read for it.
	Backends        map[string]model.Backend
	ServicesUnknown string
	// Balanced and ChecksKubelet are as in plan.Drain.
	Balanced, ChecksKubelet bool
	// StrategiesHidden is true if the node's agent may not read Deployments, whoever read them for these facts.
	StrategiesHidden bool
	// SurgeObstacles says, by UID, why no replacement could start beside a pod that asks for a surge.
	SurgeObstacles map[string]string
	// JobRetries is how many more evictions each Job would survive, as far as known.
	JobRetries map[model.ObjectName]int
	// NoHandover and NoSurge say why the node's agent could do none, if that is known.
	NoHandover, NoSurge string
}

// HostUp is a drain for a notice, advice, a condition or a reboot. Its fields are as in plan.Drain.
type HostUp struct{ GoingDown, Daemons, DaemonsLate, Reboot bool }

// drain is the situation that the planner is asked about.
func (f Facts) drain(now time.Time) plan.Drain {
	drain := plan.Drain{
		Node: f.Node, ControlPlane: f.ControlPlane, OnlyNode: f.OnlyNode, KubeletShutdown: f.KubeletShutdown, PowerCut: f.PowerCut,
		Start: now, DownSince: now, Deadline: now.Add(f.Window), Daemons: true,
		Shutdown: f.HostUp == nil, NoWay: f.NoWay, Costs: f.Costs, Balanced: f.Balanced, ChecksKubelet: f.ChecksKubelet,
	}
	drain.InPlace = drain.WhyAllInPlace(f.Policy, f.NoAPIServer)
	drain.NoAPI = drain.InPlace != "" && (f.NoAPIServer || f.Costs.API)
	if f.NoAPIServer || f.PowerCut || f.HostUp != nil && !f.HostUp.GoingDown {
		drain.DownSince = time.Time{} // no load balancer is told, so none is waited for
	}
	if f.HostUp != nil {
		drain.Daemons, drain.DaemonsLate, drain.Reboot = f.HostUp.Daemons, f.HostUp.DaemonsLate, f.HostUp.Reboot
		if f.Window == 0 {
			drain.Deadline = time.Time{}
		}
	}
	return drain
}

// Make forecasts a shutdown whose signal comes now, or another drain that begins now.
func Make(facts Facts, now time.Time) model.Forecast {
	pods, drain := facts.Pods, facts.drain(now)
	if drain.InPlace != "" {
		pods = asOnHost(pods)
	}
	if facts.NoAPIServer {
		facts.BudgetsUnknown, facts.ServicesUnknown = "", ""
	}
	planned := plan.Make(pods, facts.Policy, drain, now)
	if facts.NoAPIServer && drain.InPlace == "" {
		leaveAll(&planned, facts.whyAllLeft())
	}
	sorting.By(planned.Entries, func(a, b plan.Entry) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	forecast := model.Forecast{
		Node: facts.Node, WindowSeconds: seconds(facts.Window), ReleaseSeconds: seconds(facts.Window - model.ReleaseMargin),
		KubeletShutdown: facts.KubeletShutdown, Unprotected: facts.Unprotected, Observed: facts.Observed, BudgetsUnknown: facts.BudgetsUnknown,
		NoAPIServer: facts.NoAPIServer, InPlace: drain.InPlace,
		Tiers: []model.ForecastTier{}, Pods: []model.ForecastPod{}, Concerns: concerns(&planned, facts, now),
		ServicesUnknown: facts.ServicesUnknown,
	}
	if drain.InPlace == "" && !facts.NoAPIServer {
		forecast.HandoverSeconds = seconds(drain.Handover(facts.Policy))
		if asked := facts.Policy.Handover > 0 && !facts.Policy.AutoHandover; asked || slices.ContainsFunc(forecast.Concerns, model.Concern.AboutRequests) {
			forecast.NoHandover = facts.whyNoHandover()
		}
	}
	var longest [model.TierCount]time.Duration
	for _, e := range planned.Entries {
		if e.Remains && e.AsksBudget {
			e.Verdict = model.Leave // it is held only if its budget is among the concerns
		}
		if e.Method == "" {
			e.Grace = 0
		}
		longest[e.Tier] = max(longest[e.Tier], e.Grace)
		forecast.Pods = append(forecast.Pods, model.ForecastPod{
			Namespace: e.Pod.Namespace, Name: e.Pod.Name, Tier: e.Tier, Verdict: e.Verdict, Reason: e.Reason,
			GraceSeconds: seconds(e.Grace), Method: e.Method, After: after(&e, &planned),
		})
	}
	for tier, stage := range planned.Stages {
		if stage.Pending > 0 {
			forecast.Tiers = append(forecast.Tiers, model.ForecastTier{
				Tier: model.Tier(tier), Pods: stage.Pending, StartSeconds: seconds(stage.Start.Sub(now)),
				GraceSeconds: seconds(longest[tier]), EndSeconds: seconds(stage.End.Sub(now)),
			})
		}
	}
	return forecast
}

func after(e *plan.Entry, planned *plan.Plan) string {
	switch {
	case !e.Queued || !e.Unasked():
		return ""
	case planned.AwaitsShutdown && e.Method == model.InPlace:
		return "the shutdown"
	case e.Tier == model.Network && planned.Gates.ProxyGoesFirst:
		return "the service proxy and min-hold"
	}
	return "the tier's earlier pods"
}

func seconds(d time.Duration) float64 { return max(d, 0).Round(100 * time.Millisecond).Seconds() }

// whyAllLeft is why a pod is left when it can be neither evicted nor stopped in place.
func (f Facts) whyAllLeft() string {
	if f.HostUp != nil {
		return "there is no API server to evict it, and only a shutdown stops pods in place"
	}
	if f.NoWay {
		return "there is no API server to evict it, and no way to stop it in place"
	}
	return "there is no API server to evict it, and stop-in-place is never"
}

// asOnHost returns the pods as the container runtime has them: each mirror is the static pod that it stands for.
func asOnHost(pods []*model.Pod) []*model.Pod {
	onHost := make([]*model.Pod, len(pods))
	for i, pod := range pods {
		onHost[i] = pod
		if pod.Mirror() {
			static := *pod
			static.Static, static.Annotations = true, maps.Clone(pod.Annotations)
			delete(static.Annotations, "kubernetes.io/config.mirror")
			onHost[i] = &static
		}
	}
	return onHost
}

// leaveAll is what becomes of a plan that nothing can carry out.
func leaveAll(planned *plan.Plan, reason string) {
	for i := range planned.Entries {
		if e := &planned.Entries[i]; e.Unasked() {
			planned.Stages[e.Tier].Pending--
			e.Verdict, e.Reason, e.Method = model.Leave, reason, ""
		}
	}
}
