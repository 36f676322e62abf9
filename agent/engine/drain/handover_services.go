package drain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// servicesTimeout is how long an eviction waits to hear which Services its pod backs.
const servicesTimeout = 2 * time.Second

// traffic is what one drain knows of the requests that a pod serves.
type traffic struct {
	lookUp  servicesLookUp
	askedAt time.Time
	// services and noReplacement are as in pass.Backend.
	services      []string
	noReplacement string
	// lag is how long requests may go on coming after a change of endpoints.
	lag time.Duration
	// sentIn is the start of the pause in which the pod's eviction was last sent.
	sentIn time.Time
	// heardAt is when a paused kubelet hears of its eviction.
	heardAt time.Time
}

type servicesLookUp int

const (
	servicesUnasked servicesLookUp = iota
	servicesAsked
	servicesKnown
	// servicesUnknown could not be listed, so that only the time limit ends the pod's handover.
	servicesUnknown
)

func (pod *pod) awaitedServices() (services []pass.AwaitEndpoint) {
	if pod.traffic.noReplacement != "" {
		return nil
	}
	for _, name := range pod.traffic.services {
		services = append(services, pass.AwaitEndpoint{Namespace: pod.Namespace, Service: name})
	}
	return services
}

// leavesServices reports whether the agent, in the kubelet's place, lets a pod leave its Services before it signals it.
func (h *handover) leavesServices(pod due) bool {
	situation := &h.run.situation
	inKubeletsPlace := pod.entry.StopsKubelet || situation.KubeletStopped
	// When all stop in place, the clients are going down too. Nothing is routed to the network tier but metrics.
	return inKubeletsPlace && pod.Ready && !situation.NoAPI && situation.InPlace == "" && pod.entry.Tier != model.Network
}

// awaitRoutes reports whether requests may still be routed to a pod that left its Services at leftAt. That never costs it grace.
func (pod due) awaitRoutes(p *pass.Pass, leftAt time.Time) bool {
	until := leftAt.Add(pod.traffic.lag)
	switch t := &pod.traffic; {
	case t.lookUp == servicesAsked:
		until = t.askedAt.Add(servicesTimeout)
	case t.lookUp == servicesUnasked, t.lookUp == servicesKnown && len(t.services) == 0:
		return false
	}
	return !p.DueOrWake(when.Earlier(until, pod.entry.LastFullGrace))
}

// findServices looks up the Services of pods that may serve requests as they stop, with one request for each namespace.
func (h *handover) findServices(p *pass.Pass, pods []due) {
	byNamespace := map[string][]model.Pod{}
	for _, pod := range pods {
		if pod.traffic.lookUp == servicesUnasked && (h.wantsHandover(pod, p.Now) || h.leavesServices(pod)) {
			pod.traffic.lookUp, pod.traffic.askedAt = servicesAsked, p.Now
			byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod.Pod)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		p.Do(pass.FindServices{Namespace: namespace, Pods: byNamespace[namespace]})
	}
}

func (h *handover) foundServices(p *pass.Pass, e pass.ServicesFound) {
	if h.run == nil {
		return
	}
	state := servicesKnown
	if failure := e.Failure; failure.Code != "" {
		state, failure.Text = servicesUnknown, "every ready pod is taken to serve requests: "+failure.Text
		p.WarnOnce(pass.NoteCause, &h.servicesFailure, failure)
	}
	for _, found := range e.Pods {
		if pod := h.pods.byUID[found.UID]; pod != nil {
			pod.traffic.lookUp, pod.traffic.services, pod.traffic.lag = state, found.Services, pass.RouteTime
			if found.Local {
				pod.traffic.lag = max(pass.RouteTime, h.options.Policy.MinHold)
			}
			pod.traffic.noReplacement = cmp.Or(pod.WhyNoReplacement(), found.NoReplacement)
		}
	}
}
