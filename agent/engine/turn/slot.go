package turn

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	// racerTimeout is how long a claim that wins a race waits for the next loser to withdraw.
	// Were all to withdraw at once, a race might never have a winner.
	racerTimeout = 5 * time.Second
	// Every waiting node hears of a free slot at the same moment. So each puts off its claim by a
	// random time, up to spreadPerRacer for each node that has raced, and the first is seen by the rest.
	spreadPerRacer, leastSpread, mostSpread = time.Second / 4, time.Second / 2, 10 * time.Second
)

// Slot is this node's share in the limit on drains for conditions. Its claim is on the Node.
type Slot struct {
	limit    int
	follower Follower
	writer   Writer
	lister   Lister

	held bool
	// admission is the token of the admitted claim that this process has asked for. Only that claim
	// makes the slot held: any other may be under a write that frees it, which is yet to land.
	admission string
	tokens    int
	// racing is the token of the claim that is being judged. It has had as many racers since racingSince.
	racing      string
	racers      int
	racingSince time.Time
	// holders are the other nodes that had the slots when last seen. Once one is free, claimAt is when to try.
	holders []string
	claimAt pass.Retry
	// named are the holders that the log has, and crowd is the most racers seen in this wait.
	named []string
	crowd int

	probed  bool
	problem problem.Problem
}

// NewSlot returns the slot of a node that allows limit nodes out at once.
func NewSlot(limit int) *Slot {
	return &Slot{
		limit:    max(limit, 1),
		follower: Follower{For: pass.ForSlot}, writer: Writer{For: pass.ForSlot}, lister: Lister{For: pass.ForSlot},
	}
}

// Held reports whether the node may be out for a condition.
func (s *Slot) Held() bool { return s.held }

// Assume holds the slot unasked, for a node that is out already.
func (s *Slot) Assume() { s.held = true }

// Apply takes in an event.
func (s *Slot) Apply(p *pass.Pass, event pass.Event) {
	if _, replaced := event.(pass.NodeReplaced); replaced {
		s.held, s.admission = false, "" // the claim went with the old Node
	}
	if s.follower.Apply(event) {
		s.answered(p, s.follower.Seen.Problem, s.follower.Seen.Denied != "")
	}
	if s.lister.Apply(p, event) {
		s.probed = s.probed || s.lister.Last.Problem == "" || s.lister.Last.Denied
		s.answered(p, s.lister.Last.Problem, s.lister.Last.Denied)
	}
	if s.writer.Apply(p, event) {
		s.answered(p, s.writer.Problem(), false)
	}
}

func (s *Slot) answered(p *pass.Pass, failure string, denied bool) {
	switch {
	case denied:
		p.WarnOnce(pass.NoteCause, &s.problem, problem.Warn(problem.SlotForbidden,
			"cannot use slots, so node conditions will not drain this node: the credentials may not list and watch Nodes",
			"as an administrator, run `bowout manifest | kubectl apply -f -`"))
	case failure != "":
		p.WarnOnce(pass.NoteCause, &s.problem, problem.Warn(problem.SlotFailed, "cannot take or free a slot, and will try again: "+failure, ""))
	case s.writer.Problem() == "":
		s.problem = problem.Problem{}
	}
}

// See takes in the Node, which shows an admission even if the answer to its write was lost.
func (s *Slot) See(n *model.Node) {
	if claim := n.Turn.SlotClaim(); claim.Admitted && claim.Token == s.admission {
		s.held = true
	}
}

// Probe lists the claims until it is answered or refused, so that credentials which may not are warned of before any fault.
func (s *Slot) Probe(p *pass.Pass) {
	if !s.probed {
		s.lister.Relist(p, "", "")
	}
}

// Take makes the next step towards a slot, for the causes that need one.
func (s *Slot) Take(p *pass.Pass, n *model.Node, causes []model.Cause) {
	s.probed = true
	claim := n.Turn.SlotClaim()
	if !s.held && !claim.Exists() {
		s.awaitRoom(p, n, causes)
		return
	}
	s.follower.Stop(p)
	switch {
	case s.held && claim.Admitted:
	case !claim.Exists():
		s.claim(p, n) // the node is out already, and others must count it
	case s.held || claim.Admitted:
		s.admit(p, n)
	default:
		s.verify(p, n, claim)
	}
}

// Keep neither seeks a slot nor gives up one that is held.
func (s *Slot) Keep(p *pass.Pass, n *model.Node) {
	s.endWait(p)
	// A claim that nothing will judge would keep others out.
	if claim := n.Turn.SlotClaim(); !s.held && claim.Exists() && !claim.Admitted {
		s.writer.Write(p, n, n.Turn.WithoutSlot())
	}
}

// Free gives back any claim that the Node has.
func (s *Slot) Free(p *pass.Pass, n *model.Node) {
	s.endWait(p)
	s.held, s.admission = false, ""
	s.writer.Write(p, n, n.Turn.WithoutSlot())
}

func (s *Slot) endWait(p *pass.Pass) {
	s.follower.Stop(p)
	s.holders, s.named, s.crowd = nil, nil, 0
}

func (s *Slot) awaitRoom(p *pass.Pass, n *model.Node, causes []model.Cause) {
	s.follower.Follow(p, pass.FollowQueue{Rank: pass.Unranked})
	seen := s.follower.Seen
	if seen.For != pass.ForSlot || seen.Problem != "" || seen.Denied != "" {
		return
	}
	claims := newSlotClaims(seen.Peers, s.limit)
	holders := claims.holders(n.Name)
	s.crowd = max(s.crowd, len(claims.racing))
	// The winners of a race change many times before one is admitted, which is not worth a line each.
	worthNaming := s.named == nil || len(claims.admitted) >= claims.limit
	switch {
	case holders == nil && s.holders != nil:
		s.claimAt.Spread(p, min(max(time.Duration(s.crowd)*spreadPerRacer, leastSpread), mostSpread))
	case holders != nil && worthNaming && !slices.Equal(holders, s.named):
		s.named = holders
		p.Tell(pass.NoteCause, "%s calls for a drain, which waits for a slot held by %s", model.DescribeCauses(causes), strings.Join(holders, ", "))
	}
	if s.holders = holders; holders != nil {
		return
	}
	if p.DueOrWake(s.claimAt.At) {
		s.claim(p, n)
	}
}

func (s *Slot) claim(p *pass.Pass, n *model.Node) {
	s.writer.Write(p, n, n.Turn.WithSlot(model.SlotClaim{Token: s.newToken(p), Limit: s.limit}))
}

func (s *Slot) verify(p *pass.Pass, n *model.Node, claim model.SlotClaim) {
	if s.racing != claim.Token {
		s.racing, s.racingSince = claim.Token, p.Now
		s.lister.forget()
	}
	peers, _, listed := s.lister.Showing(p.Now, func(peer model.Peer) bool { return peer.Name == n.Name && peer.Slot == claim })
	claims := newSlotClaims(peers, s.limit)
	if racers := len(claims.racing); listed && racers != s.racers {
		s.racers, s.racingSince, s.crowd = racers, p.Now, max(s.crowd, racers)
	}
	waitedOut := s.lister.listedAt.Sub(s.racingSince) >= racerTimeout
	lost := listed && (waitedOut || !slices.Contains(claims.winners(), n.Name))
	switch {
	case listed && claims.fit():
		s.admit(p, n)
	case lost, waitedOut && s.lister.Last.Denied:
		s.writer.Write(p, n, n.Turn.WithoutSlot())
	default:
		s.lister.Relist(p, "", "")
	}
}

// admit notes on the Node that the slot is held, so that no racer can take it after a crash.
func (s *Slot) admit(p *pass.Pass, n *model.Node) {
	if s.admission == "" {
		s.admission = s.newToken(p)
	}
	s.writer.Write(p, n, n.Turn.WithSlot(model.SlotClaim{Token: s.admission, Limit: s.limit, Admitted: true}))
}

func (s *Slot) newToken(p *pass.Pass) string {
	s.tokens++
	return NewToken(p.Now) + "-" + strconv.Itoa(s.tokens)
}

// Waiting completes "waiting for ...".
func (s *Slot) Waiting() string {
	switch {
	case s.problem.Code != "":
		return "a slot: " + s.problem.String()
	case len(s.holders) > 0:
		return "a slot held by " + strings.Join(s.holders, ", ")
	}
	return "a slot"
}
