package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func rival(name string, limit int, admitted bool) model.Peer {
	return model.NewPeer(model.PeerFacts{Name: name}, model.TurnMarks{}.WithSlot(model.SlotClaim{Token: name, Limit: limit, Admitted: admitted}))
}

func (r *rig) seeRivals(rivals ...model.Peer) {
	r.rivals = rivals
	r.send(pass.QueueSeen{For: pass.ForSlot, Peers: r.claims()})
}

// wantSlot checks the Node's claim: "none", "claimed" or "admitted".
func (r *rig) wantSlot(want string) {
	r.Helper()
	got := "none"
	if r.node.Turn.SlotClaim().Admitted {
		got = "admitted"
	} else if r.node.Turn.HasSlot() {
		got = "claimed"
	}
	if got != want {
		r.Fatalf("the slot is %s, want %s: %+v", got, want, r.node.Turn)
	}
}

func (r *rig) wantCordon(want bool) {
	r.Helper()
	if got := r.node.Marks.Cordoned; got != want {
		r.Fatalf("cordoned is %t, want %t, with the claim %+v", got, want, r.node.Turn)
	}
}

// one returns the only effect of a type that is waiting for its answer.
func one[E pass.Effect](r *rig) E {
	r.Helper()
	taken := take[E](r)
	if len(taken) != 1 {
		r.Fatalf("the requests are %+v, want one %T", taken, *new(E))
	}
	return taken[0]
}

func wantNone[E pass.Effect](r *rig) {
	r.Helper()
	if taken := take[E](r); len(taken) > 0 {
		r.Fatalf("the requests are %+v, want no %T", taken, *new(E))
	}
}

// racing returns a rig that has found the slots free, and has claimed one at the same time as its rivals.
func racing(t *testing.T, slots int, rivals ...model.Peer) *rig {
	t.Helper()
	options := watching(0)
	options.Slots = slots
	r := newRig(t, options, app("web"))
	r.holdSlots = true
	r.setCondition("A", "True")
	one[pass.FollowQueue](r)
	r.seeRivals()
	r.rivals, r.holdSlots = rivals, false
	r.send(r.writeTurn(one[pass.WriteTurn](r)))
	return r
}

func TestAConditionWaitsForASlotWithNoRequestButItsWatch(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.holdSlots = true
	r.setCondition("A", "True")
	one[pass.FollowQueue](r)
	r.wantPhase(pass.PhaseQueued, "a slot")
	for range 2 {
		r.seeRivals(rival("worker-2", 1, true))
		r.pass(time.Hour)
	}
	r.wantPhase(pass.PhaseQueued, "worker-2")
	wantNone[pass.FollowQueue](r)
	wantNone[pass.ListPeers](r)
	wantNone[pass.WriteTurn](r)

	r.holdSlots = false
	r.seeRivals()
	r.wantSlot("none") // until its jitter has passed
	r.pass(s / 2)
	r.wantSlot("admitted")
	r.wantStops("web")
	if got := r.said("waits for a slot held by worker-2"); got != 1 {
		t.Errorf("the holder was named %d times, want once", got)
	}
}

func TestAConditionThatClearsEndsTheWatch(t *testing.T) {
	r := newRig(t, watching(0))
	r.rivals = []model.Peer{rival("worker-2", 1, true)}
	r.setCondition("A", "True")
	r.holdSlots = true
	r.setCondition("A", "False")
	r.wantPhase(pass.PhaseInService, "")
	if got := one[pass.FollowQueue](r); got.Rank != 0 {
		t.Errorf("the request is %+v, want the end of the watch", got)
	}
}

func TestAClaimGoesOnOnlyIfAllTheClaimsFit(t *testing.T) {
	for name, c := range map[string]struct {
		slots  int
		rivals []model.Peer
		want   string
	}{
		"alone":                          {1, nil, "admitted"},
		"with room for both":             {2, []model.Peer{rival("a", 2, false)}, "admitted"},
		"beside a reboot":                {1, []model.Peer{{Token: "a-reboot"}}, "admitted"},
		"behind one that is admitted":    {1, []model.Peer{rival("z", 1, true)}, "none"},
		"behind an earlier name":         {1, []model.Peer{rival("a", 1, false)}, "none"},
		"ahead of a later name":          {1, []model.Peer{rival("z", 1, false)}, "claimed"},
		"under another's smaller limit":  {3, []model.Peer{rival("z", 1, true)}, "none"},
		"under its own smaller limit":    {1, []model.Peer{rival("z", 3, true)}, "none"},
		"beside one that cannot be read": {3, []model.Peer{model.NewPeer(model.PeerFacts{Name: "a"}, model.TurnMarks{Turn: model.SlotToken, Slot: "{"})}, "none"},
	} {
		t.Run(name, func(t *testing.T) {
			r := racing(t, c.slots, c.rivals...)
			r.wantSlot(c.want)
			r.wantCordon(c.want == "admitted")
		})
	}
}

func TestTheWinnerOfARaceGoesOnOnceTheLoserHasWithdrawn(t *testing.T) {
	r := racing(t, 1, rival("z", 1, false))
	r.pass(3 * s)
	r.wantSlot("claimed")
	r.rivals = nil
	r.pass(s)
	r.wantCordon(true)
}

func TestTheWinnerOfARaceWithdrawsIfTheLoserDoesNot(t *testing.T) {
	r := racing(t, 1, rival("z", 1, false))
	r.pass(5 * s)
	r.wantSlot("none")
	r.wantPhase(pass.PhaseQueued, "held by z")
}

func TestTheWinnerOfARaceWaitsForAsLongAsLosersKeepWithdrawing(t *testing.T) {
	r := racing(t, 1, rival("x", 1, false), rival("y", 1, false), rival("z", 1, false))
	token := r.node.Turn.SlotClaim().Token
	for len(r.rivals) > 0 {
		r.pass(4 * s)
		if got := r.node.Turn.SlotClaim().Token; got != token {
			t.Fatalf("with %d rivals left the claim is %q, want %q", len(r.rivals), got, token)
		}
		r.rivals = r.rivals[1:]
	}
	r.pass(s)
	r.wantCordon(true)
}

func TestTheLogDoesNotFollowEachTurnOfARace(t *testing.T) {
	r := racing(t, 1, rival("c", 1, false))
	r.seeRivals(rival("b", 1, false))
	r.seeRivals(rival("a", 1, false))
	r.seeRivals(rival("a", 1, true))
	if got := r.said("waits for a slot"); got != 2 {
		t.Errorf("%d lines, want one for the wait and one for the holder that was admitted", got)
	}
}

func TestAListThatLacksTheClaimAdmitsNothing(t *testing.T) {
	r := racing(t, 1, rival("z", 1, false))
	r.holdSlots = true
	next[pass.ListPeers](r)
	r.send(pass.PeersListed{For: pass.ForSlot, Peers: []model.Peer{rival(r.node.Name, 1, false)}})
	wantNone[pass.WriteTurn](r)
}

func TestAClaimIsWithdrawnIfItsConditionClearsOnADrainedNode(t *testing.T) {
	r := racing(t, 1, rival("z", 1, false))
	r.shutDown(time.Minute)
	r.setCondition("A", "False")
	r.wantSlot("none")
}

func TestASlotThatCannotBeTakenIsWarnedOfOnce(t *testing.T) {
	for want, seen := range map[string]pass.QueueSeen{
		"time-out":        {For: pass.ForSlot, Problem: "time-out"},
		"bowout manifest": {For: pass.ForSlot, Denied: "permission"},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, watching(0))
			r.holdSlots = true
			r.setCondition("A", "True")
			r.send(seen)
			r.send(seen)
			wantNone[pass.WriteTurn](r)
			r.wantPhase(pass.PhaseQueued, want)
			if got := r.warned(pass.NoteCause); got != 1 {
				t.Errorf("%d warnings, want one", got)
			}
			r.seeRivals(rival("worker-2", 1, true))
			r.wantPhase(pass.PhaseQueued, "held by worker-2")
		})
	}
}

func TestOnlyAnAgentWithRulesTriesItsCredentialsAsItStarts(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.holdSlots = true
	r.restart(nil)
	wantNone[pass.ListPeers](r)

	r.options.Conditions = watching(0).Conditions
	r.restart(nil)
	one[pass.ListPeers](r)
	r.send(pass.PeersListed{For: pass.ForSlot, Problem: "forbidden", Denied: true})
	r.pass(time.Hour)
	wantNone[pass.ListPeers](r)
	if got := r.said("cannot use slots"); got != 1 {
		t.Errorf("%d warnings, want one", got)
	}
}

func TestTheSlotGoesBackOnlyOnceTheNodeIsInService(t *testing.T) {
	r := racing(t, 1)
	r.setCondition("Ready", "False")
	r.setCondition("A", "False")
	r.restart(nil)
	r.wantSlot("admitted")
	r.holdSlots = true
	r.setCondition("Ready", "True")
	for failures := 1; failures <= 3; failures++ {
		next[pass.WriteTurn](r)
		r.send(pass.TurnWritten{For: pass.ForSlot, Problem: "time-out"})
		wantNone[pass.WriteTurn](r)
		if got := r.said("cannot take or free a slot"); got != failures/3 {
			t.Errorf("%d warnings after %d failures", got, failures)
		}
	}
	r.holdSlots = false
	r.pass(s)
	r.wantSlot("none")
}

func TestTheSlotIsKeptWhileACordonMayStillLand(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	r.setCondition("A", "False")
	r.wantSlot("admitted")
	r.finishWrite()
	r.wantCordon(false)
	r.wantSlot("none")
}

func TestANewAgentFreesAClaimThatNothingNeedsAndLeavesARebootItsLabel(t *testing.T) {
	for label, want := range map[string]string{model.SlotToken: "", "a-reboot": "a-reboot"} {
		r := newRig(t, engine.Options{})
		r.node.Turn = model.TurnMarks{Turn: label}.WithSlot(model.SlotClaim{Token: "left", Limit: 1, Admitted: true})
		r.restart(nil)
		if r.node.Turn != (model.TurnMarks{Turn: want}) {
			t.Errorf("the marks are %+v, want only the label %q", r.node.Turn, want)
		}
	}
}

func TestANodeThatIsOutWithNoClaimGetsOneWhateverTheLimit(t *testing.T) {
	r := racing(t, 1)
	r.node.Turn, r.rivals = model.TurnMarks{}, []model.Peer{rival("a", 1, true)}
	r.restart(nil)
	r.wantCordon(true)
	r.wantSlot("admitted")
}

func TestANodeThatRegistersAgainNeedsANewSlot(t *testing.T) {
	r := racing(t, 1)
	r.rivals = []model.Peer{rival("a", 1, true)}
	r.changeNode(func(n *model.Node) { n.UID, n.Marks, n.Turn = "again", model.Marks{}, model.TurnMarks{} })
	r.wantCordon(false)
	if got := r.noted(pass.NoteRestored); got != 0 {
		t.Errorf("%d notes of a restore, want none", got)
	}
	r.seeRivals()
	r.pass(s)
	r.wantCordon(true)
	r.setCondition("A", "False")
	r.wantCordon(false) // no relapse is counted against the new Node
}

func TestALateWriteThatFreesASlotCannotTakeItFromTheNextDrain(t *testing.T) {
	r := racing(t, 1)
	r.holdSlots = true
	r.setCondition("A", "False")
	late := one[pass.WriteTurn](r)
	r.setCondition("A", "True")
	r.wantCordon(false)
	r.holdSlots = false
	r.send(pass.TurnWritten{For: pass.ForSlot, Problem: "time-out"})
	r.pass(s)
	r.wantCordon(true)
	r.writeTurn(late)
	r.wantSlot("admitted")
}
