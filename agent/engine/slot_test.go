package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// queued returns a rig with a condition that calls for a drain, and no answer yet to its request for a slot.
func queued(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, watching(0), app("web"))
	r.holdSlots = true
	r.setCondition("A", "True")
	asked := take[pass.TakeSlot](r)
	r.want(len(asked) == 1 && asked[0].NodeUID == "node" && asked[0].Full == nil, "a request for a slot")
	return r
}

func TestAConditionWaitsItsTurnForASlot(t *testing.T) {
	r := queued(t)
	r.send()
	r.want(len(take[pass.TakeSlot](r)) == 0, "one request at a time")
	r.wantPhase(pass.PhaseQueued, "a slot")
	full := pass.SlotAnswered{Holders: []string{"worker-2"}}
	for range 2 {
		r.send(full)
		r.want(slices.Equal(take[pass.TakeSlot](r)[0].Full, full.Holders), "a wait for the holders to change")
		r.wantPhase(pass.PhaseQueued, "worker-2")
		r.want(r.inService() && len(r.m.Status().Causes) == 1, "the cause shown, and no mark")
		r.send(pass.SlotAnswered{})
		asked, after := next[pass.TakeSlot](r)
		r.want(asked[0].Full == nil && after > 0 && after <= s, "another try, after some jitter")
	}
	r.want(r.said("worker-2") == 1, "the holder named once")
	r.send(pass.SlotAnswered{Held: true})
	r.wantStops("web")
	r.want(r.said("waits for a slot") == 1, "no more word of waiting")
}

func TestAConditionThatReturnsAsksForASlotAfresh(t *testing.T) {
	r := queued(t)
	r.setCondition("A", "False")
	r.send(pass.SlotAnswered{Holders: []string{"worker-2"}})
	r.wantPhase(pass.PhaseInService, "")
	r.setCondition("A", "True")
	r.want(take[pass.TakeSlot](r)[0].Full == nil, "no wait on the holders of last time")
}

func TestASlotThatCannotBeTakenIsWarnedOfOnceAndTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		denied      bool
		least, most time.Duration
	}{
		"a failure": {false, 2 * s, 3 * s},
		"a denial":  {true, 30 * s, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := queued(t)
			failure := pass.SlotAnswered{Problem: "no leases", Denied: c.denied}
			var after time.Duration
			for range 12 {
				r.send(failure)
				_, after = next[pass.TakeSlot](r)
			}
			r.want(after >= c.least && after <= c.most && r.warned(pass.NoteCause) == 1, "a backoff and one warning")
			r.wantPhase(pass.PhaseQueued, "no leases")
			r.send(pass.SlotAnswered{Holders: []string{"worker-2"}})
			r.wantPhase(pass.PhaseQueued, "worker-2")
		})
	}
}

func TestTheSlotGoesBackOnlyOnceTheNodeIsInService(t *testing.T) {
	r := queued(t)
	r.send(pass.SlotAnswered{Held: true})
	r.setCondition("Ready", "False")
	r.setCondition("A", "False")
	r.want(len(take[pass.FreeSlot](r)) == 0, "the slot kept while the node is not Ready")
	r.setCondition("Ready", "True")
	r.want(len(take[pass.FreeSlot](r)) == 1, "the slot freed")
	r.send(pass.SlotAnswered{Problem: "time-out"})
	_, after := next[pass.FreeSlot](r)
	r.want(after > 0, "a retry after a wait")
	r.send(pass.SlotAnswered{})
	r.pass(time.Hour)
	r.want(len(take[pass.FreeSlot](r)) == 0, "no more requests")
}

func TestTheSlotIsKeptWhileACordonMayStillLand(t *testing.T) {
	r := queued(t)
	r.holdWrites = true
	r.send(pass.SlotAnswered{Held: true})
	r.setCondition("A", "False")
	r.want(len(take[pass.FreeSlot](r)) == 0, "the slot kept")
	r.finishWrite()
	r.want(r.inService() && len(take[pass.FreeSlot](r)) == 1, "the cordon undone, and the slot freed")
}

func TestANewAgentFreesASlotThatTheLastMayHaveLeft(t *testing.T) {
	for name, c := range map[string]struct {
		before, after engine.Options
		raised        bool
		frees         int
	}{
		"with rules":                 {watching(0), watching(0), false, 1},
		"not with none":              {engine.Options{}, engine.Options{}, false, 0},
		"unless one was in use then": {watching(0), engine.Options{}, true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.before)
			if c.raised {
				r.setCondition("A", "True")
			}
			r.options.Conditions, r.holdSlots = c.after.Conditions, true
			r.restart(nil)
			r.want(r.inService() && len(take[pass.FreeSlot](r)) == c.frees, fmt.Sprint(c.frees, " requests"))
		})
	}
}

func TestANodeThatRegistersAgainNeedsANewSlot(t *testing.T) {
	r := queued(t)
	r.send(pass.SlotAnswered{Held: true})
	r.changeNode(func(n *model.Node) { n.UID, n.Marks = "again", model.Marks{} })
	asked := take[pass.TakeSlot](r)
	r.want(len(asked) == 1 && asked[0].NodeUID == "again" && r.inService(), "a request, since the Lease went with the old Node")
	r.want(r.noted(pass.NoteRestored) == 0, "no word of a restore")
	r.send(pass.SlotAnswered{Held: true})
	r.setCondition("A", "False")
	r.want(r.inService(), "no relapse counted against the new Node")
}

func TestNoSlotIsFreedBeforeTheNodeHasBeenRead(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.holdSlots = true
	r.restart(nil)
	r.want(len(take[pass.FreeSlot](r)) == 0, "the slot kept across a restart")
}

func TestASlotThatIsBeingFreedIsNotDrainedOn(t *testing.T) {
	r := queued(t)
	r.send(pass.SlotAnswered{Held: true})
	r.setCondition("A", "False")
	r.setCondition("A", "True")
	r.want(r.inService() && len(take[pass.FreeSlot](r)) == 1, "a wait for a new slot")
}
