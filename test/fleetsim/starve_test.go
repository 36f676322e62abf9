package fleetsim

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func TestNodesThatCannotBeDrainedStarveNoOther(t *testing.T) {
	// Their turns together take longer than the longest wait between two tries.
	const blocked = 8
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	w := &world{Rand: rand.New(rand.NewPCG(1, 7)), start: start, now: start, lag: time.Second, reached: map[string]int{}}
	for i := range blocked + 1 {
		h := &host{world: w, reboots: true, facts: model.PeerFacts{Name: fmt.Sprint("node-", i)}}
		h.settings = turn.Settings{Mode: turn.WhenNeeded, Timeout: timeout}
		if i < blocked {
			h.budgetOpens = start.Add(end)
		}
		w.hosts = append(w.hosts, h)
		h.register()
		h.boot()
		h.change(func(n *model.Node) { h.reportReady(n, true) })
		w.after(time.Duration(i+1)*time.Second, h.touchSentinel)
	}
	youngest := w.hosts[blocked]
	for youngest.rebootedAt.IsZero() && w.now.Sub(start) < (blocked+1)*timeout {
		w.step()
	}
	if youngest.rebootedAt.IsZero() || len(w.failures) > 0 {
		t.Errorf("want the youngest need met after one turn of each other node; failures: %q\n%s", w.failures, w)
	}
}
