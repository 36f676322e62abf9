// Package fleetplan says which workloads a shutdown would harm or be held up by, on
// many nodes at once. Every finding is from package dryrun's forecast for one node
// that goes down alone. It is pure: it is handed one listing of the cluster.
package fleetplan

import (
	"slices"

	"bowout/agent/dryrun"
	"bowout/agent/plan"
	"bowout/internal/node"
)

// Name identifies an object of a known kind.
type Name struct{ Namespace, Name string }

// Service is what decides which pods get a Service's requests.
type Service struct {
	Namespace, Name string
	Selector        map[string]string
	// Local is true for externalTrafficPolicy: Local, and RoutesUnready for publishNotReadyAddresses.
	Local, RoutesUnready bool
}

func (s *Service) selects(labels map[string]string) bool {
	for key, value := range s.Selector {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return len(s.Selector) > 0
}

// Cluster is one listing of the cluster.
type Cluster struct {
	// Nodes are those to plan for. Pods are those of every node.
	Nodes    []*node.Node
	OnlyNode bool
	Pods     []*plan.Pod
	Budgets  []dryrun.Budget
	Services []Service
	Claims   map[Name]plan.Claim
	// Recreates is true of a Deployment whose strategy is Recreate.
	Recreates map[Name]bool
	// BudgetsUnknown is why the budgets are incomplete, and ServicesUnknown why the three after them are.
	BudgetsUnknown, ServicesUnknown error
}

// Index answers from a listing what dryrun.Gather asks the API server.
type Index struct {
	cluster           Cluster
	podsOn            map[string][]*plan.Pod
	budgets, services selectors
	// servedFrom names, for each Service, up to two nodes that have an endpoint of it.
	servedFrom [][]string
}

// NewIndex takes time in proportion to the size of the listing.
func NewIndex(cluster Cluster) *Index {
	x := &Index{
		cluster: cluster, podsOn: map[string][]*plan.Pod{}, servedFrom: make([][]string, len(cluster.Services)),
		budgets:  newSelectors(cluster.Budgets, func(b dryrun.Budget) (string, map[string]string) { return b.Namespace, b.MatchLabels }),
		services: newSelectors(cluster.Services, func(s Service) (string, map[string]string) { return s.Namespace, s.Selector }),
	}
	for _, pod := range cluster.Pods {
		x.podsOn[pod.Node] = append(x.podsOn[pod.Node], pod)
		for _, i := range x.servicesOf(pod) {
			routed := pod.Ready && !pod.Terminating() || cluster.Services[i].RoutesUnready && !pod.Finished && !pod.Started.IsZero()
			if nodes := x.servedFrom[i]; routed && len(nodes) < 2 && !slices.Contains(nodes, pod.Node) {
				x.servedFrom[i] = append(nodes, pod.Node)
			}
		}
	}
	return x
}

func (x *Index) servicesOf(pod *plan.Pod) []int {
	return slices.DeleteFunc(x.services.candidates(pod), func(i int) bool { return !x.cluster.Services[i].selects(pod.Labels) })
}

// Facts are those that the cluster holds for one node, as from dryrun.Gather.
func (x *Index) Facts(n *node.Node) dryrun.Facts {
	facts := dryrun.Facts{
		Node: n.Name, ControlPlane: n.ControlPlane, OnlyNode: x.cluster.OnlyNode, Pods: x.podsOn[n.Name],
		Backends: map[string]dryrun.Backend{}, SurgeObstacles: map[string]string{},
		BudgetsUnknown: textOf(x.cluster.BudgetsUnknown), ServicesUnknown: textOf(x.cluster.ServicesUnknown),
	}
	var budgets []int
	for _, pod := range facts.Pods {
		budgets = append(budgets, x.budgets.candidates(pod)...)
		facts.Backends[pod.UID] = x.backend(pod)
		if pod.WantsSurge() {
			facts.SurgeObstacles[pod.UID] = x.obstacle(pod)
		}
	}
	slices.Sort(budgets)
	for _, i := range slices.Compact(budgets) {
		facts.Budgets = append(facts.Budgets, x.cluster.Budgets[i])
	}
	return facts
}

func (x *Index) backend(pod *plan.Pod) (backend dryrun.Backend) {
	backend.UID = pod.UID
	for _, i := range x.servicesOf(pod) {
		service := &x.cluster.Services[i]
		backend.Services, backend.Local = append(backend.Services, service.Name), backend.Local || service.Local
		backend.Alone = backend.Alone || !slices.ContainsFunc(x.servedFrom[i], func(name string) bool { return name != pod.Node })
	}
	if len(backend.Services) > 0 {
		backend.NoReplacement = x.obstacle(pod)
	}
	return backend
}

func (x *Index) obstacle(pod *plan.Pod) string {
	return pod.ReplacementObstacle(
		func(claim string) plan.Claim { return x.cluster.Claims[Name{pod.Namespace, claim}] },
		func(deployment string) bool { return x.cluster.Recreates[Name{pod.Namespace, deployment}] })
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
