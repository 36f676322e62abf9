package drain

import (
	"maps"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// servicesTimeout is how long a pod waits to hear of its Services, which takes a few requests one after another.
const servicesTimeout = 4 * time.Second

// traffic is what one drain knows of the requests that a pod serves.
type traffic struct {
	// Backend is Unread until the look-up has worked.
	model.Backend
	lookUp  servicesLookUp
	askedAt time.Time
	// early is true until the answer is needed.
	early bool
	// waitsSince is when the pod began to wait for other pods' pause.
	waitsSince time.Time
	// sentIn is the start of the pause in which the pod's eviction was last sent.
	sentIn time.Time
	// heardAt is when a paused kubelet hears of its eviction.
	heardAt time.Time
}

type servicesLookUp int

const (
	servicesUnasked servicesLookUp = iota
	servicesAsked
	servicesAnswered
)

// pending reports whether the look-up is still worth waiting for.
func (t *traffic) pending(now time.Time) bool {
	return t.lookUp == servicesUnasked || t.lookUp == servicesAsked && now.Before(t.askedAt.Add(servicesTimeout))
}

// routeTime is how long requests may go on coming to a pod after a change of endpoints.
func (h *handover) routeTime(pod *pod) time.Duration {
	return h.run.situation.RouteTime(h.options.Policy, pod.traffic.Backend)
}

func (pod *pod) services() (services []pass.FollowEndpoints) {
	for _, name := range pod.traffic.Services {
		services = append(services, pass.FollowEndpoints{Namespace: pod.Namespace, Service: name})
	}
	return services
}

// leavesServices reports whether the agent, in the kubelet's place, lets a pod leave its Services before it signals it.
func (h *handover) leavesServices(pod due) bool {
	situation := &h.run.situation
	inKubeletsPlace := pod.entry.StopsKubelet || situation.KubeletStopped
	// When all stop in place, the clients are going down too. The service proxy's own Service is for its metrics.
	return inKubeletsPlace && pod.Ready && !situation.NoAPI && situation.InPlace == "" && !pod.ServiceProxy()
}

// routedUntil is when requests stop coming to a pod that left its Services at leftAt, as far as its grace leaves time to wait for that.
func (h *handover) routedUntil(pod due, leftAt time.Time) time.Time {
	until := leftAt.Add(h.routeTime(pod.pod))
	switch t := &pod.traffic; {
	case t.lookUp == servicesAsked:
		until = t.askedAt.Add(servicesTimeout)
	case len(t.Services) == 0 && !t.Unread:
		return time.Time{}
	}
	return when.Earlier(until, pod.entry.RoutedBy)
}

// findServices looks up the Services of pods that may serve requests as they stop, with one effect for each namespace.
// An early look-up goes beside the cordon, and is made again if it has failed by the time that it is needed.
func (h *handover) findServices(p *pass.Pass, pods []due, early bool) {
	byNamespace := map[string][]model.Pod{}
	for _, pod := range pods {
		t := &pod.traffic
		if !early && t.early && t.Unread && !t.pending(p.Now) {
			t.lookUp = servicesUnasked
		}
		t.early = t.early && early
		if t.lookUp == servicesUnasked && (h.wants(pod, p.Now) || h.leavesServices(pod)) {
			t.Backend, t.lookUp, t.askedAt, t.early = model.UnreadBackend(&pod.Pod), servicesAsked, p.Now, early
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
	for _, found := range e.Pods {
		pod := h.pods.byUID[found.UID]
		if pod == nil || found.Unread && pod.traffic.lookUp == servicesAnswered {
			continue
		}
		pod.traffic.Backend, pod.traffic.lookUp = found, servicesAnswered
		if failure := e.Failure; failure.Code != "" && !pod.traffic.early {
			failure.Text = "a handover cannot tell what the pods serve: " + failure.Text
			p.WarnOnce(pass.NoteCause, &h.servicesFailure, failure)
		}
	}
}
