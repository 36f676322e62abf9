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

// wantsHandover reports whether a pod's eviction should come in a pause, as far as is known.
func (d *Drainer) wantsHandover(pod due, now time.Time) bool {
	r := d.run
	possible := d.options.Policy.Handover > 0 && !r.noHandover && !r.situation.KubeletShutdown && !pod.entry.StopsKubelet && !r.takeover.kubeletStopped()
	serves := pod.Ready && (pod.traffic.lookUp != servicesKnown || len(pod.traffic.services) > 0)
	// A dry run cannot tell when these would pass.
	opaque := slices.Contains([]pass.AnswerKind{pass.Forbidden, pass.Deferred, pass.TwoBudgets, pass.NotStopping}, pod.status.Answer)
	hasTime := !r.hard() || pod.entry.LastFullGrace.Sub(now) >= pass.ShortestPause
	return possible && serves && !opaque && hasTime
}

// leavesServices reports whether the agent, in the kubelet's place, lets a pod leave its Services before it signals it.
func (d *Drainer) leavesServices(pod due) bool {
	t := &d.run.takeover
	inKubeletsPlace := pod.entry.StopsKubelet || t.kubeletStopped()
	// When all stop in place, the clients are going down too. Nothing is routed to the network tier but metrics.
	return inKubeletsPlace && pod.Ready && !t.offline && d.run.situation.InPlace == "" && pod.entry.Tier != model.Network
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
func (d *Drainer) findServices(p *pass.Pass, pods []due) {
	byNamespace := map[string][]model.Pod{}
	for _, pod := range pods {
		if pod.traffic.lookUp == servicesUnasked && (d.wantsHandover(pod, p.Now) || d.leavesServices(pod)) {
			pod.traffic.lookUp, pod.traffic.askedAt = servicesAsked, p.Now
			byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod.Pod)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		p.Do(pass.FindServices{Namespace: namespace, Pods: byNamespace[namespace]})
	}
}

func (d *Drainer) foundServices(p *pass.Pass, e pass.ServicesFound) {
	if d.run == nil {
		return
	}
	state := servicesKnown
	if failure := e.Failure; failure.Code != "" {
		state, failure.Text = servicesUnknown, "every ready pod is taken to serve requests: "+failure.Text
		p.WarnOnce(pass.NoteCause, &d.run.servicesFailure, failure)
	}
	for _, found := range e.Pods {
		if pod := d.pods.byUID[found.UID]; pod != nil {
			pod.traffic.lookUp, pod.traffic.services, pod.traffic.lag = state, found.Services, pass.RouteTime
			if found.Local {
				pod.traffic.lag = max(pass.RouteTime, d.options.Policy.MinHold)
			}
			pod.traffic.noReplacement = cmp.Or(pod.WhyNoReplacement(), found.NoReplacement)
		}
	}
}

// handOver pauses the kubelet for pods whose eviction is due. others are all the pods whose turn has come.
func (d *Drainer) handOver(p *pass.Pass, pods, others []due) {
	awaitsServices := func(pod due) bool {
		return pod.traffic.lookUp == servicesAsked && !p.DueOrWake(pod.traffic.askedAt.Add(servicesTimeout))
	}
	// One pause serves all the pods whose dry runs pass together, and the kubelet must hear of any other request first.
	awaitsAnswer := func(pod due) bool {
		return pod.state == requested && !p.DueOrWake(pod.requests.sent.Add(burstTime))
	}
	if len(pods) == 0 {
		return
	}
	limit := p.Now.Add(d.options.Policy.Handover)
	for _, pod := range pods {
		if d.run.hard() {
			limit = when.Earlier(limit, pod.entry.LastFullGrace.Add(-pass.ResumeTime))
			p.WakeAt(pod.entry.LastFullGrace.Add(time.Millisecond - pass.ShortestPause)) // from then it is evicted with none
		}
	}
	// No other request goes during the pause, so it ends before any is overdue.
	for _, pod := range others {
		lastSafe := pod.entry.LastSafe
		if pod.state >= accepted || !lastSafe.After(p.Now) || d.wantsHandover(pod, p.Now) && pod.requests.budget == nil {
			continue
		}
		if lastSafe.Sub(p.Now) < pass.ShortestPause {
			p.WakeAt(lastSafe.Add(time.Millisecond))
			return
		}
		limit = when.Earlier(limit, lastSafe)
	}
	// Such a pod has signals still to come, and the kubelet would take their delay out of its grace.
	// The wait has a limit, or one slow pod would use up the time that others' budgets need.
	awaitsSignal := func(pod *pod) bool {
		until := pod.GraceEnds.Add(-max(0, pod.Granted-d.options.Policy.Handover))
		return pod.state == stopping && (pod.HasPreStop || len(pod.Sidecars) > 0) && !p.DueOrWake(until)
	}
	if !slices.ContainsFunc(pods, awaitsServices) && !slices.ContainsFunc(others, awaitsAnswer) && !slices.ContainsFunc(d.pods.live, awaitsSignal) {
		d.pause.begin(p, d.run, pods, limit)
	}
}
