package plan

import (
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

// rank orders the pods within a tier.
type rank int

const (
	// rankSpared would be left running by an eviction, so it runs for as long as what it needs does.
	rankSpared rank = iota - 3
	rankServesSpared
	// rankFirst takes requests in for the rest of its tier: an ingress controller, or the service proxy.
	rankFirst
	rankOrdinary
	// rankStatic may be the control plane, which every other pod may need.
	rankStatic
	rankEtcd
)

// placeLast moves to the last tier the pods that only stopping in place touches. spared is why an eviction would not.
func (e *Entry) placeLast(spared string) {
	switch {
	case e.Pod.Static && e.proxyGoesFirst():
	case e.Pod.Static && e.Pod.Labels["component"] == "etcd":
		e.Tier, e.rank, e.Reason = model.Network, rankEtcd, "etcd's static pod"
	case e.Pod.Static:
		e.Tier, e.rank, e.Reason = model.Network, rankStatic, "static pod"
	case spared != "" && e.Tier != model.Network:
		e.Tier, e.rank, e.Reason = model.Network, rankSpared, spared+", so it is stopped last"
	}
}

func servesVolumes(pod *model.Pod) bool {
	return pod.PerNode() && isCSIPlugin(pod) || servesMounts(pod) || servesStorage(pod)
}

// orderInPlace has what serves volumes outlive the spared pods that have any.
func (p *planner) orderInPlace() {
	if !slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.rank == rankSpared && e.Pod.HasVolumes() }) {
		return
	}
	for i := range p.Entries {
		if e := &p.Entries[i]; e.Tier != model.Network && servesVolumes(e.Pod) {
			e.Tier, e.rank = model.Network, rankServesSpared
		}
	}
}

// keepForMounted leaves what a volume that could not be unmounted may need.
func (p *planner) keepForMounted() {
	if p.drain.StillMounted == "" {
		return
	}
	for i := range p.Entries {
		e := &p.Entries[i]
		network := e.Tier == model.Network && (e.rank == rankOrdinary || e.rank == rankFirst)
		if e.Unasked() && (network || servesVolumes(e.Pod)) {
			e.remain(p.drain.StillMounted + " is still mounted, and may need it")
		}
	}
}

// rankNeeds is the longest grace in each rank of a tier, from a rank on, among pods not yet asked.
func (p *planner) rankNeeds(tier model.Tier, from rank) []time.Duration {
	return p.needs[tier][from-rankSpared:]
}

func sum(durations []time.Duration) (total time.Duration) {
	for _, d := range durations {
		total += d
	}
	return total
}

// queueRanks has each pod wait for the earlier ranks of its tier.
func (p *planner) queueRanks() {
	var first [model.TierCount]rank
	for tier := range first {
		first[tier] = rankEtcd
	}
	for i := range p.Entries {
		if e := &p.Entries[i]; e.pending() {
			first[e.Tier] = min(first[e.Tier], e.rank)
		}
	}
	unmounting := p.drain.InPlace != "" && p.drain.VolumesBusy && p.now.Before(p.latestStart(model.Network))
	for i := range p.Entries {
		e := &p.Entries[i]
		e.Queued = e.rank > first[e.Tier] || e.Tier == model.Network && unmounting
		if e.Queued && p.drain.hard() {
			stage := p.Stages[e.Tier]
			// An eviction may be refused, or never confirmed.
			latest := stage.End.Add(-p.rankNeeds(e.Tier, e.rank)[0])
			if p.drain.InPlace != "" {
				// A stop in place ends with its grace, but that is a second even if less is left.
				latest = p.drain.Release().Add(-time.Second)
			}
			latest = when.Later(latest, stage.Start.Add(stage.End.Sub(stage.Start)/2))
			e.Queued = p.now.Before(latest)
			p.changesAt(latest)
		}
	}
}
