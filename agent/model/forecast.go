package model

import (
	"cmp"
	"slices"
	"strings"

	"bowout/agent/problem"
	"bowout/agent/text"
)

// Concern is something that would hold pods up, cut them short or destroy data.
type Concern struct {
	Kind ConcernKind `json:"kind"`
	// Code is Kind as a problem's code.
	Code problem.Code `json:"code"`
	Text string       `json:"text"`
	Fix  string       `json:"fix,omitempty"`
	// Pods are the namespaces and names of the pods that it is about.
	Pods []string `json:"pods"`
	// Workloads names their controllers, if the fix is to be made there.
	Workloads []string `json:"workloads,omitempty"`
	// Blocks is true if the pods would wait. OverrideSeconds is then when the
	// first of them is deleted anyway, or nil if none ever is.
	Blocks          bool     `json:"blocks,omitempty"`
	OverrideSeconds *float64 `json:"overrideSeconds,omitempty"`
	// Paced is true if the pods only wait for their replacements, as their budget means them to.
	Paced bool `json:"-"`
}

// ConcernKind is a kind of concern.
type ConcernKind string

// The kinds of concern.
const (
	BudgetNeverOpens  ConcernKind = ConcernKind(problem.BudgetNeverOpens)
	TwoBudgets        ConcernKind = ConcernKind(problem.TwoBudgets)
	UnreadyProtected  ConcernKind = ConcernKind(problem.UnreadyProtected)
	BudgetClosed      ConcernKind = ConcernKind(problem.BudgetClosed)
	BudgetPaces       ConcernKind = ConcernKind(problem.BudgetPaces)
	Held              ConcernKind = ConcernKind(problem.PodsHeld)
	GraceCut          ConcernKind = ConcernKind(problem.GraceCut)
	PodLost           ConcernKind = ConcernKind(problem.PodLost)
	DataLost          ConcernKind = ConcernKind(problem.DataLost)
	JobFails          ConcernKind = ConcernKind(problem.JobFails)
	StopsWhileRouted  ConcernKind = ConcernKind(problem.StopsWhileRouted)
	NoOtherReplica    ConcernKind = ConcernKind(problem.NoOtherReplica)
	SurgeImpossible   ConcernKind = ConcernKind(problem.SurgeFailed)
	AnnotationIgnored ConcernKind = ConcernKind(problem.AnnotationIgnored)
)

// Lasting reports whether the concern comes from how things are set up, and so
// will still hold at the next shutdown.
func (c Concern) Lasting() bool { return c.Fix != "" }

// Summary is the text with every workload, or with a few of the pods and a count of the rest.
func (c Concern) Summary() string {
	return c.Text + " (" + cmp.Or(strings.Join(c.Workloads, ", "), text.Few(c.Pods)) + ")"
}

// Forecast is a drain that has not happened. Its times are seconds from the signal.
type Forecast struct {
	Node            string         `json:"node"`
	WindowSeconds   float64        `json:"windowSeconds"`
	ReleaseSeconds  float64        `json:"releaseSeconds"`
	KubeletShutdown bool           `json:"kubeletShutdown,omitempty"`
	Unprotected     bool           `json:"unprotected,omitempty"`
	Observed        bool           `json:"observed,omitempty"`
	Tiers           []ForecastTier `json:"tiers"`
	Pods            []ForecastPod  `json:"pods"`
	Concerns        []Concern      `json:"concerns"`
	BudgetsUnknown  string         `json:"budgetsUnknown,omitempty"`
	NoAPIServer     bool           `json:"noAPIServer,omitempty"`
	// InPlace says why all pods would be stopped in place, if they would.
	InPlace string `json:"inPlace,omitempty"`
	// HandoverSeconds is the setting. NoHandover says why there could be none, if one is set or would help.
	HandoverSeconds float64 `json:"handoverSeconds,omitempty"`
	NoHandover      string  `json:"noHandover,omitempty"`
	ServicesUnknown string  `json:"servicesUnknown,omitempty"`
	// The rest is left for the caller. Settings says whose the forecast goes by, and PodsUnknown why it has no pods.
	Settings    string `json:"settings,omitempty"`
	PodsUnknown string `json:"podsUnknown,omitempty"`
	// JobsUnknown says why it is not known which Jobs would fail.
	JobsUnknown string `json:"jobsUnknown,omitempty"`
	// WayUnknown is true if pods are to be stopped in place, and the host has not been asked whether it can.
	WayUnknown bool `json:"wayUnknown,omitempty"`
}

// Stops is the number of pods that would not be left alone.
func (f Forecast) Stops() (n int) {
	for _, pod := range f.Pods {
		if pod.Verdict != Leave {
			n++
		}
	}
	return n
}

// ForecastTier is the time of a tier that has pods, if the pods before it use all their grace.
type ForecastTier struct {
	Tier         Tier    `json:"tier"`
	Pods         int     `json:"pods"`
	StartSeconds float64 `json:"startSeconds"`
	// GraceSeconds is the longest grace that it would send.
	GraceSeconds float64 `json:"graceSeconds"`
	EndSeconds   float64 `json:"endSeconds"`
}

// ForecastPod is the planner's answer for one pod.
type ForecastPod struct {
	Namespace    string  `json:"namespace"`
	Name         string  `json:"name"`
	Tier         Tier    `json:"tier"`
	Verdict      Verdict `json:"verdict"`
	Reason       string  `json:"reason"`
	GraceSeconds float64 `json:"graceSeconds,omitempty"`
	// Method is empty unless the pod would be asked to stop.
	Method Method `json:"method,omitempty"`
	// After is what the pod waits for once its tier has begun, if anything.
	After string `json:"after,omitempty"`
}

// AboutLoss reports whether the concern is that a pod, its data or its work would be lost.
func (c Concern) AboutLoss() bool {
	return c.Kind == PodLost || c.Kind == DataLost || c.Kind == JobFails
}

// AboutRequests reports whether the concern is that requests would fail.
func (c Concern) AboutRequests() bool { return c.Kind == StopsWhileRouted || c.Kind == NoOtherReplica }

// AboutAnnotations reports whether the concern is that a pod's annotation would not be followed.
func (c Concern) AboutAnnotations() bool {
	return c.Kind == AnnotationIgnored || c.Kind == SurgeImpossible
}

// AddWorkload names a pod's workload in the concern, once.
func (c *Concern) AddWorkload(pod *Pod) {
	if name := WorkloadOf(pod).String(); !slices.Contains(c.Workloads, name) {
		c.Workloads = append(c.Workloads, name)
	}
}
