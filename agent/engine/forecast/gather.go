package forecast

import (
	"cmp"
	"context"
	"fmt"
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
	ReadyElsewhere(ctx context.Context, service pass.AwaitEndpoint) (bool, error)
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
	facts := Facts{Node: node.Name, ControlPlane: node.ControlPlane, OnlyNode: cluster.OnlyNode(ctx), Pods: pods}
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
	facts.Backends, facts.SurgeObstacles = map[string]Backend{}, map[string]string{}
	for _, namespace := range namespaces {
		facts.gatherBackends(ctx, cluster, pass.FindServices{Namespace: namespace, Pods: byNamespace[namespace]})
	}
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

// gatherBackends reads the endpoints of each Service once. One that it cannot read counts as served elsewhere.
func (f *Facts) gatherBackends(ctx context.Context, cluster Cluster, find pass.FindServices) {
	found := cluster.FindServices(ctx, find)
	f.ServicesUnknown = cmp.Or(f.ServicesUnknown, found.Failure.Text)
	alone := map[string]bool{}
	for _, pod := range found.Pods {
		backend := Backend{Backend: pod}
		for _, name := range pod.Services {
			if _, read := alone[name]; !read {
				ready, err := cluster.ReadyElsewhere(ctx, pass.AwaitEndpoint{Namespace: find.Namespace, Service: name})
				alone[name] = err == nil && !ready
				if err != nil {
					f.ServicesUnknown = cmp.Or(f.ServicesUnknown, fmt.Sprintf("cannot read the endpoints of %s/%s: %v", find.Namespace, name, err))
				}
			}
			backend.Alone = backend.Alone || alone[name]
		}
		f.Backends[pod.UID] = backend
	}
}
