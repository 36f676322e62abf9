// Package dryrun says what a shutdown would do now. Every verdict and time is
// the planner's own; this package adds only what the disruption budgets would
// answer, and which requests would fail. It only reads.
package dryrun

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/internal/pass"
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
	Costs plan.Costs
	// HostUp, if set, asks for a drain with no shutdown. Window is then the time to its deadline, or 0 if it has none.
	HostUp *HostUp
	// Window is the time that a shutdown would really be held for.
	Window  time.Duration
	Policy  plan.Policy
	Pods    []*plan.Pod
	Budgets []Budget
	// BudgetsUnknown says why the budgets could not be read, if they could not.
	BudgetsUnknown string
	// Backends is by the pods' UIDs. ServicesUnknown is the first thing that could not be read for it.
	Backends        map[string]Backend
	ServicesUnknown string
	// SurgeObstacles says, by UID, why no replacement could start beside a pod that asks for a surge.
	SurgeObstacles map[string]string
	// NoHandover and NoSurge say why the node's agent could do none, if that is known.
	NoHandover, NoSurge string
}

// HostUp is a drain for a notice, advice, a condition or a reboot. Its fields are as in plan.Drain.
type HostUp struct{ GoingDown, Daemons, DaemonsLate, Reboot bool }

// Forecast is a drain that has not happened. Its times are seconds from the signal.
type Forecast struct {
	Node            string    `json:"node"`
	WindowSeconds   float64   `json:"windowSeconds"`
	ReleaseSeconds  float64   `json:"releaseSeconds"`
	KubeletShutdown bool      `json:"kubeletShutdown,omitempty"`
	Unprotected     bool      `json:"unprotected,omitempty"`
	Observed        bool      `json:"observed,omitempty"`
	Tiers           []Tier    `json:"tiers"`
	Pods            []Pod     `json:"pods"`
	Concerns        []Concern `json:"concerns"`
	BudgetsUnknown  string    `json:"budgetsUnknown,omitempty"`
	NoAPIServer     bool      `json:"noAPIServer,omitempty"`
	// InPlace says why all pods would be stopped in place, if they would.
	InPlace string `json:"inPlace,omitempty"`
	// HandoverSeconds is the setting. NoHandover says why there could be none, if one is set or would help.
	HandoverSeconds float64 `json:"handoverSeconds,omitempty"`
	NoHandover      string  `json:"noHandover,omitempty"`
	ServicesUnknown string  `json:"servicesUnknown,omitempty"`
	// The rest is left for the caller. Settings says whose the forecast goes by, and PodsUnknown why it has no pods.
	Settings    string `json:"settings,omitempty"`
	PodsUnknown string `json:"podsUnknown,omitempty"`
	// WayUnknown is true if pods are to be stopped in place, and the host has not been asked whether it can.
	WayUnknown bool `json:"wayUnknown,omitempty"`
}

// Stops is the number of pods that would not be left alone.
func (f Forecast) Stops() (n int) {
	for _, pod := range f.Pods {
		if pod.Verdict != plan.Leave {
			n++
		}
	}
	return n
}

// Tier is the time of a tier that has pods, if the pods before it use all their grace.
type Tier struct {
	Tier         plan.Tier `json:"tier"`
	Pods         int       `json:"pods"`
	StartSeconds float64   `json:"startSeconds"`
	// GraceSeconds is the longest grace that it would send.
	GraceSeconds float64 `json:"graceSeconds"`
	EndSeconds   float64 `json:"endSeconds"`
}

// Pod is the planner's answer for one pod.
type Pod struct {
	Namespace    string       `json:"namespace"`
	Name         string       `json:"name"`
	Tier         plan.Tier    `json:"tier"`
	Verdict      plan.Verdict `json:"verdict"`
	Reason       string       `json:"reason"`
	GraceSeconds float64      `json:"graceSeconds,omitempty"`
	// Method is empty unless the pod would be asked to stop.
	Method pass.Method `json:"method,omitempty"`
	// After is what the pod waits for once its tier has begun, if anything.
	After string `json:"after,omitempty"`
}

// drain is the situation that the planner is asked about.
func (f Facts) drain(now time.Time) plan.Drain {
	drain := plan.Drain{
		Node: f.Node, ControlPlane: f.ControlPlane, OnlyNode: f.OnlyNode, KubeletShutdown: f.KubeletShutdown, PowerCut: f.PowerCut,
		Start: now, DownSince: now, Deadline: now.Add(f.Window), Daemons: true,
		Shutdown: f.HostUp == nil, NoWay: f.NoWay, Costs: f.Costs,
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
func Make(facts Facts, now time.Time) Forecast {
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
	slices.SortFunc(planned.Entries, func(a, b plan.Entry) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	forecast := Forecast{
		Node: facts.Node, WindowSeconds: seconds(facts.Window), ReleaseSeconds: seconds(facts.Window - trigger.ReleaseMargin),
		KubeletShutdown: facts.KubeletShutdown, Unprotected: facts.Unprotected, Observed: facts.Observed, BudgetsUnknown: facts.BudgetsUnknown,
		NoAPIServer: facts.NoAPIServer, InPlace: drain.InPlace,
		Tiers: []Tier{}, Pods: []Pod{}, Concerns: concerns(&planned, facts, now),
		ServicesUnknown: facts.ServicesUnknown,
	}
	if drain.InPlace == "" && !facts.NoAPIServer {
		forecast.HandoverSeconds = seconds(facts.Policy.Handover)
		if facts.Policy.Handover > 0 || slices.ContainsFunc(forecast.Concerns, Concern.AboutRequests) {
			forecast.NoHandover = facts.whyNoHandover()
		}
	}
	var longest [plan.TierCount]time.Duration
	for _, e := range planned.Entries {
		if e.Remains && e.AsksBudget {
			e.Verdict = plan.Leave // it is held only if its budget is among the concerns
		}
		if e.Method == "" {
			e.Grace = 0
		}
		longest[e.Tier] = max(longest[e.Tier], e.Grace)
		forecast.Pods = append(forecast.Pods, Pod{e.Pod.Namespace, e.Pod.Name, e.Tier, e.Verdict, e.Reason, seconds(e.Grace), e.Method, after(&e, &planned)})
	}
	for tier, stage := range planned.Stages {
		if stage.Pending > 0 {
			forecast.Tiers = append(forecast.Tiers, Tier{
				plan.Tier(tier), stage.Pending, seconds(stage.Start.Sub(now)), seconds(longest[tier]), seconds(stage.End.Sub(now)),
			})
		}
	}
	return forecast
}

func after(e *plan.Entry, planned *plan.Plan) string {
	switch {
	case !e.Queued || !e.Unasked():
		return ""
	case planned.AwaitsShutdown && e.Method == plan.InPlace:
		return "the shutdown"
	case e.Tier == plan.Network && planned.Gates.ProxyGoesFirst:
		return "the service proxy and min-hold"
	}
	return "the tier's earlier pods"
}

func seconds(d time.Duration) float64 { return max(d, 0).Round(100 * time.Millisecond).Seconds() }
