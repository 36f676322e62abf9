package kube

import (
	"context"
	"math"
	"slices"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// JobRetries says how many more evictions each Job of some pods would survive. It asks nothing if none is a Job's.
func (c *Client) JobRetries(ctx context.Context, pods []*model.Pod) (map[model.ObjectName]int, error) {
	retries := map[model.ObjectName]int{}
	if !slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.OfJob() && !pod.Finished }) {
		return retries, nil
	}
	err := eachItem(ctx, c, conn.Get("/apis/batch/v1/jobs"), pageSize, func(j *job) { retries[j.Metadata] = j.retries() })
	return retries, listError("Jobs", err)
}

// job is the part of a Job that decides what a failed pod does to it.
type job struct {
	Metadata model.ObjectName
	Spec     struct {
		BackoffLimit         int
		BackoffLimitPerIndex *int
		PodFailurePolicy     struct{ Rules []failureRule }
	}
	Status struct{ Failed int }
}

type failureRule struct {
	Action      string
	OnExitCodes struct {
		Operator string
		Values   []int
	}
	OnPodConditions []conditionPattern
}

type conditionPattern struct{ Type, Status string }

// matchesEviction takes the pod to die of its SIGTERM.
func (r failureRule) matchesEviction() bool {
	const terminated = 143
	if codes := r.OnExitCodes; codes.Operator != "" {
		return slices.Contains(codes.Values, terminated) == (codes.Operator == "In")
	}
	return slices.Contains(r.OnPodConditions, conditionPattern{"DisruptionTarget", "True"})
}

func (j *job) retries() int {
	action, rules := "Count", j.Spec.PodFailurePolicy.Rules
	if first := slices.IndexFunc(rules, failureRule.matchesEviction); first >= 0 {
		action = rules[first].Action
	}
	noneForAnIndex := j.Spec.BackoffLimitPerIndex != nil && *j.Spec.BackoffLimitPerIndex == 0
	switch {
	case action == "Ignore":
		return math.MaxInt
	case action != "Count" || noneForAnIndex:
		return 0
	}
	return j.Spec.BackoffLimit - j.Status.Failed
}
