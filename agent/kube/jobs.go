package kube

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/fields"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// JobRetries says how many more evictions each Job of some pods would survive. It asks nothing if none is a Job's.
func (c *Client) JobRetries(ctx context.Context, pods []*model.Pod) (map[model.ObjectName]int, error) {
	lists := jobLists(pods)
	retries, failures := map[model.ObjectName]int{}, make([]error, len(lists))
	var mu sync.Mutex
	var reads sync.WaitGroup
	for i, list := range lists {
		reads.Go(func() {
			failures[i] = eachItem(ctx, c, list, pageSize, func(j *job) {
				mu.Lock()
				defer mu.Unlock()
				retries[j.Metadata] = j.retries()
			})
		})
	}
	reads.Wait()
	return retries, listError("Jobs", cmp.Or(failures...))
}

// jobLists asks for one node's Jobs by name, since the cluster may have thousands. A list of one name takes no right to get.
func jobLists(pods []*model.Pod) (lists []conn.Request) {
	named := map[model.ObjectName]bool{}
	for _, pod := range pods {
		switch job := (model.ObjectName{Namespace: pod.Namespace, Name: pod.Owner.Name}); {
		case !pod.OfJob() || pod.Finished || named[job]:
		case pod.Node != pods[0].Node:
			return []conn.Request{conn.Get("/apis/batch/v1/jobs")}
		default:
			named[job] = true
			lists = append(lists, conn.Get("/apis/batch/v1/namespaces", job.Namespace, "jobs").With(byField, "metadata.name="+fields.EscapeValue(job.Name)))
		}
	}
	return lists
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
