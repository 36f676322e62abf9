package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// askTogether has the notebooks a and b reach their last safe moment together, and answers their dry runs in order.
func askTogether(t *testing.T, b func(*model.Pod), first, second pass.Answer) *rig {
	t.Helper()
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("a"), with(notebook("b"), b))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(61 * s)})
	r.pass(50 * s)
	stops := r.wantDryRuns("a b")
	r.send(pass.Answered{Stop: stops[0], Answer: first}, pass.Answered{Stop: stops[1], Answer: second})
	return r
}

func TestWhenADryRunThatPassesStillCountsAsAnOverride(t *testing.T) {
	room := func(budget string, n int) pass.Answer {
		return pass.Answer{Kind: pass.Accepted, Budget: budget, Room: n}
	}
	same := func(*model.Pod) {}
	for name, c := range map[string]struct {
		b             func(*model.Pod)
		first, second pass.Answer
		overridden    bool
	}{
		"room for one":              {same, room("x", 1), room("x", 1), true},
		"room for both":             {same, room("x", 2), room("x", 2), false},
		"two budgets":               {same, room("x", 1), room("y", 1), false},
		"two namespaces":            {func(p *model.Pod) { p.Namespace = "other" }, room("x", 1), room("x", 1), false},
		"one that is not Ready":     {func(p *model.Pod) { p.Ready = false }, room("x", 1), room("x", 1), false},
		"no budget":                 {same, unbudgeted(), unbudgeted(), false},
		"no budget for the first":   {same, unbudgeted(), accepted(), false},
		"a terminating namespace":   {same, room("x", 1), pass.Answer{Kind: pass.NamespaceTerminating}, false},
		"a budget that is not read": {same, accepted(), accepted(), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := askTogether(t, c.b, c.first, c.second)
			r.pass(ms)
			wantEqual(r, "the right word on b", (r.pod("b").Override != ""), c.overridden)
			r.takeOver(false)
			r.wantInPlace("a b")
		})
	}
}

func TestAKeptPodThatWaitedItsTurnAtAnUnreadableBudgetIsNoOverride(t *testing.T) {
	r := newTurnRig(t, nil, notebook("a"), notebook("b"))
	r.send(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.run(5 * s)
	r.answer(r.wantDryRuns("a b"), accepted())
	wantEqual(r, "no override", r.noted(pass.NoteOverridden), 0)
}

func TestADryRunWithNoAnswerIsGivenUpOnAfterTheLastSafeMoment(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"))
	r.shutDownAmongOthers(61 * s)
	r.wantDryRuns("notes")
	_, after := next[pass.TakeOver](r)
	wantEqual(r, "a takeover at the last safe moment", after.Round(s), 50*s)
	r.want(r.told("its budget has not answered"), "the reason")
}

func TestAKeptPodWaitsWhileItsBudgetStillCountsTheOneBefore(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("a"), notebook("b"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.answer(r.wantDryRuns("a"), accepted())
	r.holdWrites = true
	r.takeOver(false)
	r.send(pass.PodWritten{Write: one[pass.WritePod](r), Answer: pass.Answer{Kind: pass.Forbidden}})
	r.pass(5 * s)
	r.wantStops("")
}
