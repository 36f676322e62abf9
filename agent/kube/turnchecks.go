package kube

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/text"
)

// CheckEvictions finds the first pod that a budget would not let go. Only a dry run can tell that, since an operator's
// webhook answers before a budget does, and moves the pod itself once it is really asked.
func (c *Client) CheckEvictions(ctx context.Context, check pass.CheckEvictions) pass.EvictionsChecked {
	type listed struct {
		budgets []model.Budget
		err     error
	}
	byNamespace := map[string]listed{}
	for _, pod := range check.Pods {
		list, known := byNamespace[pod.Namespace]
		if !known {
			list.budgets, list.err = c.listBudgets(ctx, budgetsIn(pod.Namespace))
			byNamespace[pod.Namespace] = list
		}
		budgets := slices.DeleteFunc(slices.Clone(list.budgets), func(b model.Budget) bool { return !b.Selects(pod.Labels) })
		if list.err == nil && (len(budgets) == 0 || len(budgets) == 1 && budgets[0].Allowed > 0) {
			continue
		}
		answer := c.DryRunStop(ctx, pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: max(pod.Grace, time.Second)})
		if answer.Kind == pass.BudgetClosed || pass.IsFault(answer.Kind) {
			return pass.EvictionsChecked{UID: pod.UID, Refusal: "the pod " + pod.ID() + ": " + answer.Explain(pod.Ready)}
		}
	}
	return pass.EvictionsChecked{}
}

// CheckControlPlane looks at the static pods of etcd and the API server on the other nodes.
func (c *Client) CheckControlPlane(ctx context.Context) pass.ControlPlaneChecked {
	down, err := c.controlPlaneDown(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return pass.ControlPlaneChecked{Hidden: true}
	case err != nil:
		return pass.ControlPlaneChecked{Refusal: "a look at the rest of the control plane: " + conn.ErrorText(err)}
	case len(down) > 0:
		return pass.ControlPlaneChecked{Refusal: text.Few(down) + " to be Ready"}
	}
	return pass.ControlPlaneChecked{}
}

func (c *Client) controlPlaneDown(ctx context.Context) (down []string, err error) {
	name, err := c.nodeName(ctx)
	if err != nil {
		return nil, err
	}
	alike, err := c.nodesWithRolesOf(ctx, name)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = c.api.Do(ctx, conn.Get(namespacesPath, "kube-system", "pods").With(byLabel, "component in (etcd,kube-apiserver)"), &pods)
	if apierrors.IsForbidden(err) && len(alike) < 2 {
		return nil, nil
	}
	type member struct{ component, node string }
	ready := map[member]bool{}
	for i := range pods.Items {
		if pod := podOf(&pods.Items[i]); pod.Mirror() {
			ready[member{pod.Labels["component"], pod.Node}] = pod.Ready
		}
	}
	for m, isReady := range ready {
		if m.node != name && !isReady {
			down = append(down, m.component+" on "+m.node)
		}
		// A member whose manifest has been moved away has no pod at all.
		for _, peer := range alike {
			if _, there := ready[member{m.component, peer}]; m.node == name && !there {
				down = append(down, m.component+" on "+peer)
			}
		}
	}
	slices.Sort(down)
	return down, err
}

// nodesWithRolesOf names the Nodes that have each of one Node's roles in the control plane, and so run what it runs.
func (c *Client) nodesWithRolesOf(ctx context.Context, name string) (names []string, err error) {
	var own corev1.Node
	if err := c.get(ctx, &own, nodesPath, name); err != nil {
		return nil, err
	}
	roles := slices.DeleteFunc(controlPlaneLabels(), func(label string) bool { return !has(own.Labels, label) })
	if len(roles) == 0 {
		return nil, nil
	}
	return c.NodeNames(ctx, strings.Join(roles, ","), pageSize)
}
