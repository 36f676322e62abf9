package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// Nodes lists every Node, a page at a time, so that a large fleet is never held whole.
func (c *Client) Nodes(ctx context.Context) ([]*model.Node, error) { return c.selectedNodes(ctx, "") }

func (c *Client) selectedNodes(ctx context.Context, selector string) (nodes []*model.Node, err error) {
	err = eachPage(ctx, c, "the Nodes", conn.Get(nodesPath).With(byLabel, selector), func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes = append(nodes, nodeOf(&page.Items[i]))
		}
	})
	return nodes, err
}

// Budgets lists a namespace's disruption budgets.
func (c *Client) Budgets(ctx context.Context, namespace string) ([]model.Budget, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := c.api.Do(ctx, budgetsIn(namespace), &list); conn.AnswerOf(err).Code == problem.APIForbidden {
		return nil, errors.New("these credentials may not list disruption budgets: use an administrator's")
	} else if err != nil {
		return nil, fmt.Errorf("list the disruption budgets in %s: %w", namespace, err)
	}
	budgets := make([]model.Budget, len(list.Items))
	for i := range list.Items {
		budgets[i] = budgetOf(&list.Items[i])
	}
	return budgets, nil
}

func budgetOf(b *policyv1.PodDisruptionBudget) model.Budget {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server takes it
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	budget := model.Budget{
		Namespace: b.Namespace, Name: b.Name,
		Selects: func(podLabels map[string]string) bool { return selector.Matches(labels.Set(podLabels)) },
		Allowed: int(b.Status.DisruptionsAllowed), Expected: int(b.Status.ExpectedPods),
		Healthy: int(b.Status.CurrentHealthy), Needed: int(b.Status.DesiredHealthy),
		FreesUnready: policy != nil && *policy == policyv1.AlwaysAllow,
	}
	if b.Spec.Selector != nil {
		budget.MatchLabels = b.Spec.Selector.MatchLabels
	}
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		budget.Fault = conn.Clip(c.Message)
	}
	return budget
}

// Can asks whether the credentials may make a request as the agent makes it: for
// its own Node, or its own node's pods. The resource is name[.group][/subresource].
func (c *Client) Can(ctx context.Context, verb, resource, namespace string) (bool, error) {
	id, err := c.Identity(ctx)
	if err != nil {
		return false, err
	}
	request := access{Verb: verb, Namespace: namespace}
	resource, request.Subresource, _ = strings.Cut(resource, "/")
	request.Resource, request.Group, _ = strings.Cut(resource, ".")
	switch {
	case request.Resource == "nodes":
		request.Name = id.Node
	case request.Resource == "pods" && (verb == "list" || verb == "watch"):
		request.FieldSelector.RawSelector = boundTo(id.Node)
	case id.Kubelet && strings.HasPrefix(request.Resource, "persistentvolume"):
		return true, nil // granted one by one, for the node's own pods
	case id.Kubelet && request.Resource == "leases":
		return false, nil // NodeRestriction refuses whatever a role grants
	}
	return c.allows(ctx, request)
}

// HasSealPolicy reports whether the seal policy and its binding are installed.
func (c *Client) HasSealPolicy(ctx context.Context) (bool, error) {
	for _, kind := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		if err := c.get(ctx, nil, "/apis/admissionregistration.k8s.io/v1", kind, "bowout-seal"); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("look for the seal policy: %w", err)
		}
	}
	return true, nil
}
