// Package turn has the rules that say which nodes may be out of service together, and the weekly
// windows of reboots. Every agent applies them to what it reads of the Nodes.
package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/text"
)

// Rule names what a node waits for. The names appear in JSON output, so they never change.
type Rule string

// The rules.
const (
	RuleHalt         Rule = "halt"
	RulePaused       Rule = "paused"
	RuleLimit        Rule = "limit"
	RuleZone         Rule = "zone"
	RuleControlPlane Rule = "control-plane"
	RuleWorkersFirst Rule = "workers-first"
	RuleOlderNeed    Rule = "older-need"
)

// Wait is why a node cannot begin its turn. The zero Wait lets it begin.
type Wait struct {
	Rule Rule
	// Text completes "waiting for ...", and names the nodes.
	Text string
}

// Fleet is all the Nodes at one moment.
type Fleet struct {
	now time.Time
	// size leaves out nodes that are parked or have never been Ready.
	size                             int
	out, controlPlane, queue         []model.Peer
	halting, pausing, waitingWorkers []string
}

// NewFleet sorts out the Nodes, so that to ask about each of them costs little.
func NewFleet(peers []model.Peer, now time.Time) Fleet {
	f := Fleet{now: now}
	for _, p := range peers {
		parked := p.Parking.Holds(now)
		if !p.Parked && !parked && !p.Joining {
			f.size++
		}
		if p.HasTurn() || p.Out() != "" && !parked {
			f.out = append(f.out, p)
		}
		if p.ControlPlane {
			f.controlPlane = append(f.controlPlane, p)
		} else if p.ExpectsTurn(now) {
			f.waitingWorkers = append(f.waitingWorkers, p.Name)
		}
		if p.InQueue(now) {
			f.queue = append(f.queue, p)
		}
		if p.Halts(now) {
			f.halting = append(f.halting, p.Name)
		}
		if p.FleetPaused.Holds(now) {
			f.pausing = append(f.pausing, p.Name)
		}
	}
	sorting.By(f.out, func(a, b model.Peer) int { return strings.Compare(a.Name, b.Name) })
	for _, names := range [][]string{f.halting, f.pausing, f.waitingWorkers} {
		slices.Sort(names)
	}
	return f
}

// Halting names the Nodes whose turns keep all others from beginning.
func (f Fleet) Halting() []string { return f.halting }

// Refusal says why a node may not be out together with those that are.
//
// It is all that safety rests on. A node asks it of a consistent list that has its own
// claim. Of any nodes that go on together, the last to claim has then judged them all.
func (f Fleet) Refusal(self model.Peer) Wait {
	others := slices.DeleteFunc(slices.Clone(f.out), func(p model.Peer) bool { return p.Name == self.Name })
	limit := self.Limit.Of(f.size)
	for _, p := range others {
		if p.HasTurn() {
			limit = min(limit, p.Limit.Of(f.size))
		}
	}
	otherZone := filter(others, func(p model.Peer) bool { return p.Zone != self.Zone && !p.Serves() })
	goingAlone := filter(others, func(p model.Peer) bool { return p.ControlPlane && p.HasTurn() })
	switch {
	case len(f.halting) > 0:
		return Wait{RuleHalt, "the halt at " + text.Few(f.halting) + " to end or be released"}
	case len(f.pausing) > 0:
		return Wait{RulePaused, "the fleet to be resumed, which is paused on " + text.Few(f.pausing)}
	case len(others) >= limit:
		return Wait{RuleLimit, fmt.Sprintf("%s, since at most %d may be out", describe(others), limit)}
	case len(goingAlone) > 0:
		return Wait{RuleControlPlane, describe(goingAlone) + ", since a control-plane node goes alone"}
	case len(otherZone) > 0:
		return Wait{RuleZone, describe(otherZone) + ", since all that are out must share a zone"}
	case self.ControlPlane:
		return f.controlPlaneRefusal(self, others)
	}
	return Wait{}
}

func (f Fleet) controlPlaneRefusal(self model.Peer, others []model.Peer) Wait {
	peers := filter(f.controlPlane, func(p model.Peer) bool { return p.Name != self.Name })
	unready := filter(peers, func(p model.Peer) bool { return !p.Ready })
	others = filter(others, func(p model.Peer) bool { return p.ControlPlane || !p.Serves() })
	switch {
	case len(others) > 0:
		return Wait{RuleControlPlane, describe(others) + ", since a control-plane node goes alone"}
	case len(unready) > 0:
		return Wait{RuleControlPlane, describe(unready) + ", since the rest of the control plane must be Ready"}
	case len(peers) == 0 && self.Requested.IsZero():
		return Wait{RuleControlPlane, "a request, since it is the only control-plane node: run `bowout reboot " + self.Name + "`"}
	}
	return Wait{}
}

// Wait says why a node in the queue should not claim a turn now. Beyond Refusal that
// is only a matter of order, so it may be asked of a list that is out of date.
func (f Fleet) Wait(self model.Peer) Wait {
	if wait := f.obstacle(self); wait.Rule != "" {
		return wait
	}
	oldest := self
	for _, p := range f.queue {
		older := p.Rank < oldest.Rank || p.Rank == oldest.Rank && p.Name < oldest.Name
		if older && f.obstacle(p).Rule == "" {
			oldest = p
		}
	}
	if oldest.Name != self.Name {
		return Behind(oldest.Name)
	}
	return Wait{}
}

// Behind is the Wait for a node of a lower Rank.
func Behind(name string) Wait { return Wait{RuleOlderNeed, name + ", which is ahead in the queue"} }

func (f Fleet) obstacle(p model.Peer) Wait {
	wait := f.Refusal(p)
	if wait.Rule == "" && p.ControlPlane && len(f.waitingWorkers) > 0 {
		return Wait{RuleWorkersFirst, text.Few(f.waitingWorkers) + ", since workers go before the control plane"}
	}
	return wait
}

func filter(peers []model.Peer, keep func(model.Peer) bool) []model.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p model.Peer) bool { return !keep(p) })
}

func describe(peers []model.Peer) string {
	names := make([]string, len(peers))
	for i, p := range peers {
		p.Parked, p.Joining = false, false // such a peer of the control plane still has to be Ready
		names[i] = p.Name + " (" + p.Out() + ")"
	}
	return text.Few(names)
}
