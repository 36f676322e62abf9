package model

import (
	"slices"
	"strings"
)

// Service is what decides which pods get a Service's requests.
type Service struct {
	Namespace, Name string
	// Selector is empty if no eviction changes where its requests go.
	Selector map[string]string
	// PortNames are its target ports, if all of them are names. A pod must have one.
	PortNames []string
	// Local is true for externalTrafficPolicy: Local, and Balanced for the type LoadBalancer.
	Local, Balanced bool
	// Endpoints leaves out the pods that are terminating. Unread is true if they could not be read.
	Endpoints []Endpoint
	Unread    bool
}

// Endpoint is a pod behind a Service.
type Endpoint struct {
	Pod, Node string
	Ready     bool
}

// Selects reports whether the Service's selector matches these labels.
func (s *Service) Selects(labels map[string]string) bool {
	for key, value := range s.Selector {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return len(s.Selector) > 0
}

// Routes reports whether the Service sends requests to a pod while that is ready.
func (s *Service) Routes(pod *Pod) bool {
	hasPort := len(s.PortNames) == 0 || slices.ContainsFunc(s.PortNames, func(name string) bool { return slices.Contains(pod.PortNames, name) })
	return hasPort && s.Selects(pod.Labels)
}

// ServedElsewhere reports whether the Service has a ready endpoint on another node.
func (s *Service) ServedElsewhere(node string) bool {
	return slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Ready && e.Node != node })
}

// Backend is what is known of the requests that a pod serves.
type Backend struct {
	UID      string
	Services []string
	// Local is true if one of them takes outside traffic only on nodes that run its pods,
	// so that a load balancer must follow the pod.
	Local bool
	// Alone is true if one of them has no ready endpoint on another node, and Only if none has any ready endpoint but this pod.
	Alone, Only bool
	// Unread is true if the Services or their endpoints could not be read.
	Unread bool
	// Sole is true unless they show another pod of the same controller. Strategy is read only then.
	Sole     bool
	Strategy Strategy
	// Unbudgeted is true if no disruption budget selects the pod, and that is known.
	Unbudgeted bool
	// NoReplacement says why none can be ready elsewhere while the pod lives, if that is known.
	NoReplacement string
}

// AwaitsReplacement reports whether requests may have nowhere else to go until a replacement is ready, and one can be.
func (b *Backend) AwaitsReplacement() bool { return b.NoReplacement == "" && (b.Alone || b.Unread) }

// UnreadBackend stands for a pod whose Services are not known.
func UnreadBackend(pod *Pod) Backend {
	return Backend{UID: pod.UID, Unread: true, Sole: true, NoReplacement: pod.WhyNoReplacement()}
}

// BackendOf describes a pod from the Services that route to it.
func BackendOf(pod *Pod, services []*Service, objects Objects) Backend {
	if len(services) == 0 {
		return Backend{UID: pod.UID}
	}
	backend := Backend{UID: pod.UID, Only: true, Sole: true, NoReplacement: pod.ReplacementObstacle(objects)}
	// The API server cuts the prefix of a generated name.
	const longestPrefix = 58
	prefix := pod.Owner.Name + "-"
	prefix = prefix[:min(len(prefix), longestPrefix)]
	for _, s := range services {
		backend.Services, backend.Local, backend.Unread = append(backend.Services, s.Name), backend.Local || s.Local, backend.Unread || s.Unread
		backend.Alone = backend.Alone || !s.Unread && !s.ServedElsewhere(pod.Node)
		backend.Only = backend.Only && !s.Unread && !slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Ready && e.Pod != pod.Name })
		backend.Sole = backend.Sole && !slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Pod != pod.Name && strings.HasPrefix(e.Pod, prefix) })
	}
	if name := pod.Deployment(); name != "" && backend.Sole && backend.NoReplacement == "" {
		backend.Strategy = objects.Strategy(name)
	}
	return backend
}
