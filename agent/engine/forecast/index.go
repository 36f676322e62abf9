package forecast

import (
	"cmp"
	"math"
	"slices"

	"bowout/agent/model"
	"bowout/agent/sorting"
)

// Index answers from a listing what Gather asks the API server.
type Index struct {
	cluster           model.Listing
	podsOn            map[string][]*model.Pod
	budgets, services selectors
	// endpoints are those of each of the listing's Services.
	endpoints []endpoints
	balanced  bool
}

// NewIndex takes time in proportion to the size of the listing.
func NewIndex(cluster model.Listing) *Index {
	balanced := slices.ContainsFunc(cluster.Services, func(s model.Service) bool { return s.Balanced })
	// One with no selector demands nothing, and would be tried on every pod of its namespace.
	cluster.Services = slices.DeleteFunc(slices.Clone(cluster.Services), func(s model.Service) bool { return len(s.Selector) == 0 })
	x := &Index{
		cluster: cluster, podsOn: map[string][]*model.Pod{}, balanced: balanced, endpoints: make([]endpoints, len(cluster.Services)),
		budgets:  newSelectors(cluster.Budgets, func(b model.Budget) (string, []model.LabelDemand) { return b.Namespace, b.Demands }),
		services: newSelectors(cluster.Services, func(s model.Service) (string, []model.LabelDemand) { return s.Namespace, model.DemandsOf(s.Selector) }),
	}
	for _, pod := range cluster.Pods {
		x.podsOn[pod.Node] = append(x.podsOn[pod.Node], pod)
		if pod.Terminating() || pod.Finished || pod.Node == "" {
			continue
		}
		for _, i := range x.routesTo(pod) {
			x.endpoints[i].add(pod)
		}
	}
	for i := range x.endpoints {
		sorting.By(x.endpoints[i].byName, func(a, b *model.Pod) int { return cmp.Compare(a.Name, b.Name) })
	}
	return x
}

// routesTo returns the positions of a pod's Services.
func (x *Index) routesTo(pod *model.Pod) []int {
	return slices.DeleteFunc(x.services.candidates(pod), func(i int) bool { return !x.cluster.Services[i].Routes(pod) })
}

func (x *Index) servicesOf(pod *model.Pod) (services []*model.Service) {
	for _, i := range x.routesTo(pod) {
		service := x.cluster.Services[i]
		service.Endpoints = x.endpoints[i].telling(pod)
		services = append(services, &service)
	}
	return services
}

// endpoints are the pods behind a Service.
type endpoints struct {
	byName []*model.Pod
	// ready has the first two that are, and the first that is on another node than the first.
	ready []*model.Pod
}

func (e *endpoints) add(pod *model.Pod) {
	e.byName = append(e.byName, pod)
	if pod.Ready && (len(e.ready) < 2 || len(e.ready) == 2 && pod.Node != e.ready[0].Node) {
		e.ready = append(e.ready, pod)
	}
}

// telling returns the few from which model.BackendOf learns as much as from all: some that are
// ready, and those named most like the pod's controller. A Service can select a whole namespace.
func (e *endpoints) telling(pod *model.Pod) (few []model.Endpoint) {
	at, _ := slices.BinarySearchFunc(e.byName, pod.Owner.Name+"-", func(p *model.Pod, name string) int { return cmp.Compare(p.Name, name) })
	for _, p := range slices.Concat(e.ready, e.byName[max(at-2, 0):min(at+2, len(e.byName))]) {
		few = append(few, model.Endpoint{Pod: p.Name, Node: p.Node, Ready: p.Ready})
	}
	return few
}

// Facts are those that the cluster holds for one node, as from Gather.
func (x *Index) Facts(n *model.Node) Facts {
	facts := factsOf(n)
	facts.OnlyNode, facts.Pods, facts.Balanced = x.cluster.OnlyNode, x.podsOn[n.Name], x.balanced
	facts.Backends, facts.SurgeObstacles = map[string]model.Backend{}, map[string]string{}
	facts.BudgetsUnknown, facts.ServicesUnknown = textOf(x.cluster.BudgetsUnknown), textOf(x.cluster.ServicesUnknown)
	var budgets []int
	for _, pod := range facts.Pods {
		budgets = append(budgets, x.budgets.candidates(pod)...)
		facts.Backends[pod.UID] = model.BackendOf(pod, x.servicesOf(pod), x.objects(pod.Namespace))
		if pod.WantsSurge() {
			facts.SurgeObstacles[pod.UID] = pod.SurgeObstacle(x.objects(pod.Namespace))
		}
	}
	slices.Sort(budgets)
	for _, i := range slices.Compact(budgets) {
		facts.Budgets = append(facts.Budgets, x.cluster.Budgets[i])
	}
	return facts
}

func (x *Index) objects(namespace string) model.Objects {
	return model.Objects{
		Claim: func(name string) model.VolumeClaim {
			return x.cluster.Claims[model.ObjectName{Namespace: namespace, Name: name}]
		},
		Strategy: func(name string) model.Strategy {
			return x.cluster.Strategies[model.ObjectName{Namespace: namespace, Name: name}]
		},
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// label is a key in a namespace, with one value or with any. With no key it stands for the whole namespace.
type label struct {
	namespace, key, value string
	anyValue              bool
}

// labelsMeeting lists the labels of which a pod must have one to meet a demand.
func labelsMeeting(namespace string, demand model.LabelDemand) (labels []label) {
	if len(demand.Values) == 0 {
		return []label{{namespace: namespace, key: demand.Key, anyValue: true}}
	}
	for _, value := range demand.Values {
		labels = append(labels, label{namespace: namespace, key: demand.Key, value: value})
	}
	return labels
}

// selectors files each object of a list, by its position, under the rarest demand of its
// selector. To try every selector on every pod would take minutes in a large namespace.
type selectors map[label][]int

func newSelectors[T any](objects []T, demandsOf func(T) (namespace string, demands []model.LabelDemand)) selectors {
	demanded := map[label]int{}
	for _, object := range objects {
		namespace, demands := demandsOf(object)
		for _, demand := range demands {
			for _, l := range labelsMeeting(namespace, demand) {
				demanded[l]++
			}
		}
	}
	filed := selectors{}
	for i, object := range objects {
		namespace, demands := demandsOf(object)
		rarest, least := []label{{namespace: namespace}}, math.MaxInt
		for _, demand := range demands {
			labels, sharers := labelsMeeting(namespace, demand), 0
			for _, l := range labels {
				sharers += demanded[l]
			}
			if sharers < least {
				rarest, least = labels, sharers
			}
		}
		for _, l := range rarest {
			filed[l] = append(filed[l], i)
		}
	}
	return filed
}

// candidates are the positions of all objects that select a pod, and perhaps of some that do not.
func (s selectors) candidates(pod *model.Pod) (found []int) {
	found = append(found, s[label{namespace: pod.Namespace}]...)
	for key, value := range pod.Labels {
		found = append(found, s[label{namespace: pod.Namespace, key: key, value: value}]...)
		found = append(found, s[label{namespace: pod.Namespace, key: key, anyValue: true}]...)
	}
	return found
}
