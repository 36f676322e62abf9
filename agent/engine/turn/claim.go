package turn

import (
	"slices"
	"strconv"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// One protocol keeps every limit on how many nodes are out. A node
//
//  1. follows the others until it seems to have room (Follower),
//  2. writes a claim on its own Node (Writer),
//  3. gets a consistent list that shows that claim (Lister), and
//  4. goes on only if all the claims in it keep the rules (Fleet.Refusal, or slotClaims.fit).
//
// Of any nodes that go on together, the last to claim has then judged them all.

// NewToken names a claim. Each has its own, so that a delayed write cannot act on a later claim.
func NewToken(now time.Time) string { return strconv.FormatInt(now.UnixNano(), 36) }

// Follower keeps up with the other Nodes. What it has seen may be stale, so no limit rests on it.
type Follower struct {
	For pass.ClaimKind
	// Seen is the last report for what is followed, and Since when that was asked for.
	Seen  pass.QueueSeen
	Since time.Time

	following pass.FollowQueue
}

// Rank is the place from which the queue is followed, or zero if it is not.
func (f *Follower) Rank() int64 { return f.following.Rank }

// Follow replaces what is followed, if want differs from it.
func (f *Follower) Follow(p *pass.Pass, want pass.FollowQueue) {
	want.For, f.following.For = f.For, f.For
	if want != f.following {
		f.following, f.Seen, f.Since = want, pass.QueueSeen{}, p.Now
		p.Do(want)
	}
}

// Stop follows nothing.
func (f *Follower) Stop(p *pass.Pass) { f.Follow(p, pass.FollowQueue{}) }

// Apply takes in an event, and reports whether it was a report for this Follower.
func (f *Follower) Apply(event pass.Event) bool {
	seen, ok := event.(pass.QueueSeen)
	if !ok || seen.For != f.For || f.Rank() == 0 {
		return false
	}
	f.Seen = seen
	return true
}

// Writer has one write of a claim's marks under way at a time.
type Writer struct {
	For pass.ClaimKind

	writing bool
	retry   pass.Retry
	problem string
}

// Write asks for the Node to have some marks, and reports whether it sent a request now.
func (w *Writer) Write(p *pass.Pass, n *model.Node, to model.TurnMarks) bool {
	if to == n.Turn || w.writing {
		return false
	}
	if !p.DueOrWake(w.retry.At) {
		return false
	}
	w.writing = true
	p.Do(pass.WriteTurn{For: w.For, From: *n, To: to})
	return true
}

// Apply takes in an event, and reports whether it was the answer to this Writer.
func (w *Writer) Apply(p *pass.Pass, event pass.Event) bool {
	written, ok := event.(pass.TurnWritten)
	if !ok || written.For != w.For {
		return false
	}
	w.writing, w.problem = false, written.Problem
	if written.Problem == "" {
		w.retry = pass.Retry{}
	} else {
		w.retry.Fail(p, time.Second/4, 30*time.Second)
	}
	return true
}

// Problem says why writes keep failing, if they do. The first failures are most
// often conflicts, which the watch of the Node is about to explain.
func (w *Writer) Problem() string {
	const quietFailures = 2
	if w.retry.Failures <= quietFailures {
		return ""
	}
	return w.problem
}

const (
	// listLasts is how long a list of the Nodes is good for the write that rests on it.
	listLasts = 10 * time.Second
	// relistAfter is the least time between two lists.
	relistAfter = time.Second
)

// Lister gets the consistent list by which a claim is judged.
type Lister struct {
	For pass.ClaimKind
	// Last is the latest answer.
	Last pass.PeersListed

	listing  bool
	listedAt time.Time
	retry    pass.Retry
}

// Apply takes in an event, and reports whether it was the answer to this Lister.
func (l *Lister) Apply(p *pass.Pass, event pass.Event) bool {
	listed, ok := event.(pass.PeersListed)
	if !ok || listed.For != l.For || !l.listing {
		return false
	}
	l.listing, l.Last, l.listedAt = false, listed, p.Now
	if listed.Problem == "" {
		l.retry = pass.Retry{}
	} else {
		l.retry.Fail(p, time.Second, 30*time.Second)
	}
	return true
}

// Showing returns a recent list in which ownClaim accepts a Node, and that Node.
// Any other list may have begun before the claim was stored, and is no ground to go on.
func (l *Lister) Showing(now time.Time, ownClaim func(model.Peer) bool) (peers []model.Peer, self model.Peer, ok bool) {
	i := slices.IndexFunc(l.Last.Peers, ownClaim)
	if i < 0 || now.Sub(l.listedAt) >= listLasts {
		return nil, model.Peer{}, false
	}
	return l.Last.Peers, l.Last.Peers[i], true
}

// forget drops the last list, so that a new claim need not wait for its own.
func (l *Lister) forget() { l.Last, l.listedAt = pass.PeersListed{}, time.Time{} }

// Relist asks for a new list, as soon as the last one allows.
func (l *Lister) Relist(p *pass.Pass, parked, zoneLabel string) {
	if l.listing {
		return
	}
	if p.DueOrWake(when.Later(l.retry.At, l.listedAt.Add(relistAfter))) {
		l.listing = true
		p.Do(pass.ListPeers{For: l.For, Parked: parked, ZoneLabel: zoneLabel})
	}
}
