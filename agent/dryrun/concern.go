package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/internal/problem"
)

// Budget is a disruption budget and its last status.
type Budget struct {
	Namespace, Name string
	Selects         func(labels map[string]string) bool
	// MatchLabels are labels that every pod which it selects has. They only speed up a search.
	MatchLabels map[string]string
	// Allowed is how many pods may go now, out of Expected. Healthy are ready, and Needed must be.
	Allowed, Expected, Healthy, Needed int
	// FreesUnready is true under the policy AlwaysAllow.
	FreesUnready bool
	// Fault is the controller's message if it cannot compute the budget's status.
	Fault string
}

func (b *Budget) id() string { return b.Namespace + "/" + b.Name }

// Concern is something that would hold pods up, cut them short or destroy data.
type Concern struct {
	Kind Kind `json:"kind"`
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

// Kind is a kind of concern.
type Kind string

// The kinds of concern.
const (
	BudgetNeverOpens Kind = Kind(problem.BudgetNeverOpens)
	TwoBudgets       Kind = Kind(problem.TwoBudgets)
	UnreadyProtected Kind = Kind(problem.UnreadyProtected)
	BudgetClosed     Kind = Kind(problem.BudgetClosed)
	BudgetPaces      Kind = Kind(problem.BudgetPaces)
	Held             Kind = Kind(problem.PodsHeld)
	GraceCut         Kind = Kind(problem.GraceCut)
	PodLost          Kind = Kind(problem.PodLost)
	DataLost         Kind = Kind(problem.DataLost)
	StopsWhileRouted Kind = Kind(problem.StopsWhileRouted)
	NoOtherReplica   Kind = Kind(problem.NoOtherReplica)
	SurgeImpossible  Kind = Kind(problem.SurgeFailed)
	WishIgnored      Kind = Kind(problem.WishIgnored)
)

// Lasting reports whether the concern comes from how things are set up, and so
// will still hold at the next shutdown.
func (c Concern) Lasting() bool { return c.Fix != "" }

// Summary is the text with every workload, or with a few of the pods and a count of the rest.
func (c Concern) Summary() string {
	return c.Text + " (" + cmp.Or(strings.Join(c.Workloads, ", "), machine.Few(c.Pods)) + ")"
}

func concerns(planned *plan.Plan, facts Facts, now time.Time) []Concern {
	entries, budgets := planned.Entries, facts.Budgets
	covering := make([][]*Budget, len(entries))
	podsOnNode := map[*Budget]int{}
	for i := range entries {
		pod := entries[i].Pod
		for j := range budgets {
			if b := &budgets[j]; (entries[i].Method == plan.Eviction || entries[i].AsksBudget) && !pod.Pending && b.Namespace == pod.Namespace && b.Selects(pod.Labels) {
				covering[i] = append(covering[i], b)
				podsOnNode[b]++
			}
		}
	}
	found := []Concern{}
	for i := range entries {
		entry := &entries[i]
		if !entry.Unasked() {
			continue
		}
		leaving := eviction{Entry: entry, tierStart: planned.Stages[entry.Tier].Start}
		block := leaving.heed(blocker(entry, covering[i], podsOnNode), facts)
		all := slices.Concat(losses(entry, facts), []Concern{block}, wishes(entry.Pod, facts))
		if entry.Method == plan.Eviction {
			all = append(all, droppedRequests(leaving, facts)...)
		}
		for _, c := range all {
			if c.Kind != "" {
				found = merge(found, c, entry, now)
			}
		}
	}
	order := []Kind{BudgetNeverOpens, TwoBudgets, UnreadyProtected, BudgetClosed, BudgetPaces, Held, GraceCut, PodLost, DataLost,
		NoOtherReplica, StopsWhileRouted, SurgeImpossible, WishIgnored}
	slices.SortStableFunc(found, func(a, b Concern) int { return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)) })
	return found
}

// merge adds a pod to the concern with the same words, or starts one. Pods under
// one budget stay apart if only some would be deleted, since each can have its own mode.
func merge(found []Concern, c Concern, entry *plan.Entry, now time.Time) []Concern {
	overridden := c.Blocks && !entry.Override.IsZero()
	i := slices.IndexFunc(found, func(old Concern) bool {
		return old.Text == c.Text && old.Fix == c.Fix && (old.OverrideSeconds != nil) == overridden
	})
	if i < 0 {
		c.Code = problem.Code(c.Kind)
		i, found = len(found), append(found, c)
	}
	found[i].Pods = append(found[i].Pods, entry.Pod.ID())
	if c.AboutRequests() || c.AboutWishes() {
		found[i].addWorkload(entry.Pod)
	}
	if at, first := seconds(entry.Override.Sub(now)), found[i].OverrideSeconds; overridden && (first == nil || at < *first) {
		found[i].OverrideSeconds = &at
	}
	return found
}

// blocker follows the API server's rules for an eviction.
func blocker(entry *plan.Entry, budgets []*Budget, podsOnNode map[*Budget]int) Concern {
	block := func(kind Kind, text, fix string) Concern {
		return Concern{Kind: kind, Text: text, Fix: fix, Blocks: true}
	}
	switch {
	case entry.Verdict == plan.Hold && !entry.AsksBudget:
		return block(Held, "Pods are left to finish by themselves: "+entry.Reason, "")
	case len(budgets) == 0:
		return Concern{}
	case len(budgets) > 1:
		names := make([]string, len(budgets))
		for i, b := range budgets {
			names[i] = b.id()
		}
		return block(TwoBudgets, "The budgets "+strings.Join(names, " and ")+" select the same pods, so every eviction is refused",
			"narrow their selectors until each pod has one budget")
	}
	switch b := budgets[0]; {
	case !entry.Pod.Ready && (b.FreesUnready || b.Healthy >= b.Needed && b.Needed > 0), b.Allowed >= podsOnNode[b]:
		return Concern{}
	case b.Allowed > 0:
		return Concern{Kind: BudgetPaces, Text: fmt.Sprintf("The budget %s lets %d go at a time", b.id(), b.Allowed), Blocks: true, Paced: true}
	case b.Fault != "":
		return block(BudgetNeverOpens, fmt.Sprintf("The budget %s can never open: %s", b.id(), b.Fault),
			"give it minAvailable as a number, which needs no controller that scales")
	case !entry.Pod.Ready:
		return block(UnreadyProtected, "The budget "+b.id()+" protects pods that are not ready",
			"set its unhealthyPodEvictionPolicy to AlwaysAllow")
	case b.Expected > 0 && b.Needed >= b.Expected:
		return block(BudgetNeverOpens, fmt.Sprintf("The budget %s can never open: it needs %d of %d pods", b.id(), b.Needed, b.Expected),
			"add a replica, lower minAvailable or raise maxUnavailable")
	default:
		return block(BudgetClosed, fmt.Sprintf("The budget %s is closed for now: %d pods are ready and it needs %d", b.id(), b.Healthy, b.Needed), "")
	}
}

// rebootKeepsData reports whether a pod has emptyDir data that would outlast a reboot with no drain.
// The kubelet's own graceful shutdown ends every pod, and one that is still pending has yet to run.
func rebootKeepsData(pod *plan.Pod, kubeletShutdown bool) bool {
	return pod.HasData() && !pod.Pending && !kubeletShutdown
}

func losses(entry *plan.Entry, facts Facts) []Concern {
	var found []Concern
	if entry.Method != "" && entry.Grace < entry.Pod.Grace {
		found = append(found, Concern{
			Kind: GraceCut, Text: "Grace periods are longer than the time that their tier is sure of",
			Fix: "raise window, or lower terminationGracePeriodSeconds",
		})
	}
	switch pod := entry.Pod; {
	case entry.Method != plan.Eviction && pod.WhyNoRestart() != "" && !pod.Pending:
		// Its controller, if it has one, makes another.
		if pod.Unmanaged() {
			found = append(found, Concern{Kind: PodLost, Text: "A pod with no controller cannot start again after any reboot, since " + pod.WhyNoRestart()})
		}
	case entry.Method != plan.Eviction:
	case pod.Unmanaged() && !pod.MountsForDriver():
		found = append(found, Concern{
			Kind: PodLost, Text: "Pods with no controller are destroyed, and nothing recreates them", Fix: "set unmanaged-pods to keep",
		})
	case rebootKeepsData(pod, facts.KubeletShutdown) && !pod.Unmanaged():
		lost := Concern{Kind: DataLost, Text: "Data in emptyDir volumes is cleared, as in every rollout"}
		if pod.WhyNoRestart() == "" {
			lost.Fix = "if it matters, annotate the pods cluster-autoscaler.kubernetes.io/safe-to-evict=false, or set emptydir-pods to keep"
		}
		found = append(found, lost)
	}
	return found
}
