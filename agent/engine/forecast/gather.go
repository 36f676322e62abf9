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
	facts.Pods, facts.Backends, facts.SurgeObstacles = pods, map[string]model.Backend{}, map[string]string{}
	byNamespace := map[string][]model.Pod{}
	for _, pod := range pods {
		byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], *pod)
	}
	reads := []read{func() (store func()) {
		only := cluster.OnlyNode(ctx)
		return func() { facts.OnlyNode = only }
	}}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		reads = append(reads, facts.readBudgets(ctx, cluster, namespace), facts.readServices(ctx, cluster, namespace, byNamespace[namespace]))
	}
	reads = append(reads, func() (store func()) {
		balanced, err := cluster.HasBalancer(ctx)
		return func() { facts.Balanced, facts.ServicesUnknown = balanced, cmp.Or(facts.ServicesUnknown, textOf(err)) }
	})
	for i, pod := range pods {
		if len(pod.Claims) > 0 || pod.WantsSurge() {
			reads = append(reads, facts.readPod(ctx, cluster, i))
		}
	}
	readTogether(reads)
	return facts, nil
}

// A read asks the cluster, and returns what stores the answer.
type read func() (store func())

// readTogether has several reads under way at once, since a node can have pods of a hundred
// namespaces. It stores the answers in the order of the reads, so that timing decides nothing.
func readTogether(reads []read) {
	const atOnce = 16
	stores, slots := make([]func(), len(reads)), make(chan struct{}, atOnce)
	for i, read := range reads {
		slots <- struct{}{}
		go func() {
			stores[i] = read()
			<-slots
		}()
	}
	for range atOnce {
		slots <- struct{}{} // all are free only once every read has ended
	}
	for _, store := range stores {
		store()
	}
}

func (f *Facts) readBudgets(ctx context.Context, cluster Cluster, namespace string) read {
	return func() (store func()) {
		budgets, err := cluster.Budgets(ctx, namespace)
		return func() {
			if f.BudgetsUnknown = cmp.Or(f.BudgetsUnknown, textOf(err)); f.BudgetsUnknown == "" {
				f.Budgets = append(f.Budgets, budgets...)
			}
		}
	}
}

func (f *Facts) readServices(ctx context.Context, cluster Cluster, namespace string, pods []model.Pod) read {
	return func() (store func()) {
		found := cluster.FindServices(ctx, pass.FindServices{Namespace: namespace, Pods: pods})
		return func() {
			f.ServicesUnknown = cmp.Or(f.ServicesUnknown, found.Failure.Text)
			for _, backend := range found.Pods {
				f.Backends[backend.UID] = backend
			}
		}
	}
}

// readPod looks at the volumes of one of f.Pods, and at whether it could surge.
func (f *Facts) readPod(ctx context.Context, cluster Cluster, i int) read {
	return func() (store func()) {
		pod, obstacle := *f.Pods[i], ""
		pod.LocalVolume = cluster.ResolveVolumes(ctx, pass.ResolveVolumes{Namespace: pod.Namespace, Claims: pod.Claims}).Local || pod.LocalVolume
		if pod.WantsSurge() {
			obstacle = cluster.SurgeObstacle(ctx, &pod)
		}
		return func() {
			if f.Pods[i] = &pod; pod.WantsSurge() {
				f.SurgeObstacles[pod.UID] = obstacle
			}
		}
	}
}

// factsOf returns what the Node itself shows.
func factsOf(node *model.Node) Facts {
	facts := Facts{Node: node.Name, ControlPlane: node.ControlPlane, ChecksKubelet: node.ChecksKubelet()}
	if node.KubeletEmbedded {
		facts.NoHandover = "the kubelet is not a process of its own, so it cannot be paused alone"
	}
	return facts
}
