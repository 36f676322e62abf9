package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"
)

// PeerFacts are what the rules read of a Node besides its marks.
type PeerFacts struct {
	Name, Zone   string
	ControlPlane bool
	Ready        bool
	Cordoned     bool
	// Joining is true if the Node has never been Ready.
	Joining bool
	// GoingDown is true if the Node shows that its host is about to, though it may still be Ready.
	GoingDown bool
	// Leaving is true if the Node is being deleted, or an autoscaler is draining it.
	Leaving bool
	// Parked is true if the parked-nodes of whoever asks selects the Node.
	Parked bool
}

// The values of reboot-zone-label that are the default, and that name no label.
const (
	DefaultZoneLabel = "topology.kubernetes.io/zone"
	NoZoneLabel      = "off"
)

// ZoneOf reads a Node's failure domain. An empty zoneLabel is the default.
func ZoneOf(labels map[string]string, zoneLabel string) string {
	switch zoneLabel {
	case NoZoneLabel:
		return ""
	case "", DefaultZoneLabel:
		return cmp.Or(labels[DefaultZoneLabel], labels["failure-domain.beta.kubernetes.io/zone"])
	}
	return labels[zoneLabel]
}

// Peer is all that is kept of a Node to apply the rules. It can be compared.
type Peer struct {
	PeerFacts
	// Token is the value of Label, if the Node has a claim.
	Token string
	Slot  SlotClaim
	// Step is empty if the Node has no State.
	Step  RebootStep
	Limit Limit
	// Rank is zero unless the Node is in the queue.
	Rank                int64
	Opens, Expires, Due time.Time
	// Requested is the time of the Node's request, if it has one.
	Requested           time.Time
	Paused, FleetPaused Pause
	Parking             Pause
}

// NewPeer reads a Node's marks. A reboot's claim whose limit cannot be read allows one node out.
func NewPeer(facts PeerFacts, marks TurnMarks) Peer {
	// ParseState would also gather the unknown fields, which is most of its cost.
	var state RebootState
	if json.Unmarshal([]byte(marks.State), &state) != nil {
		state = RebootState{}
	}
	peer := Peer{
		PeerFacts: facts, Token: marks.Turn, Slot: marks.SlotClaim(), Step: state.Step, Opens: state.Opens, Expires: state.Expires, Due: state.Due,
		Requested: ParseRebootRequest(marks.Request).Since, Paused: marks.Paused, FleetPaused: marks.FleetPaused, Parking: marks.Parking,
	}
	peer.Limit, _ = ParseLimit(state.Limit)
	peer.Rank, _ = strconv.ParseInt(marks.Queue, 10, 64)
	return peer
}

// QueueRank orders needs, the oldest first. It is a number so that a label selector can
// compare it. Needs of one instant are ordered by a hash, which spreads the nodes
// that wait over those that they wait for.
func QueueRank(since time.Time, name string) int64 {
	const spread = 10_000
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // a hash takes any bytes
	return max(since.UnixMilli(), 1)*spread + int64(hash.Sum32()%spread)
}

// QueueValue is the value of QueueLabel for a need.
func QueueValue(since time.Time, name string) string {
	return strconv.FormatInt(QueueRank(since, name), 10)
}

// HasTurn reports whether the Node has a reboot's claim.
func (p Peer) HasTurn() bool { return p.Token != "" && p.Token != SlotToken }

// Halts reports whether the Node's turn keeps all others from beginning.
func (p Peer) Halts(now time.Time) bool {
	due := p.Due
	if p.Step == StepClaimed || p.Step == StepDraining {
		due = due.Add(pickUp) // an agent that lives undoes its drain at that time
	}
	return p.HasTurn() && (p.Step == StepFailed || !p.Due.IsZero() && !now.Before(due))
}

// Out says why the Node counts against the limit, or is empty if it does not.
func (p Peer) Out() string {
	switch {
	case p.HasTurn():
		return "in its turn"
	case p.Token != "":
		return "drained for a condition"
	case p.Parked, p.Joining:
		return ""
	case !p.Ready:
		return "NotReady"
	case p.GoingDown:
		return "going down"
	case p.Cordoned:
		return "cordoned"
	case p.Leaving:
		return "being removed"
	}
	return ""
}

// Serves reports whether a Node that is out is only cordoned or being removed, so that it takes nothing from its zone.
func (p Peer) Serves() bool { return p.Token == "" && p.Ready && !p.GoingDown }

// sitsOut reports whether an operator has paused or parked this one Node.
func (p Peer) sitsOut(now time.Time) bool { return p.Paused.Holds(now) || p.Parking.Holds(now) }

// InQueue reports whether the Node waits only for others, and can be trusted to take its turn.
func (p Peer) InQueue(now time.Time) bool {
	return p.Rank != 0 && p.Ready && !p.sitsOut(now) && now.Before(p.Expires)
}

// Precedes reports whether the Node is sure to take its turn before another, since
// it has an older need and the rules treat the two alike.
func (p Peer) Precedes(other Peer, now time.Time) bool {
	alike := p.Zone == other.Zone && p.ControlPlane == other.ControlPlane && p.Limit == other.Limit && p.Out() == other.Out()
	return alike && p.InQueue(now) && p.Rank < other.Rank
}

// NearestPeer returns the last in the queue of the peers that precede self, or the zero Peer.
func NearestPeer(peers []Peer, self Peer, now time.Time) (nearest Peer) {
	for _, p := range peers {
		if p.Precedes(self, now) && p.Rank > nearest.Rank {
			nearest = p
		}
	}
	return nearest
}

// pickUp is how long an agent may take to notice a request, or that its window has opened.
const pickUp = time.Minute

// ExpectsTurn reports whether a Node has a need that it will act on without waiting for an operator or a window.
func (p Peer) ExpectsTurn(now time.Time) bool {
	unanswered := p.Step == "" && now.Before(p.Requested.Add(pickUp))
	pending := now.Before(p.Expires) && p.Opens.Before(now.Add(pickUp))
	return p.Ready && !p.sitsOut(now) && (unanswered || pending)
}

// Limit is how many nodes may be out at once. The zero Limit allows one.
type Limit struct {
	n       int
	percent bool
}

// ParseLimit reads a count or a percentage.
func ParseLimit(text string) (Limit, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n < 1 || percent && n > 100 {
		return Limit{}, fmt.Errorf("%.60q is not allowed: use a whole number from 1, or a percentage from 1%% to 100%%", text)
	}
	return Limit{n, percent}, nil
}

// Of returns the limit for a fleet of some size. A percentage is rounded down, but not below one.
func (l Limit) Of(nodes int) int {
	if l.percent {
		return max(1, nodes*l.n/100)
	}
	return max(1, l.n)
}

// OnlyOne reports whether the limit is one in a fleet of any size.
func (l Limit) OnlyOne() bool { return !l.percent && l.n <= 1 }

func (l Limit) String() string {
	if l.percent {
		return strconv.Itoa(l.n) + "%"
	}
	return strconv.Itoa(l.Of(0))
}
