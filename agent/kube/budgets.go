package kube

import (
	"context"
	"path"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/task"
)

func budgetsIn(namespace string) source {
	return source{path: path.Join("/apis/policy/v1/namespaces", namespace, "poddisruptionbudgets")}
}

// WatchBudgets reports a namespace's disruption budgets as they open and close.
// It returns at once if the credentials may not read them.
func (c *Client) WatchBudgets(ctx context.Context, namespace string, report func(pass.Event)) {
	for failures := 0; ctx.Err() == nil; failures++ {
		// Version 0 begins with the state that the server has cached. Asking for the
		// very latest stalls on an etcd that sends no progress notices.
		err := c.watch(ctx, budgetsIn(namespace), "0", func(event watch.Event) {
			if budget, ok := event.Object.(*policyv1.PodDisruptionBudget); ok {
				open := budget.Status.DisruptionsAllowed > 0 && budget.Status.ObservedGeneration >= budget.Generation
				report(pass.BudgetSeen{Namespace: namespace, Name: budget.Name, Open: open, Deleted: event.Type == watch.Deleted})
			}
		})
		if answerOf(err).Kind == pass.Forbidden {
			return
		}
		task.Sleep(ctx, retryDelay(err, failures, true))
	}
}
