package fleetsim

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/model"
)

//nolint:gochecknoglobals // Flags of a test have no other place.
var (
	seeds = flag.Uint64("seeds", 150, "how many fleets to run")
	seed  = flag.Uint64("seed", 0, "replay one fleet, with its trace")
)

// books are what the model knows of a host by itself, to judge the agents by.
type books struct {
	// owed is true while the host has a need that no reboot has been spent on.
	owed bool
	// taken is true from an eviction or a reboot by the agent until the node is in service again.
	taken bool
	// takenSick is true from an eviction for a condition until the node is uncordoned.
	takenSick bool
	// alone is true if the host had the cluster's only Node when it claimed, so that its pods had nowhere to go.
	alone bool
	// outSince is when the Node last became NotReady or cordoned, and claimedAt when it last got a claim.
	outSince, claimedAt, rebootedAt time.Time
}

func (h *host) keepBooks(before model.Peer) {
	n := h.object
	if out := !n.Ready() || n.Marks.Cordoned; !out {
		h.outSince, h.taken = time.Time{}, h.taken && (h.shutdown != nil || n.BootID != h.bootID)
	} else if h.outSince.IsZero() {
		h.outSince = h.now
	}
	h.takenSick = h.takenSick && n.Marks.Cordoned
	if before.Slot.Exists() && !before.Slot.Admitted && !h.peer.Slot.Exists() {
		h.reached["a slot's claim withdrawn"]++
	}
	if h.peer.HasTurn() && h.peer.Slot.Exists() {
		h.reached["a slot and a turn on one node"]++
	}
	if before.Slot != h.peer.Slot {
		h.log("has the slot %q", n.Turn.Slot)
	}
	if h.peer.HasTurn() && n.Turn.Turn != before.Token {
		h.claimedAt = h.now
	}
	from, to := before, h.peer
	if from.Step != to.Step {
		h.alone = h.alone || from.Step == model.StepClaimed && len(h.peers()) == 1
		h.log("is %q, %s", to.Step, model.ParseRebootState(n.Turn.State).Waiting)
		h.reached[string(from.Step)+" to "+string(to.Step)]++
	}
}

func (h *host) judgeEviction() {
	switch {
	case h.shutdown != nil:
	case !h.reboots || h.object != nil && strings.Contains(h.object.Marks.Record, sickness):
		h.judgeSlots()
	default:
		h.judgeTaking("evicted a pod")
	}
}

// judgeSlots checks that the nodes which are drained for a condition keep the smallest of their limits.
func (h *host) judgeSlots() {
	h.takenSick = true
	limit, out := h.slots, 0
	for _, other := range h.hosts {
		if other.takenSick {
			limit, out = min(limit, other.slots), out+1
		}
	}
	if out > limit {
		h.fail("%s evicted a pod with %d nodes out for a condition, and %d slots", h.facts.Name, out, limit)
	}
	if out > 1 {
		h.reached["several slots in use"]++
	}
}

func (h *host) judgeReboot() {
	name := h.facts.Name
	switch {
	case !h.owed:
		h.fail("%s rebooted with no need, or twice for one", name)
	case h.workload != nil && !h.alone:
		h.fail("%s rebooted before it was drained", name)
	}
	if opens, _ := h.settings.Schedule.Next(h.claimedAt.Add(-3 * time.Minute)); opens.After(h.claimedAt) {
		h.fail("%s began its turn outside its window", name)
	}
	h.judgeTaking("rebooted")
	h.owed, h.rebootedAt = false, h.now
}

// judgeTaking checks promise 7. A node that failed by itself counts if it did so before this one's claim.
func (h *host) judgeTaking(did string) {
	h.taken = true
	size := len(slices.DeleteFunc(h.peers(), func(p model.Peer) bool { return p.Parked }))
	// A Node that was deleted may have been there when a percentage was worked out.
	for _, other := range h.hosts {
		if other.object == nil {
			size++
		}
	}
	limit, out := h.settings.Limit.Of(size), 1
	for _, other := range h.hosts {
		if other == h || other.object == nil || other.facts.Parked {
			continue
		}
		failedBefore := !other.outSince.IsZero() && other.outSince.Before(h.claimedAt)
		if !other.taken && !failedBefore {
			continue
		}
		out++
		inTurn := other.taken && other.peer.HasTurn()
		if inTurn {
			limit = min(limit, other.settings.Limit.Of(size))
		}
		switch {
		case other.facts.Zone != h.facts.Zone:
			h.fail("%s %s while %s, in another zone, was out", h.facts.Name, did, other.facts.Name)
		case h.facts.ControlPlane || other.facts.ControlPlane && inTurn:
			h.fail("%s %s while %s was out, and one of them is of the control plane", h.facts.Name, did, other.facts.Name)
		case other.stuck && other.rebootedAt.Add(timeout).Before(h.claimedAt):
			h.fail("%s %s although %s had not come back", h.facts.Name, did, other.facts.Name)
		}
	}
	if out > limit {
		h.fail("%s %s with %d nodes out, and a limit of %d", h.facts.Name, did, out, limit)
	}
	if out > 1 {
		h.reached["several nodes out together"]++
	}
}

// unfinished names something that is left to do, if there is anything.
func (w *world) unfinished() string {
	for _, h := range w.hosts {
		switch n := h.object; {
		case h.facts.Parked:
		case h.sick:
			return h.facts.Name + " was never cordoned for its condition"
		case h.owed && h.agent != nil:
			return h.facts.Name + " waits for " + h.agent.engine.Status().Reboot.Waiting
		case h.owed:
			return h.facts.Name + " has not rebooted"
		case n == nil || !n.Ready() || n.Marks.Cordoned || n.Marks.Record != "" || n.Marks.Excluded:
			return h.facts.Name + " is not in service"
		case n.Turn.Turn != "" || n.Turn.Slot != "" || n.Turn.Queue != "" || n.Turn.Request != "" || n.Turn.State != "" && !h.needSurvives:
			return h.facts.Name + " still has marks of its turn"
		}
	}
	return ""
}

func TestPromisesHoldInFleets(t *testing.T) {
	reached := map[string]int{}
	first, last := uint64(1), *seeds
	if *seed != 0 {
		first, last = *seed, *seed
	}
	for n, failed := first, 0; n <= last && failed < 5; n++ {
		w := newWorld(n, reached)
		w.run()
		if *seed != 0 {
			t.Log("\n", w)
		}
		if len(w.failures) > 0 {
			failed++
			t.Errorf("`make simulate-fleets SEED=%d`: %s", n, w.failures[0])
		}
	}
	if *seed != 0 {
		return
	}
	for _, hard := range []string{
		"claimed to waiting", "draining to waiting", "rebooting to failed", "several nodes out together",
		"a Node deleted in its turn", "a node that does not return", "a crash at the step queued", "a crash at the step claimed",
		"a crash at the step draining", "a crash at the step rebooting", "a crash at the step returning",
		"several slots in use", "a slot's claim withdrawn", "a slot and a turn on one node",
		"a crash with a slot admitted: false", "a crash with a slot admitted: true",
	} {
		if reached[hard] == 0 {
			t.Errorf("no fleet reached %q, only %q", hard, slices.Sorted(maps.Keys(reached)))
		}
	}
}
