package kube

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
)

func budgetsIn(namespace string) conn.Request {
	return conn.Get("/apis/policy/v1/namespaces", namespace, "poddisruptionbudgets")
}

// WatchBudgets reports a namespace's PDBs as they open and close.
// It returns at once if the credentials may not read them.
func (c *Client) WatchBudgets(ctx context.Context, namespace string, report func(pass.Event)) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	c.api.ListAndWatch(ctx, conn.Draining, func(ctx context.Context) (bool, error) {
		// Version 0 begins with the state that the server has cached. Asking for the
		// very latest stalls on an etcd that sends no progress notices.
		return true, c.api.Watch(ctx, budgetsIn(namespace), "0", func(event watch.Event) {
			if budget, ok := event.Object.(*policyv1.PodDisruptionBudget); ok {
				open := budget.Status.DisruptionsAllowed > 0 && budget.Status.ObservedGeneration >= budget.Generation
				report(pass.BudgetSeen{Namespace: namespace, Name: budget.Name, Open: open, Deleted: event.Type == watch.Deleted})
			}
		})
	}, func(err error) {
		if conn.AnswerOf(err).Kind == pass.Forbidden {
			giveUp()
		}
	})
}
