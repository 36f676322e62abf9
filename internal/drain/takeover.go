package drain

import (
	"slices"
	"time"

	"bowout/agent/plan"
	"bowout/internal/pass"
	"bowout/internal/when"
)

const (
	// leastSilence is the shortest that is taken for a lost API server, when time is short.
	leastSilence = 2 * time.Second
	// relistPatience lets the shutdown's own relist show that an API server which was lost before is back.
	relistPatience = time.Second

	whyLost = "the API server is lost"
)

// way is how far a run has come with stopping one set of pods in place.
type way int

const (
	wayUntried way = iota
	// waySought has asked, or is about to ask, for the kubelet to be stopped.
	waySought
	wayFound
	wayNone
)

// inPlace is one run's use of stopping in place.
type inPlace struct {
	// all is the way for every pod, and network for that tier alone.
	all, network way
	// since is when a way was last found.
	since time.Time
	// why is the reason to stop every pod so.
	why string
	// lastSafe is the earliest last safe moment among the pods that were due in the last pass.
	lastSafe time.Time
}

func (i inPlace) kubeletStopped() bool { return i.all == wayFound || i.network == wayFound }

// seekWayForAll has the kubelet stopped if every pod is to be stopped in place. It
// reports whether the run must wait to know that before it asks anything of a pod.
// fresh is true as the shutdown begins, which may be after a notice's drain has finished.
func (d *Drainer) seekWayForAll(p *pass.Pass, in input, fresh bool) (wait bool) {
	r := d.run
	if r.signal.IsZero() || d.options.Policy.InPlace == "" {
		return false
	}
	if r.inPlace.all == wayUntried && (r.outcome == "" || fresh) {
		if r.inPlace.why = d.reasonForAll(p, in); r.inPlace.why == "" {
			return r.outcome == "" && d.awaitNodeCount(p)
		}
		r.inPlace.all = waySought
	}
	if r.inPlace.all == waySought {
		d.kubelet.takeOver(p, r, pass.TakeOver{All: true, Deadline: r.deadline, Bypass: in.demand.Bypass})
	}
	return r.inPlace.all == waySought
}

// retakeKubelet takes over a kubelet that was stopped before the run, since that would
// act on no eviction. It reports whether the run must wait for the answer.
func (d *Drainer) retakeKubelet(p *pass.Pass, in input) (wait bool) {
	k := &d.kubelet
	if k.held && k.holder == nil && !d.run.signal.IsZero() {
		d.seekWayForNetwork(p, in, nil)
	}
	return k.held && d.run.inPlace.network == waySought
}

func (d *Drainer) reasonForAll(p *pass.Pass, in input) string {
	switch mode := d.options.Policy.InPlace; {
	case in.demand.PowerCut:
		return "bowout poweroff asked for it"
	case mode == plan.InPlaceNever:
		return ""
	case mode == plan.InPlaceAlways:
		return "stop-in-place is always"
	case d.run.count == onlyNode:
		return "this is the cluster's only node"
	case !in.view.SilentSince.IsZero() && p.WaitUntil(d.run.lostAt(in.view)):
		return whyLost
	case d.kubelet.recalledAll:
		return "that had begun before the agent's restart"
	}
	return ""
}

// lostAt is when a silent API server counts as lost.
func (r *run) lostAt(view pass.View) time.Time {
	lastSafe := r.inPlace.lastSafe
	if !view.EverListed {
		// No grace is known, so this is the earliest that any could make it.
		lastSafe = r.start.Add(r.release().Sub(r.start) * 2 / 9)
	}
	at := view.SilentSince.Add(pass.GiveUpAfter)
	if !lastSafe.IsZero() {
		at = when.Earlier(at, when.Later(lastSafe, view.SilentSince.Add(leastSilence)))
	}
	return when.Later(at, r.signal.Add(relistPatience))
}

// awaitNodeCount reports whether it is still worth waiting to hear if this is the only node.
func (d *Drainer) awaitNodeCount(p *pass.Pass) bool {
	r := d.run
	if d.options.Policy.InPlace != plan.InPlaceAuto {
		return false
	}
	r.countNodes(p)
	return r.count == counting && !p.WaitUntil(r.signal.Add(r.cordonPatience()))
}

// goesInPlace reports whether a pod that is due is to be stopped in place, as far as is known.
func (d *Drainer) goesInPlace(pod due) bool {
	r, mode := d.run, d.options.Policy.InPlace
	allowed := !r.signal.IsZero() && (mode == plan.InPlaceAuto || mode == plan.InPlaceAlways)
	// The kubelet's own shutdown marks every pod as failed, so there is no object to keep.
	keepsItsObject := allowed && pod.entry.Tier == plan.Network && !r.situation.KubeletShutdown
	return r.inPlace.all == wayFound || pod.host.objectless || keepsItsObject && r.inPlace.network != wayNone
}

// seekWayForNetwork has the kubelet stopped for the network pods that are due.
func (d *Drainer) seekWayForNetwork(p *pass.Pass, in input, pods []due) {
	take := pass.TakeOver{Deadline: d.run.deadline, Bypass: in.demand.Bypass}
	for _, pod := range slices.DeleteFunc(slices.Clone(pods), func(pod due) bool { return pod.Pending }) {
		take.Need = append(take.Need, pod.UID)
	}
	d.run.inPlace.network = waySought
	d.kubelet.takeOver(p, d.run, take)
}

func (d *Drainer) tookOver(p *pass.Pass, e pass.TookOver) {
	r, all := d.run, d.kubelet.askedAll
	d.kubelet.asking, d.kubelet.held = false, d.kubelet.held || e.Failure.Code == ""
	if r != d.kubelet.holder {
		return
	}
	way, which := &r.inPlace.network, "the network tier"
	if all {
		way, which = &r.inPlace.all, "all pods"
	}
	if failure := e.Failure; failure.Code != "" {
		*way, failure.Text = wayNone, "cannot stop "+which+" in place: "+failure.Text
		p.Warn(pass.NoteCause, failure)
		return
	}
	*way, r.inPlace.since = wayFound, p.Now
	if all {
		which += ", since " + r.inPlace.why
	}
	p.Tell(pass.NoteCause, "stopped the kubelet, to stop in place %s", which)
	if e.Warning.Code != "" {
		p.Warn(pass.NoteCause, e.Warning)
	}
	d.pods.findOnHost(p, e.Pods, all)
}
