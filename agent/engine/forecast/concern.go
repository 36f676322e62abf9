package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/sorting"
)

func concerns(planned *plan.Plan, facts Facts, now time.Time) []model.Concern {
	entries, budgets := planned.Entries, facts.Budgets
	covering := make([][]*model.Budget, len(entries))
	podsOnNode := map[*model.Budget]int{}
	for i := range entries {
		pod := entries[i].Pod
		for j := range budgets {
			if b := &budgets[j]; (entries[i].Method == model.Eviction || entries[i].AsksBudget) && !pod.Pending && b.Namespace == pod.Namespace && b.Selects(pod.Labels) {
				covering[i] = append(covering[i], b)
				podsOnNode[b]++
			}
		}
	}
	found, failing := []model.Concern{}, failingJobs(entries, facts.JobRetries)
	for i := range entries {
		entry := &entries[i]
		if !entry.Unasked() {
			continue
		}
		leaving := eviction{Entry: entry, tierStart: planned.Stages[entry.Tier].Start}
		block := leaving.applyBlocker(blocker(entry, covering[i], podsOnNode), facts)
		all := slices.Concat(losses(entry, facts), []model.Concern{block, failing[entry.Pod.UID]}, ignoredAnnotations(entry.Pod, facts))
		if entry.Method == model.Eviction {
			all = append(all, droppedRequests(leaving, facts, facts.drain(now)))
		}
		for _, c := range all {
			if c.Kind != "" {
				found = merge(found, c, entry, now)
			}
		}
	}
	order := []model.ConcernKind{model.BudgetNeverOpens, model.TwoBudgets, model.UnreadyProtected, model.BudgetClosed, model.BudgetPaces, model.Held, model.GraceCut, model.PodLost, model.DataLost, model.JobFails,
		model.NoOtherReplica, model.StopsWhileRouted, model.SurgeImpossible, model.AnnotationIgnored}
	sorting.By(found, func(a, b model.Concern) int {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	})
	return found
}

// merge adds a pod to the concern with the same words, or starts one. Pods under
// one budget stay apart if only some would be deleted, since each can have its own mode.
func merge(found []model.Concern, c model.Concern, entry *plan.Entry, now time.Time) []model.Concern {
	overridden := c.Blocks && !entry.Override.IsZero()
	i := slices.IndexFunc(found, func(old model.Concern) bool {
		return old.Text == c.Text && old.Fix == c.Fix && (old.OverrideSeconds != nil) == overridden
	})
	if i < 0 {
		c.Code = problem.Code(c.Kind)
		i, found = len(found), append(found, c)
	}
	found[i].Pods = append(found[i].Pods, entry.Pod.ID())
	if c.AboutRequests() || c.AboutAnnotations() {
		found[i].AddWorkload(entry.Pod)
	}
	if at, first := seconds(entry.Override.Sub(now)), found[i].OverrideSeconds; overridden && (first == nil || at < *first) {
		found[i].OverrideSeconds = &at
	}
	return found
}

// blocker follows the API server's rules for an eviction.
func blocker(entry *plan.Entry, budgets []*model.Budget, podsOnNode map[*model.Budget]int) model.Concern {
	block := func(kind model.ConcernKind, text, fix string) model.Concern {
		return model.Concern{Kind: kind, Text: text, Fix: fix, Blocks: true}
	}
	switch {
	case entry.Verdict == model.Hold && !entry.AsksBudget:
		return block(model.Held, "Pods are left to finish by themselves: "+entry.Reason, "")
	case len(budgets) == 0:
		return model.Concern{}
	case len(budgets) > 1:
		names := make([]string, len(budgets))
		for i, b := range budgets {
			names[i] = b.ID()
		}
		return block(model.TwoBudgets, "The budgets "+strings.Join(names, " and ")+" select the same pods, so every eviction is refused",
			"narrow their selectors until each pod has one budget")
	}
	switch b := budgets[0]; {
	case !entry.Pod.Ready && (b.FreesUnready || b.Healthy >= b.Needed && b.Needed > 0), b.Allowed >= podsOnNode[b]:
		return model.Concern{}
	case b.Allowed > 0:
		return model.Concern{Kind: model.BudgetPaces, Text: fmt.Sprintf("The budget %s lets %d go at a time", b.ID(), b.Allowed), Blocks: true, Paced: true}
	case b.Fault != "":
		return block(model.BudgetNeverOpens, fmt.Sprintf("The budget %s can never open: %s", b.ID(), b.Fault),
			"give it minAvailable as a number, which needs no controller that scales")
	case !entry.Pod.Ready:
		return block(model.UnreadyProtected, "The budget "+b.ID()+" protects pods that are not ready",
			"set its unhealthyPodEvictionPolicy to AlwaysAllow")
	case b.Expected > 0 && b.Needed >= b.Expected:
		return block(model.BudgetNeverOpens, fmt.Sprintf("The budget %s can never open: it needs %d of %d pods", b.ID(), b.Needed, b.Expected),
			"add a replica, lower minAvailable or raise maxUnavailable")
	default:
		return block(model.BudgetClosed, fmt.Sprintf("The budget %s is closed for now: %d pods are ready and it needs %d", b.ID(), b.Healthy, b.Needed), "")
	}
}

// failingJobs has a concern, by UID, for each pod of a Job that would lose more pods than it has retries left.
func failingJobs(entries []plan.Entry, retries map[model.ObjectName]int) map[string]model.Concern {
	stopped := map[model.ObjectName][]string{}
	for i := range entries {
		if pod := entries[i].Pod; pod.OfJob() && entries[i].Verdict == model.Evict {
			job := model.ObjectName{Namespace: pod.Namespace, Name: pod.Owner.Name}
			stopped[job] = append(stopped[job], pod.UID)
		}
	}
	failing := map[string]model.Concern{}
	for job, uids := range stopped {
		if left, known := retries[job]; !known || len(uids) <= left {
			continue
		}
		for _, uid := range uids {
			failing[uid] = model.Concern{
				Kind: model.JobFails, Text: "An eviction would fail the Job for good",
				Fix: "raise its backoffLimit, or begin its podFailurePolicy with a rule that ignores DisruptionTarget",
			}
		}
	}
	return failing
}

// rebootKeepsData reports whether a pod has emptyDir data that would outlast a reboot with no drain.
// The kubelet's own graceful shutdown ends every pod, and one that is still pending has yet to run.
func rebootKeepsData(pod *model.Pod, kubeletShutdown bool) bool {
	return pod.HasData() && !pod.Pending && !kubeletShutdown
}

func losses(entry *plan.Entry, facts Facts) []model.Concern {
	var found []model.Concern
	if entry.Method != "" && entry.Grace < entry.Pod.Grace {
		found = append(found, model.Concern{
			Kind: model.GraceCut, Text: "Grace periods are longer than the time that their tier is sure of",
			Fix: "raise window, or lower terminationGracePeriodSeconds",
		})
	}
	switch pod := entry.Pod; {
	case entry.Method != model.Eviction && pod.WhyNoRestart() != "" && !pod.Pending:
		// Its controller, if it has one, makes another.
		if pod.Unmanaged() {
			found = append(found, model.Concern{Kind: model.PodLost, Text: "A pod with no controller cannot start again after any reboot, since " + pod.WhyNoRestart()})
		}
	case entry.Method != model.Eviction:
	case pod.Unmanaged() && !pod.MountsForDriver():
		found = append(found, model.Concern{
			Kind: model.PodLost, Text: "Pods with no controller are destroyed, and nothing recreates them", Fix: "set unmanaged-pods to keep",
		})
	case rebootKeepsData(pod, facts.KubeletShutdown) && !pod.Unmanaged():
		lost := model.Concern{Kind: model.DataLost, Text: "Data in emptyDir volumes is cleared, as in every rollout"}
		if pod.WhyNoRestart() == "" {
			lost.Fix = "if it matters, annotate the pods cluster-autoscaler.kubernetes.io/safe-to-evict=false, or set emptydir-pods to keep"
		}
		found = append(found, lost)
	}
	return found
}
