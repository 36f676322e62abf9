package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

// This file judges a handover by what the same shutdown keeps without one.

// unforeseeable is how long the first pause of a drain may hold up pods whose need of that time nothing could have shown: the
// wait for it to begin, and the routes' time. A handover must keep what a plain run keeps even if its evictions stall for so long.
const unforeseeable = 6 * time.Second

const calmShutdownAt = 2 * time.Second

// shutDownCalmly shuts a seed's node down once. Evictions stall for a span of the run. Nothing is left to chance from then on, so that two runs differ only in the handover.
func shutDownCalmly(t *testing.T, seed uint64, handover bool, stall [2]time.Duration, trace bool) (w *world) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, trace)
		policy := &w.options.Policy
		if policy.Handover == 0 {
			policy.Handover, policy.AutoHandover = plan.LongestPause, true
		}
		if !handover {
			policy.Handover, policy.AutoHandover = 0, false
		}
		w.options.Window = max(w.options.Window, oneOf(&w.scheduler, 12*time.Second, 2*time.Minute))
		hung := w.chance(0.1) && !w.kubelet.old // nothing shows that an old one hangs, so its pods live or die by luck
		w.kubelet.hasWay, w.history.healthyAPI, w.outageInHook, w.calm = true, true, false, true
		for _, p := range w.pods {
			p.neverUnmounts = false // whether its server is left running for it depends on who tried the unmount
		}
		w.boot(false)
		w.after(time.Second, func() { w.hangKubelet(hung) })
		w.api.stall = span{w.began.Add(stall[0]), w.began.Add(stall[1])}
		w.after(calmShutdownAt, w.shutDown)
		w.runFor(5*time.Minute, func() bool { return w.broken != "" && stall[1] == 0 || !w.host.up })
		w.finish()
	})
	return w
}

// losses counts what a run has lost. Which of a budget's pods gets its room is no matter, so those that
// did not get it count as one budget's, and with orKilled as killed too.
func (w *world) losses(orKilled bool) map[string]int {
	lost := map[string]int{}
	for _, p := range w.pods {
		refused := p.budget != nil && (p.beatBudget || p.asked.IsZero())
		if refused && w.options.Policy.Budgets != model.Ignore && !w.api.onlyNode {
			lost["a pod is stopped against the budget "+p.budget.name]++
		}
		// One that needs more than its grace lives only by luck, as does one that is left for a pod that a budget holds for good.
		lucky := p.stopTime > max(p.Grace, time.Second) || p.run.began.IsZero() && w.options.Policy.Budgets == model.Always
		if p.run.killed && !p.replacement && !refused && !lucky || orKilled && (p.run.killed || refused) {
			lost["a pod of "+cmp.Or(p.Owner.Name, p.Name)+" is killed"]++
		}
	}
	if w.history.notReady {
		lost["the Node turns NotReady"]++
	}
	return lost
}

// firstHeldUp is a moment before the plain run sent the first eviction that the other put off, or before its first if all are only a look-up later.
func firstHeldUp(with, plain *world) time.Duration {
	const roundTrips = 200 * time.Millisecond
	var first time.Time
	for _, p := range plain.pods {
		if other := with.pod(p.UID); other != nil && (other.asked.IsZero() || other.asked.Sub(with.began) > p.asked.Sub(plain.began)+roundTrips/4) {
			first = when.Soonest(first, p.asked)
		}
	}
	return cmp.Or(first, plain.began.Add(calmShutdownAt)).Sub(plain.began) - roundTrips
}

// costOfHandover describes the first thing that a handover loses and a plain run keeps, or is empty.
func costOfHandover(t *testing.T, seed uint64, trace bool) string {
	t.Helper()
	with := shutDownCalmly(t, seed, true, [2]time.Duration{}, trace)
	plain := shutDownCalmly(t, seed, false, [2]time.Duration{}, trace)
	if trace {
		t.Logf("with no handover:\n%s\n\nwith one:\n%s", strings.Join(plain.trace, "\n"), strings.Join(with.trace, "\n"))
	}
	if broken := cmp.Or(with.broken, plain.broken); broken != "" {
		return broken
	}
	lost, from := with.losses(false), firstHeldUp(with, plain)
	for stall := time.Duration(0); len(lost) > 0; stall += time.Second / 2 {
		if stall > unforeseeable {
			return harmless + " is broken at its end: " + slices.Min(slices.Collect(maps.Keys(lost)))
		}
		if stall > 0 {
			plain = shutDownCalmly(t, seed, false, [2]time.Duration{from, from + stall}, false)
		}
		lostAnyway := plain.losses(true)
		maps.DeleteFunc(lost, func(what string, n int) bool { return n <= lostAnyway[what] })
	}
	return ""
}
