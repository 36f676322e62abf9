package fleetsim

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

// quietWorld is a fleet with no faults, in which each node comes to need a reboot a second after the one before.
func quietWorld(nodes int) *world {
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	w := &world{Rand: rand.New(rand.NewPCG(1, 7)), start: start, now: start, lag: time.Second, reached: map[string]int{}}
	for i := range nodes {
		h := &host{world: w, reboots: true, facts: model.PeerFacts{Name: fmt.Sprint("node-", i)}}
		h.settings = turn.Settings{Mode: turn.WhenNeeded, Timeout: timeout}
		w.hosts = append(w.hosts, h)
		h.register()
		h.boot()
		h.change(func(n *model.Node) { h.reportReady(n, true) })
		w.after(time.Duration(i+1)*time.Second, h.touchSentinel)
	}
	return w
}

func TestATurnsCostDoesNotGrowWithTheSquareOfTheFleet(t *testing.T) {
	perTurn := func(nodes int) int {
		w := quietWorld(nodes)
		for i, h := range w.hosts {
			h.db = &member{pod: h.pod("db", "StatefulSet"), startsIn: 10 * time.Second}
			if i%4 == 0 {
				h.runJob(5 * time.Minute)
			}
		}
		if w.run(); len(w.failures) > 0 {
			t.Fatalf("in a fleet of %d: %s", nodes, w.failures[0])
		}
		return w.requests / nodes
	}
	// Only the renewal of each place in the queue grows with the fleet.
	small, large := perTurn(12), perTurn(48)
	t.Logf("a turn costs %d requests among 12 nodes, and %d among 48", small, large)
	if large > 2*small {
		t.Errorf("four times the nodes cost %d requests for each turn, up from %d", large, small)
	}
}
