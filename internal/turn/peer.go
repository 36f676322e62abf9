package turn

import (
	"encoding/json"
	"hash/fnv"
	"strconv"
	"time"
)

// Facts are what the rules read of a Node besides its marks.
type Facts struct {
	Name, Zone   string
	ControlPlane bool
	Ready        bool
	Cordoned     bool
	// Leaving is true if the Node is being deleted, or an autoscaler is draining it.
	Leaving bool
	// Parked is true if the parked-nodes of whoever asks selects the Node.
	Parked bool
}

// Peer is all that is kept of a Node to apply the rules. It can be compared.
type Peer struct {
	Facts
	// Token is the value of Label, if the Node has a claim.
	Token string
	// Step is empty if the Node has no State.
	Step  Step
	Limit Limit
	// Rank is zero unless the Node is in the queue.
	Rank                int64
	Opens, Expires, Due time.Time
	// Requested is the time of the Node's request, if it has one.
	Requested           time.Time
	Paused, FleetPaused bool
}

// NewPeer reads a Node's marks. A reboot's claim whose limit cannot be read allows one node out.
func NewPeer(facts Facts, marks Marks) Peer {
	// ParseState would also gather the unknown fields, which is most of its cost.
	var state State
	if json.Unmarshal([]byte(marks.State), &state) != nil {
		state = State{}
	}
	peer := Peer{
		Facts: facts, Token: marks.Turn, Step: state.Step, Opens: state.Opens, Expires: state.Expires, Due: state.Due,
		Requested: ParseRequest(marks.Request).Since, Paused: marks.Paused, FleetPaused: marks.FleetPaused,
	}
	peer.Limit, _ = ParseLimit(state.Limit)
	peer.Rank, _ = strconv.ParseInt(marks.Queue, 10, 64)
	return peer
}

// Rank orders needs, the oldest first. It is a number so that a label selector can
// compare it. Needs of one instant are ordered by a hash, which spreads the nodes
// that wait over those that they wait for.
func Rank(since time.Time, name string) int64 {
	const spread = 10_000
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // a hash takes any bytes
	return max(since.UnixMilli(), 1)*spread + int64(hash.Sum32()%spread)
}

// QueueValue is the value of QueueLabel for a need.
func QueueValue(since time.Time, name string) string { return strconv.FormatInt(Rank(since, name), 10) }

// HasTurn reports whether the Node has a reboot's claim.
func (p Peer) HasTurn() bool { return p.Token != "" && p.Token != SlotToken }

// Halts reports whether the Node's turn keeps all others from beginning.
func (p Peer) Halts(now time.Time) bool {
	due := p.Due
	if p.Step == Claimed || p.Step == Draining {
		due = due.Add(pickUp) // an agent that lives undoes its drain at that time
	}
	return p.HasTurn() && (p.Step == Failed || !p.Due.IsZero() && !now.Before(due))
}

// Out says why the Node counts against the limit, or is empty if it does not.
func (p Peer) Out() string {
	switch {
	case p.HasTurn():
		return "in its turn"
	case p.Token != "":
		return "drained for a condition"
	case p.Parked:
		return ""
	case !p.Ready:
		return "NotReady"
	case p.Cordoned:
		return "cordoned"
	case p.Leaving:
		return "being removed"
	}
	return ""
}

// InQueue reports whether the Node waits only for others, and can be trusted to take its turn.
func (p Peer) InQueue(now time.Time) bool {
	return p.Rank != 0 && p.Ready && !p.Paused && now.Before(p.Expires)
}

// Precedes reports whether the Node is sure to take its turn before another, since
// it has an older need and the rules treat the two alike.
func (p Peer) Precedes(other Peer, now time.Time) bool {
	alike := p.Zone == other.Zone && p.ControlPlane == other.ControlPlane && p.Limit == other.Limit && p.Out() == other.Out()
	return alike && p.InQueue(now) && p.Rank < other.Rank
}

// Nearest returns the last in the queue of the peers that precede self, or the zero Peer.
func Nearest(peers []Peer, self Peer, now time.Time) (nearest Peer) {
	for _, p := range peers {
		if p.Precedes(self, now) && p.Rank > nearest.Rank {
			nearest = p
		}
	}
	return nearest
}
