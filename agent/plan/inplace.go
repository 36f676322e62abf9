package plan

import (
	"slices"
	"time"
)

// rank orders the pods of the last tier when every pod is stopped in place.
type rank int

const (
	// rankSpared would be left running by an eviction, so it runs for as long as what it needs does.
	rankSpared rank = iota - 2
	rankServesSpared
	rankOrdinary
	// rankStatic may be the control plane, which every other pod may need.
	rankStatic
	rankEtcd
)

// placeLast moves to the last tier the pods that only stopping in place touches. spared is why an eviction would not.
func (e *Entry) placeLast(spared string) {
	switch {
	case e.Pod.Static && e.Pod.Labels["component"] == "etcd":
		e.Tier, e.rank, e.Reason = Network, rankEtcd, "etcd's static pod"
	case e.Pod.Static:
		e.Tier, e.rank, e.Reason = Network, rankStatic, "static pod"
	case spared != "" && e.Tier != Network:
		e.Tier, e.rank, e.Reason = Network, rankSpared, spared+", so it is stopped last"
	}
}

// orderInPlace keeps what serves volumes for as long as the volumes are in use.
func (p *planner) orderInPlace() {
	sparedHasVolumes := slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.rank == rankSpared && e.Pod.HasVolumes() })
	for i := range p.Entries {
		e := &p.Entries[i]
		if e.rank != rankOrdinary {
			continue
		}
		serves := e.Pod.PerNode() && isCSIPlugin(e.Pod) || servesMounts(e.Pod) || servesStorage(e.Pod)
		switch {
		case p.drain.StillMounted != "" && e.Unasked() && (serves || e.Tier == Network):
			e.keep("a volume of " + p.drain.StillMounted + " is still mounted, and may need it")
		case sparedHasVolumes && serves && e.Tier != Network:
			e.Tier, e.rank = Network, rankServesSpared
		}
	}
}

// rankNeeds is the longest grace in each rank of the last tier, from a rank on, among pods not yet asked.
func (p *planner) rankNeeds(from rank) []time.Duration {
	var needs [rankEtcd - rankSpared + 1]time.Duration
	for i := range p.Entries {
		if e := &p.Entries[i]; e.Tier == Network && e.Unasked() {
			needs[e.rank-rankSpared] = max(needs[e.rank-rankSpared], ownGrace(e.Pod))
		}
	}
	return needs[from-rankSpared:]
}

// queueRanks has each pod of the last tier wait for those of earlier ranks, and for their volumes.
func (p *planner) queueRanks() {
	first := rankEtcd
	for i := range p.Entries {
		if e := &p.Entries[i]; e.Tier == Network && (e.Unasked() || e.Verdict == Wait) {
			first = min(first, e.rank)
		}
	}
	unmounting := p.drain.VolumesBusy && p.now.Before(p.latestStart(Network))
	for i := range p.Entries {
		if e := &p.Entries[i]; e.Tier == Network {
			e.Queued = e.rank > first || unmounting
		}
	}
}
