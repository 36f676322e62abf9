package fleetsim

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/model"
	"bowout/agent/when"
)

//nolint:gochecknoglobals // Flags of a test have no other place.
var (
	seeds = flag.Uint64("seeds", 150, "how many fleets to run")
	from  = flag.Uint64("first", 1, "the first fleet's seed")
	seed  = flag.Uint64("seed", 0, "replay one fleet, with its trace")
)

// books are what the model knows of a host by itself, to judge the agents by.
type books struct {
	// owed is true while the host has a need that no reboot has been spent on.
	owed bool
	// taken is true from an eviction or a reboot by the agent until the node is in service again.
	taken bool
	// memberTaken is true from a turn's eviction of the host's member until that is Ready again.
	memberTaken bool
	// inUse is true while someone else has the node cordoned.
	inUse bool
	// brokenAt is when the host's update failed, until an operator has mended it.
	brokenAt time.Time
	// takenSick is true from an eviction for a condition until the node is uncordoned.
	takenSick bool
	// alone is true if the host had the cluster's only Node when it claimed, so that its pods had nowhere to go.
	alone bool
	// outSince is when the Node last became NotReady or cordoned, downSince when NotReady, and claimedAt when it last got a claim.
	outSince, downSince, claimedAt, rebootedAt time.Time
}

func (h *host) keepBooks(before model.Peer) {
	n := h.object
	if n.Ready() || h.facts.Joining {
		h.downSince = time.Time{}
	} else if h.downSince.IsZero() {
		h.downSince = h.now
	}
	if !n.Marks.Cordoned && !h.brokenAt.IsZero() {
		h.fail("%s was uncordoned after its update had failed", h.facts.Name)
	}
	if n.Marks.Excluded && h.shutdown == nil && (h.job != nil || h.budgetClosed()) {
		h.fail("%s left its load balancers before its pods could go", h.facts.Name)
	}
	if out := !h.downSince.IsZero() || n.Marks.Cordoned; !out {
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

func (h *host) judgeEviction(pod string) {
	switch {
	case h.shutdown != nil:
	case !h.reboots || h.object != nil && strings.Contains(h.object.Marks.Record, sickness):
		h.judgeSlots()
	default:
		h.judgeTaking("evicted a pod")
		h.memberTaken = h.memberTaken || pod == "db"
		if h.job != nil || h.budgetClosed() {
			h.fail("%s evicted %s, to wait for another pod afterwards", h.facts.Name, pod)
		}
		if h.object != nil && h.object.Turn.Autoscalers != [2]string{"true", "true"} {
			h.fail("%s was emptied with nothing to keep autoscalers off", h.facts.Name)
		}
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
	case h.updating() || !h.brokenAt.IsZero():
		h.fail("%s rebooted with its update unfinished", name)
	case h.job != nil || h.workload != nil && !h.alone:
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
	if h.inUse && !h.alone {
		h.fail("%s %s under someone else's cordon", h.facts.Name, did)
	}
	size := len(slices.DeleteFunc(h.peers(), func(p model.Peer) bool { return p.Parked || p.Joining }))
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
		if !other.taken && !other.memberTaken && !failedBefore {
			continue
		}
		out++
		inTurn := other.taken && other.peer.HasTurn()
		if inTurn {
			limit = min(limit, other.settings.Limit.Of(size))
		}
		down := inTurn || other.memberTaken || !other.downSince.IsZero() && other.downSince.Before(h.claimedAt)
		onlyCordonedWorker := !other.facts.ControlPlane && !down && !other.taken
		// While requests fail and agents die, a halt may be slow to reach the Node.
		haltedAt := when.Later(other.brokenAt, h.start.Add(calmAfter)).Add(5 * time.Minute)
		switch {
		case !other.brokenAt.IsZero() && haltedAt.Before(h.claimedAt):
			h.fail("%s %s although the update of %s had failed", h.facts.Name, did, other.facts.Name)
		case other.memberTaken && other.db.broken && !other.rebootedAt.IsZero() && other.rebootedAt.Add(timeout).Before(h.claimedAt):
			h.fail("%s %s although the member on %s had not recovered", h.facts.Name, did, other.facts.Name)
		case other.facts.Zone != h.facts.Zone && down:
			h.fail("%s %s while %s, in another zone, was out", h.facts.Name, did, other.facts.Name)
		case h.facts.ControlPlane && !onlyCordonedWorker || other.facts.ControlPlane && inTurn:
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
		case h.facts.Parked || h.facts.Joining:
		case h.sick:
			return h.facts.Name + " was never cordoned for its condition"
		case h.owed && h.agent != nil:
			return h.facts.Name + " waits for " + h.agent.engine.Status().Reboot.Waiting
		case h.owed:
			return h.facts.Name + " has not rebooted"
		case n == nil || !n.Ready() || n.Marks.Cordoned || n.Marks.Record != "" || n.Marks.Excluded:
			return h.facts.Name + " is not in service"
		case n.Turn.Turn != "" || n.Turn.Slot != "" || n.Turn.Queue != "" || n.Turn.Request != "" || n.Turn.Autoscalers != [2]string{} || n.Turn.State != "" && !h.needSurvives:
			return h.facts.Name + " still has marks of its turn"
		}
	}
	return ""
}

func TestPromisesHoldInFleets(t *testing.T) {
	reached := map[string]int{}
	first, last := *from, *from+*seeds-1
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
		"an update that fails", "draining to failed", "a workload that does not recover", "draining to undoing", "a crash at the step undoing",
		"a node that joins", "someone else's cordon at the step queued",
		"several slots in use", "a slot's claim withdrawn", "a slot and a turn on one node",
		"a crash with a slot admitted: false", "a crash with a slot admitted: true",
	} {
		if reached[hard] == 0 {
			t.Errorf("no fleet reached %q, only %q", hard, slices.Sorted(maps.Keys(reached)))
		}
	}
}
