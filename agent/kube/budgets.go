package kube

import (
	"context"
	"slices"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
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

// Budgets lists a namespace's PDBs.
func (c *Client) Budgets(ctx context.Context, namespace string) ([]model.Budget, error) {
	budgets, err := c.listBudgets(ctx, budgetsIn(namespace))
	if conn.AnswerOf(err).Code == problem.APIForbidden {
		return nil, listError("disruption budgets", err)
	}
	return budgets, listError("the disruption budgets in "+namespace, err)
}

func (c *Client) listBudgets(ctx context.Context, request conn.Request) ([]model.Budget, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := c.api.Do(ctx, request, &list); err != nil {
		return nil, err
	}
	budgets := make([]model.Budget, len(list.Items))
	for i := range list.Items {
		budgets[i] = budgetOf(&list.Items[i])
	}
	return budgets, nil
}

func budgetOf(b *policyv1.PodDisruptionBudget) model.Budget {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	budget := model.Budget{
		Namespace: b.Namespace, Name: b.Name,
		Allowed: int(b.Status.DisruptionsAllowed), Expected: int(b.Status.ExpectedPods),
		Healthy: int(b.Status.CurrentHealthy), Needed: int(b.Status.DesiredHealthy),
		FreesUnready: policy != nil && *policy == policyv1.AlwaysAllow,
	}
	if b.Spec.Selector != nil {
		budget.Demands = model.DemandsOf(b.Spec.Selector.MatchLabels)
		for _, e := range b.Spec.Selector.MatchExpressions {
			if e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists {
				budget.Demands = append(budget.Demands, model.LabelDemand{Key: e.Key, Values: e.Values})
			}
		}
	}
	budget.Selects = matcher(b.Spec.Selector, budget.Demands)
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		budget.Fault = conn.Clip(c.Message)
	}
	return budget
}

// matcher compiles a selector only once a pod meets its demands. That takes far longer than to match, and a namespace can have thousands.
func matcher(selector *metav1.LabelSelector, demands []model.LabelDemand) func(podLabels map[string]string) bool {
	compiled := sync.OnceValue(func() labels.Selector {
		compiled, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return labels.Nothing() // as the API server takes it
		}
		return compiled
	})
	return func(podLabels map[string]string) bool {
		for _, demand := range demands {
			if value, ok := podLabels[demand.Key]; !ok || len(demand.Values) > 0 && !slices.Contains(demand.Values, value) {
				return false
			}
		}
		return compiled().Matches(labels.Set(podLabels))
	}
}
