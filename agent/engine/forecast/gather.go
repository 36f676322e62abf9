package forecast

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// Cluster is the part of the API server that a forecast reads.
type Cluster interface {
	Pods(ctx context.Context) ([]*model.Pod, error)
	Budgets(ctx context.Context, namespace string) ([]model.Budget, error)
	OnlyNode(ctx context.Context) bool
	FindServices(ctx context.Context, find pass.FindServices) pass.ServicesFound
	HasBalancer(ctx context.Context) (bool, error)
	SurgeObstacle(ctx context.Context, pod *model.Pod) string
	ResolveVolumes(ctx context.Context, pod pass.ResolveVolumes) pass.VolumesResolved
}

// Gather reads the facts that the cluster holds. Those about the host and the
// settings are left for the caller.
func Gather(ctx context.Context, cluster Cluster, node *model.Node) (Facts, error) {
	pods, err := cluster.Pods(ctx)
	if err != nil {
		return Facts{}, err
	}
	facts := factsOf(node)
	facts.OnlyNode, facts.Pods = cluster.OnlyNode(ctx), pods
	byNamespace := map[string][]model.Pod{}
	for _, pod := range pods {
		byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], *pod)
	}
	namespaces := slices.Sorted(maps.Keys(byNamespace))
	for _, namespace := range namespaces {
		budgets, err := cluster.Budgets(ctx, namespace)
		if err != nil {
			facts.BudgetsUnknown = err.Error()
			break
		}
		facts.Budgets = append(facts.Budgets, budgets...)
	}
	facts.Backends, facts.SurgeObstacles = map[string]model.Backend{}, map[string]string{}
	for _, namespace := range namespaces {
		found := cluster.FindServices(ctx, pass.FindServices{Namespace: namespace, Pods: byNamespace[namespace]})
		facts.ServicesUnknown = cmp.Or(facts.ServicesUnknown, found.Failure.Text)
		for _, backend := range found.Pods {
			facts.Backends[backend.UID] = backend
		}
	}
	facts.Balanced, err = cluster.HasBalancer(ctx)
	facts.ServicesUnknown = cmp.Or(facts.ServicesUnknown, textOf(err))
	for i, pod := range pods {
		if len(pod.Claims) > 0 && cluster.ResolveVolumes(ctx, pass.ResolveVolumes{Namespace: pod.Namespace, Claims: pod.Claims}).Local {
			pods[i] = new(*pod)
			pods[i].LocalVolume = true
		}
		if pod.WantsSurge() {
			facts.SurgeObstacles[pod.UID] = cluster.SurgeObstacle(ctx, pod)
		}
	}
	return facts, nil
}

// factsOf returns what the Node itself shows.
func factsOf(node *model.Node) Facts {
	facts := Facts{Node: node.Name, ControlPlane: node.ControlPlane, ChecksKubelet: node.ChecksKubelet()}
	if node.KubeletEmbedded {
		facts.NoHandover = "the kubelet is not a process of its own, so it cannot be paused alone"
	}
	return facts
}
