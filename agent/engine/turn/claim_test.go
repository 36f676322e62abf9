package turn_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func newPass() *pass.Pass { return pass.New(1, time.Unix(1e9, 0)) }

func TestAFollowerTakesOnlyReportsOfWhatItFollows(t *testing.T) {
	p, f := newPass(), turn.Follower{For: pass.ForSlot}
	if f.Apply(pass.QueueSeen{For: pass.ForSlot}) {
		t.Error("it took a report before it followed anything")
	}
	f.Follow(p, pass.FollowQueue{Rank: 1})
	for _, c := range []struct {
		event pass.Event
		want  bool
	}{{pass.QueueSeen{For: pass.ForSlot}, true}, {pass.QueueSeen{}, false}, {pass.PodsListed{}, false}} {
		if got := f.Apply(c.event); got != c.want {
			t.Errorf("%+v: taken: %t", c.event, got)
		}
	}
}

func TestAWriterHasOneWriteUnderWayAndForgetsFailuresAfterASuccess(t *testing.T) {
	p, w := newPass(), turn.Writer{For: pass.ForSlot}
	write := func() bool { return w.Write(p, &model.Node{}, model.TurnMarks{Turn: "claim"}) }
	for _, failure := range []string{"a", "b", "c", "", "d"} {
		p.Now = p.Now.Add(time.Minute)
		if !write() {
			t.Fatalf("no write before the answer %q", failure)
		}
		if w.Apply(p, pass.TurnWritten{}); write() {
			t.Fatal("a second write, after an answer to another Writer")
		}
		w.Apply(p, pass.TurnWritten{For: pass.ForSlot, Problem: failure})
		if got, want := w.Problem(), map[string]string{"c": "c"}[failure]; got != want {
			t.Errorf("after the answer %q the problem is %q, want %q", failure, got, want)
		}
	}
}

func TestAListCountsOnlyIfItWasAskedForAndIsRecent(t *testing.T) {
	p, l := newPass(), turn.Lister{For: pass.ForSlot}
	answer := pass.PeersListed{For: pass.ForSlot, Peers: []model.Peer{{}}}
	if l.Apply(p, answer) {
		t.Error("it took a list that it had not asked for")
	}
	l.Relist(p, "", "")
	l.Relist(p, "", "")
	if got := p.End("").Effects; len(got) != 1 {
		t.Errorf("the requests are %+v, want one", got)
	}
	if l.Apply(p, pass.PeersListed{}) {
		t.Error("it took another Lister's list")
	}
	l.Apply(p, answer)
	for age, want := range map[time.Duration]bool{9 * time.Second: true, 10 * time.Second: false} {
		if _, _, got := l.Showing(p.Now.Add(age), func(model.Peer) bool { return true }); got != want {
			t.Errorf("after %s the list counts: %t", age, got)
		}
	}
}

func TestASlotIsProbedOnce(t *testing.T) {
	p, slot := newPass(), turn.NewSlot(1)
	slot.Probe(p)
	slot.Apply(p, pass.PeersListed{For: pass.ForSlot})
	p.Now = p.Now.Add(time.Minute)
	slot.Probe(p)
	if got := p.End("").Effects; len(got) != 1 {
		t.Errorf("the requests are %+v, want one", got)
	}
}

func TestANodeWithNoClaimWritesNothingToKeepItsSlot(t *testing.T) {
	p := newPass()
	turn.NewSlot(1).Keep(p, &model.Node{Turn: model.TurnMarks{Turn: model.SlotToken}})
	if got := p.End("").Effects; len(got) != 0 {
		t.Errorf("the requests are %+v", got)
	}
}

func TestOnlyAFullSetOfHoldersIsWaitedFor(t *testing.T) {
	holder := model.NewPeer(model.PeerFacts{Name: "other"}, model.TurnMarks{}.WithSlot(model.SlotClaim{Token: "t", Limit: 2, Admitted: true}))
	for limit, want := range map[int]string{1: "a slot held by other", 2: "a slot"} {
		p, slot, n := newPass(), turn.NewSlot(limit), &model.Node{Name: "self"}
		slot.Take(p, n, nil)
		slot.Apply(p, pass.QueueSeen{For: pass.ForSlot, Peers: []model.Peer{holder}})
		slot.Take(p, n, nil)
		if got := slot.Waiting(); got != want {
			t.Errorf("with %d slots: got %q, want %q", limit, got, want)
		}
		if slot.Free(p, n); slot.Waiting() != "a slot" {
			t.Errorf("after the wait: got %q", slot.Waiting())
		}
	}
}

func TestAListerForgetsFailuresAfterASuccess(t *testing.T) {
	p, l := newPass(), turn.Lister{For: pass.ForSlot}
	for _, failure := range []string{"a", "b", "c", "d", "e", "", "f"} {
		p.Now = p.Now.Add(time.Minute)
		l.Relist(p, "", "")
		l.Apply(p, pass.PeersListed{For: pass.ForSlot, Problem: failure})
	}
	p.End("")
	p.Now = p.Now.Add(time.Second)
	l.Relist(p, "", "")
	if got := p.End("").Effects; len(got) != 1 {
		t.Errorf("a second after one failure the requests are %+v, want one", got)
	}
}

func TestASlotIsProbedAgainIfTheListFailed(t *testing.T) {
	p, slot := newPass(), turn.NewSlot(1)
	slot.Probe(p)
	slot.Apply(p, pass.PeersListed{For: pass.ForSlot, Problem: "time-out"})
	p.End("")
	p.Now = p.Now.Add(time.Minute)
	slot.Probe(p)
	if got := p.End("").Effects; len(got) != 1 {
		t.Errorf("the requests are %+v, want one", got)
	}
}
