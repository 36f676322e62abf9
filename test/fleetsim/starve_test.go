package fleetsim

import "testing"

func TestNodesThatCannotBeDrainedStarveNoOther(t *testing.T) {
	// Their turns together take longer than the longest wait between two tries.
	const blocked = 8
	w := quietWorld(blocked + 1)
	for _, h := range w.hosts[:blocked] {
		h.budgetOpens = w.start.Add(end)
	}
	youngest := w.hosts[blocked]
	for youngest.rebootedAt.IsZero() && w.now.Sub(w.start) < (blocked+1)*timeout {
		w.step()
	}
	if youngest.rebootedAt.IsZero() || len(w.failures) > 0 {
		t.Errorf("want the youngest need met after one turn of each other node; failures: %q\n%s", w.failures, w)
	}
}
