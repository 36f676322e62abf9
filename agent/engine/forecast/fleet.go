package forecast

import (
	"cmp"
	"slices"

	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/sorting"
)

// FleetPlan is what shutdowns of the nodes, one at a time, would mean for their workloads.
type FleetPlan struct {
	Nodes int `json:"nodes"`
	Pods  int `json:"pods"`
	// Settings has the nodes by where their settings came from, the largest group first.
	Settings []Settings `json:"settings"`
	// Observed nodes have dry-run on. Unprotected are the others on which no agent says that it would drain.
	Observed    []string `json:"observed"`
	Unprotected []string `json:"unprotected"`
	// Workloads are those that have findings, by namespace and name.
	Workloads       []Workload `json:"workloads"`
	BudgetsUnknown  string     `json:"budgetsUnknown,omitempty"`
	ServicesUnknown string     `json:"servicesUnknown,omitempty"`
	JobsUnknown     string     `json:"jobsUnknown,omitempty"`
}

// Settings is a group of nodes whose settings have the same origin.
type Settings struct {
	Origin string   `json:"origin"`
	Nodes  []string `json:"nodes"`
}

// Workload is what an operator would edit.
type Workload struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Findings  []Finding `json:"findings"`
}

// Finding is one concern about a workload, on all the nodes that have it.
type Finding struct {
	Harm Harm         `json:"harm"`
	Code problem.Code `json:"code"`
	Text string       `json:"text"`
	Fix  string       `json:"fix"`
	// Pods are in the workload's namespace.
	Pods  []string `json:"pods"`
	Nodes []string `json:"nodes"`
	// For needs-more-time, GraceSeconds is the least that a pod would get, and OwnGraceSeconds the most that one asks for.
	GraceSeconds    float64 `json:"graceSeconds,omitempty"`
	OwnGraceSeconds float64 `json:"ownGraceSeconds,omitempty"`
}

// Count is the number of workloads that have a finding with one of the harms.
func (p FleetPlan) Count(harms ...Harm) (n int) {
	for _, workload := range p.Workloads {
		if slices.ContainsFunc(workload.Findings, func(f Finding) bool { return slices.Contains(harms, f.Harm) }) {
			n++
		}
	}
	return n
}

// Unknown says why findings with one of the harms may be missing, if they may.
func (p FleetPlan) Unknown(harms ...Harm) string {
	if slices.Contains(harms, LosesData) && p.JobsUnknown != "" {
		return p.JobsUnknown
	}
	// A budget also decides whether a replacement is ready in time.
	if slices.Contains(harms, DropsRequests) {
		return cmp.Or(p.ServicesUnknown, p.BudgetsUnknown)
	}
	if slices.Contains(harms, BlocksDrain) {
		return p.BudgetsUnknown
	}
	return ""
}

// Tally gathers forecasts into a Plan. The zero value is ready for use.
type Tally struct {
	plan     FleetPlan
	findings map[model.Workload][]Finding
	byOrigin map[string][]string
}

// Add takes in the forecast for a node, and the pods that it was made from.
func (t *Tally) Add(forecast model.Forecast, pods []*model.Pod) {
	if t.findings == nil {
		t.findings, t.byOrigin = map[model.Workload][]Finding{}, map[string][]string{}
	}
	t.plan.Nodes++
	t.plan.Pods += len(pods)
	t.plan.BudgetsUnknown = cmp.Or(t.plan.BudgetsUnknown, forecast.BudgetsUnknown)
	t.plan.ServicesUnknown = cmp.Or(t.plan.ServicesUnknown, forecast.ServicesUnknown)
	t.plan.JobsUnknown = cmp.Or(t.plan.JobsUnknown, forecast.JobsUnknown)
	t.byOrigin[forecast.Settings] = append(t.byOrigin[forecast.Settings], forecast.Node)
	switch {
	case forecast.Observed:
		t.plan.Observed = append(t.plan.Observed, forecast.Node)
	case forecast.Unprotected:
		t.plan.Unprotected = append(t.plan.Unprotected, forecast.Node)
	}

	byID, graces := map[string]*model.Pod{}, map[string]float64{}
	for _, pod := range pods {
		byID[pod.ID()] = pod
	}
	for _, pod := range forecast.Pods {
		graces[pod.Namespace+"/"+pod.Name] = pod.GraceSeconds
	}
	for _, concern := range forecast.Concerns {
		if concern.Paced {
			continue
		}
		for _, id := range concern.Pods {
			t.finding(model.WorkloadOf(byID[id]), concern).add(byID[id], forecast.Node, graces[id])
		}
	}
}

// finding returns the workload's finding that has a concern's words, or starts it.
func (t *Tally) finding(workload model.Workload, concern model.Concern) *Finding {
	fix := fixOf(concern)
	i := slices.IndexFunc(t.findings[workload], func(f Finding) bool { return f.Text == concern.Text && f.Fix == fix })
	if i < 0 {
		i = len(t.findings[workload])
		t.findings[workload] = append(t.findings[workload], Finding{Harm: harmOf(concern), Code: concern.Code, Text: concern.Text, Fix: fix})
	}
	return &t.findings[workload][i]
}

func (f *Finding) add(pod *model.Pod, nodeName string, grace float64) {
	f.Pods = append(f.Pods, pod.Name)
	// Nodes are added one after another, so only the last can be the same.
	if len(f.Nodes) == 0 || f.Nodes[len(f.Nodes)-1] != nodeName {
		f.Nodes = append(f.Nodes, nodeName)
	}
	if f.Harm == NeedsMoreTime {
		f.GraceSeconds, f.OwnGraceSeconds = min(cmp.Or(f.GraceSeconds, grace), grace), max(f.OwnGraceSeconds, pod.Grace.Seconds())
	}
}

// Plan returns what has been added, in a fixed order. No list in it is nil.
func (t *Tally) Plan() FleetPlan {
	p := t.plan
	p.Observed, p.Unprotected = append([]string{}, p.Observed...), append([]string{}, p.Unprotected...)
	p.Settings, p.Workloads = []Settings{}, []Workload{}
	for origin, nodes := range t.byOrigin {
		p.Settings = append(p.Settings, Settings{origin, nodes})
	}
	sorting.By(p.Settings, func(a, b Settings) int {
		return cmp.Or(cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Origin, b.Origin))
	})
	harms := Harms()
	for workload, findings := range t.findings {
		sorting.By(findings, func(a, b Finding) int { return cmp.Compare(slices.Index(harms, a.Harm), slices.Index(harms, b.Harm)) })
		p.Workloads = append(p.Workloads, Workload{workload.Kind, workload.Namespace, workload.Name, findings})
	}
	sorting.By(p.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return p
}
