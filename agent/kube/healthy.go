package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// CountHealthy counts the healthy pods of each budget and Service that selects one of some pods.
func (c *Client) CountHealthy(ctx context.Context, count pass.CountHealthy) (counted pass.HealthyCounted) {
	byNamespace := map[string][]model.Pod{}
	for _, pod := range count.Pods {
		byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		for _, kind := range []struct {
			name  string
			count func(context.Context, string, []model.Pod) ([]model.HealthyCount, error)
		}{{"budgets", c.countBudgets}, {"Services", c.countServices}} {
			counts, err := kind.count(ctx, namespace, byNamespace[namespace])
			switch what := "the " + kind.name + " in " + namespace; {
			case apierrors.IsForbidden(err):
				counted.Hidden = append(counted.Hidden, what)
			case err != nil:
				return pass.HealthyCounted{Refusal: "a count of " + what + ": " + conn.ErrorText(err)}
			}
			counted.Counts = append(counted.Counts, slices.DeleteFunc(counts, func(c model.HealthyCount) bool { return c.Healthy == 0 })...)
		}
	}
	counted.Counts = withoutSharedBudgets(counted.Counts)
	return counted
}

// withoutSharedBudgets leaves out a budget that also has other pods, such as a Job's that will end, if a Service counts just the node's workloads.
func withoutSharedBudgets(counts []model.HealthyCount) []model.HealthyCount {
	return slices.DeleteFunc(slices.Clone(counts), func(budget model.HealthyCount) bool {
		shared := budget.Replicas > 0 && budget.Expected > budget.Replicas && len(budget.Families) > 0
		return shared && slices.ContainsFunc(counts, func(service model.HealthyCount) bool {
			return service.Kind == model.ServiceCount && service.SamePods(budget) && service.Healthy >= min(budget.Healthy, budget.Replicas)
		})
	})
}

func (c *Client) countBudgets(ctx context.Context, namespace string, pods []model.Pod) (counts []model.HealthyCount, err error) {
	budgets, err := c.listBudgets(ctx, budgetsIn(namespace))
	for _, budget := range budgets {
		selected := slices.DeleteFunc(slices.Clone(pods), func(pod model.Pod) bool { return !budget.Selects(pod.Labels) })
		if len(selected) == 0 {
			continue
		}
		count := budgetCount(budget)
		count.Families = model.FamiliesOf(selected)
		if count.Scales, count.Replicas, err = c.findScales(ctx, namespace, selected); err != nil {
			return counts, err
		}
		counts = append(counts, count)
	}
	return counts, err
}

func budgetCount(b model.Budget) model.HealthyCount {
	count := model.HealthyCount{Kind: model.BudgetCount, Namespace: b.Namespace, Name: b.Name, Healthy: b.Healthy, Expected: b.Expected}
	if b.Expected > 0 {
		count.Healthy = min(b.Healthy, b.Expected) // a rollout's extra pods will go
	}
	return count
}

func (c *Client) countServices(ctx context.Context, namespace string, pods []model.Pod) (counts []model.HealthyCount, err error) {
	var services corev1.ServiceList
	if err := c.api.Do(ctx, fromCache(conn.Get(namespacesPath, namespace, "services")), &services); err != nil {
		return nil, err
	}
	for i := range services.Items {
		service := model.Service{Selector: services.Items[i].Spec.Selector}
		selected := slices.DeleteFunc(slices.Clone(pods), func(pod model.Pod) bool { return !service.Selects(pod.Labels) })
		if len(selected) == 0 {
			continue
		}
		count := model.HealthyCount{Kind: model.ServiceCount, Namespace: namespace, Name: services.Items[i].Name, Families: model.FamiliesOf(selected)}
		if count.Scales, count.Expected, err = c.findScales(ctx, namespace, selected); err != nil {
			return counts, err
		}
		if count.Healthy, err = c.countEndpoints(ctx, count); err != nil && !apierrors.IsNotFound(err) {
			return counts, err
		}
		counts = append(counts, count)
	}
	return counts, nil
}

// findScales names the controllers of some pods whose scales can be read, and adds those up.
func (c *Client) findScales(ctx context.Context, namespace string, pods []model.Pod) (names []string, replicas int, err error) {
	for _, name := range scalesOf(pods) {
		switch scale, err := c.readScale(ctx, namespace, name); {
		case err == nil:
			// A rollout's extra pods count as replicas that are then scaled away.
			names, replicas = append(names, name), replicas+max(scale.Spec.Replicas, scale.Status.Replicas)
		case !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
			return nil, 0, err
		}
	}
	return names, replicas, nil
}

// scalesOf names the controllers of some pods whose replicas Kubernetes itself keeps.
func scalesOf(pods []model.Pod) (names []string) {
	resources := map[string]string{"Deployment": "deployments", "ReplicaSet": "replicasets", "StatefulSet": "statefulsets"}
	for i := range pods {
		if workload := model.WorkloadOf(&pods[i]); resources[workload.Kind] != "" && pods[i].Owner.InGroup("apps") {
			names = append(names, resources[workload.Kind]+"/"+workload.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// scale is a workload's subresource, which shows nothing of its pods' spec.
type scale struct{ Spec, Status struct{ Replicas int } }

func (c *Client) readScale(ctx context.Context, namespace, name string) (read scale, err error) {
	err = conn.DoJSON(ctx, c.api, conn.Get("/apis/apps/v1/namespaces", namespace, name, "scale"), &read)
	return read, err
}

// endpointSlice is the part of one that is counted.
type endpointSlice struct {
	Endpoints []struct {
		TargetRef struct{ Name string }
		// Serving is the pod's own readiness even under publishNotReadyAddresses, as a quorum's Service has it.
		Conditions struct{ Serving, Terminating bool }
	}
}

// countEndpoints counts a Service's ready pods. It falls back on the Endpoints, which any kubelet may read.
func (c *Client) countEndpoints(ctx context.Context, service model.HealthyCount) (int, error) {
	ready, found := map[string]bool{}, false
	list := conn.Get("/apis/discovery.k8s.io/v1/namespaces", service.Namespace, "endpointslices").With(byLabel, "kubernetes.io/service-name="+service.Name)
	err := eachItem(ctx, c, list, pageSize, func(slice *endpointSlice) {
		found = true
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Serving && !endpoint.Conditions.Terminating && service.Includes(endpoint.TargetRef.Name) {
				ready[endpoint.TargetRef.Name] = true // a dual-stack pod is in two slices
			}
		}
	})
	if found || err != nil && !apierrors.IsForbidden(err) {
		return len(ready), err
	}
	var endpoints corev1.Endpoints //nolint:staticcheck // see above
	err = c.get(ctx, &endpoints, namespacesPath, service.Namespace, "endpoints", service.Name)
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			if address.TargetRef == nil || service.Includes(address.TargetRef.Name) {
				ready[address.IP] = true
			}
		}
	}
	return len(ready), err
}

// Recount counts a budget or a Service again.
func (c *Client) Recount(ctx context.Context, recount pass.Recount) pass.Recounted {
	count, replicas := recount.Count, 0
	for _, name := range count.Scales {
		scale, err := c.readScale(ctx, count.Namespace, name)
		if err != nil && !apierrors.IsNotFound(err) {
			return pass.Recounted{Problem: fmt.Sprintf("read %s: %s", name, conn.ErrorText(err))}
		}
		replicas += scale.Spec.Replicas
	}
	if count.Kind == model.BudgetCount {
		budgets, err := c.listBudgets(ctx, budgetsIn(count.Namespace).With(byField, "metadata.name="+count.Name))
		switch {
		case err != nil:
			return pass.Recounted{Problem: conn.ErrorText(err)}
		case len(budgets) == 0:
			return pass.Recounted{Gone: true}
		}
		count = budgetCount(budgets[0])
		count.Replicas = replicas
		return pass.Recounted{Count: count}
	}
	var err error
	if count.Healthy, err = c.countEndpoints(ctx, count); apierrors.IsNotFound(err) {
		return pass.Recounted{Gone: true}
	} else if err != nil {
		return pass.Recounted{Problem: conn.ErrorText(err)}
	}
	count.Expected = replicas
	return pass.Recounted{Count: count}
}
