package drain

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	// leastSilence is the shortest that is taken for a lost API server, when time is short.
	leastSilence = 2 * time.Second
	// answerTimeout is how long the API server is waited for where a pod can do without it.
	answerTimeout = time.Second
)

// takeoverState is how far a run has come with having the kubelet stopped.
type takeoverState int

const (
	takeoverUntried takeoverState = iota
	// takeoverRequested has asked, or is about to.
	takeoverRequested
	takeoverDone
	takeoverFailed
)

// takeover stops the kubelet and does its work. Of a pod it owns host, object and termination.
type takeover struct {
	*shared
	handover *handover
	kubelet  kubelet
	attempt
}

func (t *takeover) endRun(p *pass.Pass) {
	if t.watched != nil {
		p.Do(pass.AwaitStopped{})
	}
	t.attempt = attempt{}
}

// attempt is one run's use of the kubelet's place.
type attempt struct {
	// all is the state for stopping every pod in place. rest is for all other needs:
	// kept pods, the per-node tiers, evictions that the kubelet has not acted on, and pods that it would only tear down.
	all, rest takeoverState
	// why is the reason to stop every pod in place.
	why   string
	costs model.KubeletCosts
	// preparedAt is when the writes began that must precede the loss of the API connection.
	preparedAt time.Time
	// askedAt is when the kubelet was first asked to stop, and since when a takeover last worked.
	askedAt, since time.Time
	// offline is true if the kubelet's stop has cut the way to the API server.
	offline bool
	// lastSafe is the earliest last safe moment among the pods that were due in the last pass.
	lastSafe time.Time
	// evictBy is that among the workloads that were still to be evicted, or zero if none was.
	evictBy time.Time
	// watched are the UIDs of the pods whose exit the host was last asked to report.
	watched []string
	// early is true while the kubelet's stop is asked for only to save time, and triedEarly from then on.
	early, triedEarly bool
	// givenUp names the volumes that were still in use when the kubelet was stopped, once it has been.
	givenUp []string
}

// cutsConnection reports whether the loss of the API server is, or is about to be, the agent's own doing.
func (t *takeover) cutsConnection() bool {
	return t.kubelet.held && t.offline || t.kubelet.asking && t.costs.API
}

// needsNoAPI reports whether the pods that are left can be stopped whatever becomes of the API server.
func (t *takeover) needsNoAPI() bool { return t.all == takeoverDone || t.offline }

func (t *takeover) underWay() bool { return t.all == takeoverRequested || t.rest == takeoverRequested }

// follow takes in a plan.
func (t *takeover) follow(p *pass.Pass, in input) {
	t.lastSafe, t.evictBy = time.Time{}, time.Time{}
	for _, pod := range t.run.due {
		t.lastSafe = when.Soonest(t.lastSafe, pod.entry.LastSafe)
	}
	for _, pod := range t.run.planned {
		if pod.awaited() && !pod.host.asked && t.beganAt(pod.pod, in.view, p.Now).IsZero() {
			t.lastSafe = when.Soonest(t.lastSafe, pod.entry.LastSafe)
		}
		if pod.evictable() && !pod.state.granted() && pod.entry.Tier < model.Daemons {
			t.evictBy = when.Soonest(t.evictBy, pod.entry.LastSafe)
		}
	}
	if !t.kubeletStopped() && t.rest == takeoverUntried && t.kubeletStalled(p, in) {
		p.WakeAt(p.Now.Add(time.Millisecond)) // the verdicts that show it came after this pass's look
	}
}

func (t *takeover) kubeletStopped() bool { return t.all == takeoverDone || t.rest == takeoverDone }

// inPlace is why all pods are stopped in place, once they are.
func (t *takeover) inPlace() string {
	if t.all != takeoverDone {
		return ""
	}
	return t.why
}

// followConnection also notices a connection that died with the kubelet although that was not foreseen.
func (t *takeover) followConnection(view pass.View) {
	diedWithIt := view.Lost.Code != "" && view.SilentSince.After(t.askedAt) && view.SilentSince.Before(t.since.Add(answerTimeout))
	t.offline = t.kubeletStopped() && (t.costs.API || diedWithIt)
}

// takeOverIfNeeded has the kubelet stopped for the reasons that no single pod gives, and reports
// whether the run must wait for that before it asks anything of a pod. fresh is true as the
// shutdown begins, which may be after a notice's drain has finished.
func (t *takeover) takeOverIfNeeded(p *pass.Pass, in input, fresh bool) (wait bool) {
	r, k := t.run, &t.kubelet
	if !r.hard() || t.options.Policy.InPlace == "" {
		return false
	}
	t.followConnection(in.view)
	open := r.outcome == "" || fresh
	if t.all == takeoverUntried && !r.signal.IsZero() && open {
		if t.why = t.reasonForAll(p, in); t.why != "" {
			t.all = takeoverRequested
		} else if r.outcome == "" && t.awaitNodeCount(p) {
			return true
		}
	}
	// A kubelet that was stopped before the run would act on no eviction.
	leftStopped := k.held && k.holder == nil && !r.signal.IsZero()
	if t.rest == takeoverUntried && !t.kubeletStopped() && t.all != takeoverRequested && (leftStopped || open && t.kubeletStalled(p, in)) {
		if t.costs.API && !leftStopped && !t.handover.off {
			t.handover.off = true // pods that wait for a pause get this pass to be evicted in, before the connection goes
			return false
		}
		t.rest = takeoverRequested
	}
	if t.underWay() {
		t.requestTakeover(p, in)
		return true
	}
	return false
}

func (t *takeover) reasonForAll(p *pass.Pass, in input) string {
	lost := false
	if !in.view.SilentSince.IsZero() && !t.offline {
		lost = p.DueOrWake(t.lostAt(in.view, p.Now))
	}
	situation := plan.Drain{Shutdown: true, PowerCut: in.demand.PowerCut, OnlyNode: t.run.count == onlyNode}
	why := situation.WhyAllInPlace(t.options.Policy, lost)
	// With no list, only the runtime can name the pods.
	if resumed := t.kubelet.recalledAll || t.offline && !in.view.EverListed; resumed && t.options.Policy.InPlace != plan.InPlaceNever {
		return cmp.Or(why, "that had begun before the agent's restart")
	}
	return why
}

// lostAt is when a silent API server counts as lost. Silence before the signal does not count: a
// blip around it would otherwise cost every budget.
func (t *takeover) lostAt(view pass.View, now time.Time) time.Time {
	r := t.run
	lastSafe := t.lastSafe
	if !view.EverListed {
		// No grace is known, so this is the earliest that any could make it.
		lastSafe = r.start.Add(r.release().Sub(r.start) * 2 / 9)
	}
	silentSince := when.Later(view.SilentSince, r.signal)
	at := when.Later(silentSince.Add(pass.GiveUpAfter), t.preStopHooksEnd(view, now))
	if !lastSafe.IsZero() {
		at = when.Earlier(at, when.Later(lastSafe, silentSince.Add(leastSilence)))
	}
	return at
}

// awaitNodeCount reports whether it is still worth waiting to hear if this is the only node.
func (t *takeover) awaitNodeCount(p *pass.Pass) bool {
	r := t.run
	if t.options.Policy.InPlace != plan.InPlaceAuto {
		return false
	}
	r.countNodes(p)
	if r.count != counting {
		return false
	}
	return !p.DueOrWake(r.signal.Add(r.cordonTimeout()))
}

// takeOverFor has the kubelet stopped for pods that are due and need that. If the connection goes
// with it, the budgets of the undecided pods are asked first, and must count those that have passed.
func (t *takeover) takeOverFor(p *pass.Pass, in input, pods, undecided []due) {
	if len(pods) == 0 {
		return
	}
	unanswered := func(pod due) bool { return !pod.requests.everRefused() }
	lastSafe := slices.MinFunc(pods, func(a, b due) int { return a.entry.LastSafe.Compare(b.entry.LastSafe) }).entry.LastSafe
	if t.costs.API && slices.ContainsFunc(undecided, unanswered) && p.Now.Before(lastSafe) {
		p.WakeAt(lastSafe)
		for _, pod := range pods {
			pod.markNotReady(p)
		}
		return
	}
	t.handover.findServices(p, pods, false)
	t.rest = takeoverRequested
	t.requestTakeover(p, in)
}

// takeOverOnExit has the kubelet stopped as soon as the host shows that the terminating pods have exited.
func (t *takeover) takeOverOnExit(p *pass.Pass, in input) {
	// A kubelet that had only begun a teardown would remove no object, and the agent needs the API server for that.
	if t.rest != takeoverUntried || t.triedEarly || t.handover.state != unpaused || !in.view.Listed || !in.view.SilentSince.IsZero() {
		return
	}
	var running []string
	awaited := false
	for _, pod := range t.run.planned {
		if awaited = awaited || pod.awaited(); pod.awaited() && !pod.termination.stopped {
			running = append(running, pod.UID)
		}
	}
	switch unwatched := func(uid string) bool { return !slices.Contains(t.watched, uid) }; {
	case awaited && len(running) == 0:
		t.rest, t.early, t.triedEarly = takeoverRequested, true, true
		t.requestTakeover(p, in)
	case slices.ContainsFunc(running, unwatched):
		t.watched = running
		p.Do(pass.AwaitStopped{UIDs: running, Until: t.run.release()})
	}
}

func (t *takeover) requestTakeover(p *pass.Pass, in input) {
	r := t.run
	take := pass.TakeOver{All: t.all == takeoverRequested, Accepts: t.costs, Deadline: r.deadline, Bypass: in.demand.Bypass}
	if nothingToSave := t.kubelet.held || in.demand.PowerCut || take.All && t.why == plan.WhyLost; nothingToSave {
		take.Accepts = model.KubeletCosts{Hooks: true, API: true}
	} else if t.costs.API && !t.prepareForOffline(p, in) {
		return
	}
	for _, pod := range t.pods.live {
		if !take.All && pod.inDrain() && !pod.Pending && !pod.Finished && !pod.termination.stopped && !pod.Mirror() {
			take.Need = append(take.Need, pod.UID)
		}
	}
	if t.kubelet.takeOver(p, r, take) && !t.kubeletStopped() {
		t.askedAt = p.Now
	}
}

// prepareForOffline does now what will need the API server later, and reports whether that is over.
func (t *takeover) prepareForOffline(p *pass.Pass, in input) bool {
	t.preparedAt = cmp.Or(t.preparedAt, p.Now)
	t.handover.findServices(p, t.run.planned, false)
	underWay := in.marks.Writing || !in.marks.Cordoned || !t.run.balancer.answerBy.IsZero()
	for _, pod := range t.pods.live {
		// A pod that may have to wait for its budget stays Ready.
		letGo := pod.inDrain() && (pod.permit.passed || pod.PerNode() && !pod.requests.everRefused())
		if letGo || t.all == takeoverRequested && !pod.Exempt() && pod.Node == in.view.Name {
			pod.markNotReady(p)
		}
		underWay = underWay || pod.object.writing > 0 || pod.traffic.lookUp == servicesAsked || pod.state == requested
	}
	if !underWay {
		return true
	}
	return p.DueOrWake(t.preparedAt.Add(answerTimeout))
}

func (t *takeover) tookOver(p *pass.Pass, e pass.TookOver) {
	r, all := t.run, t.kubelet.askedAll
	t.kubelet.asking, t.kubelet.held = false, t.kubelet.held || e.Failure.Code == "" && !e.Declined
	if r == nil || r != t.kubelet.holder {
		return
	}
	state, which := &t.rest, "the pods that are left"
	if all {
		state, which = &t.all, "all pods"
	}
	early := t.early && !all
	t.early = false
	switch failure := e.Failure; {
	case failure.Code != "" && early:
		*state = takeoverUntried // a runtime that has many exits to record can be slow to answer
	case failure.Code != "":
		*state, failure.Text = takeoverFailed, "cannot stop "+which+" in place: "+failure.Text
		p.Warn(pass.NoteCause, failure)
	case e.Declined:
		*state, t.costs = takeoverUntried, e.Costs // the planner may now choose otherwise
	default:
		*state, t.costs, t.since = takeoverDone, e.Costs, p.Now
		if all {
			which, t.rest = which+", since "+t.why, takeoverDone
		}
		if early {
			p.Tell(pass.NoteCause, "stopped the kubelet, since the evicted pods have exited")
		} else {
			p.Tell(pass.NoteCause, "stopped the kubelet, to stop in place %s", which)
		}
		if e.Warning.Code != "" {
			p.Warn(pass.NoteCause, e.Warning)
		}
		proxyGoesFirst := r.situation.MinHold(t.options.Policy) > 0
		t.pods.findOnHost(p, e.Pods, func(pod *model.Pod) bool { return all || proxyGoesFirst && pod.Static && pod.ServiceProxy() })
	}
}
