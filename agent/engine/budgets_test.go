package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func closed() pass.Answer { return pass.Answer{Kind: pass.BudgetClosed, Budget: "db"} }

func TestPodsUnderOneBudgetAreRetriedOneAtATime(t *testing.T) {
	pods := apps(20)
	r := newRig(t, engine.Options{}, pods...)
	r.shutDown(10 * time.Minute)
	r.answer(take[pass.Stop](r), closed())
	tried := map[string]bool{}
	for range 3000 {
		stops := take[pass.Stop](r)
		wantOrder(r, "one probe at a time", len(stops), "<=", 1)
		for _, stop := range stops {
			tried[stop.UID] = true
		}
		r.answer(stops, closed())
		r.pass(10 * time.Millisecond)
	}
	wantEqual(r, "every pod to get a turn, since a budget may let one go and not another", len(tried), len(pods))
}

func TestProbesOfManyBudgetsStayUnderTenASecond(t *testing.T) {
	pods := apps(110)
	r := newRig(t, engine.Options{}, pods...)
	r.shutDown(10 * time.Minute)
	requests := -len(pods)
	for range 1000 {
		for _, stop := range take[pass.Stop](r) {
			requests++
			r.answer([]pass.Stop{stop}, pass.Answer{Kind: pass.BudgetClosed, Budget: stop.Name})
		}
		r.pass(10 * time.Millisecond)
	}
	wantOrder(r, "the probes in 10 s", requests, ">", 50)
	wantOrder(r, "the probes in 10 s", requests, "<=", 100)
}

func TestRetryAfterHoldsUntilAWatchShowsTheBudgetOpen(t *testing.T) {
	r := newRig(t, watching(0), app("db"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.pass(9 * s)
	r.wantStops("")
	r.send(pass.BudgetSeen{Namespace: "default", Name: "db", Open: true})
	r.wantStops("db")
}

func TestADeletedBudgetLetsAllItsPodsGoAtOnce(t *testing.T) {
	r := newRig(t, engine.Options{}, app("a"), app("b"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("a b"), pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.send(pass.BudgetSeen{Namespace: "default", Name: "db", Deleted: true})
	r.wantStops("a b")
}

// probes refuses every eviction for a while, and counts them.
func (r *rig) probes(answer pass.Answer, d time.Duration) (n int) {
	for end := r.now.Add(d); r.now.Before(end); {
		stops, _ := next[pass.Stop](r)
		r.answer(stops, answer)
		n += len(stops)
		wantOrder(r, "some time between probes", n, "<", 500)
	}
	return n
}

func TestAClosedBudgetIsProbedAsOftenAsThatCanHelp(t *testing.T) {
	for name, c := range map[string]struct {
		shutdown, watched bool
		least, most       int
	}{
		"while a host waits":        {true, false, 40, 55},
		"with no reconnect":         {false, false, 10, 14},
		"when a watch will tell us": {true, true, 3, 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching(0), app("db"))
			if r.setCondition("A", "True"); c.shutdown {
				r.shutDown(10 * time.Minute)
			}
			if c.watched {
				r.send(pass.BudgetSeen{Namespace: "default", Name: "db"})
			}
			r.probes(closed(), 10*s)
			n := r.probes(closed(), 10*s)
			wantOrder(r, "the probes in 10 s", n, ">=", c.least)
			wantOrder(r, "the probes in 10 s", n, "<=", c.most)
		})
	}
}

func TestPodsOfOneOwnerThatAreRefusedAlikeAreRetriedOneAtATime(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.BudgetClosed, pass.TwoBudgets, pass.Forbidden} {
		r := newRig(t, watching(0), app("a"), with(app("b"), func(p *model.Pod) { p.Owner = app("a").Owner }), app("other"))
		r.setCondition("A", "True")
		r.answer(r.wantStops("a b other"), pass.Answer{Kind: kind})
		r.pass(10 * s)
		wantEqual(r, "one probe for each owner", len(take[pass.Stop](r)), 2)
		wantEqual(r, "one probe for each owner", len(take[pass.WatchBudgets](r)), 0)
	}
}

func TestABudgetThatLetsOnePodGoIsTriedAgainSoon(t *testing.T) {
	for watched, want := range map[bool]time.Duration{false: 0, true: 125 * ms} {
		r := newRig(t, watching(0), app("a"), app("b"))
		r.setCondition("A", "True")
		if watched {
			r.send(pass.BudgetSeen{Namespace: "default", Name: "db"})
		}
		r.probes(closed(), 10*s)
		stops, _ := next[pass.Stop](r)
		r.accept(stops)
		_, after := next[pass.Stop](r)
		wantEqual(r, "the next after "+want.String(), after, want)
	}
}

func TestABudgetThatOpensLetsItsPodsGoOneAtATime(t *testing.T) {
	r := newRig(t, watching(0), app("a"), app("b"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("a b"), pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.send(pass.BudgetSeen{Namespace: "default", Name: "other", Deleted: true}, pass.BudgetSeen{Namespace: "default", Name: "db"})
	r.wantStops("")
	open := pass.BudgetSeen{Namespace: "default", Name: "db", Open: true}
	r.send(open)
	stops := r.wantStops("a")
	r.send(open)
	r.wantStops("")
	r.accept(stops)
	r.wantStops("b")
}

func TestAPodThatFailsForAnotherReasonNoLongerWaitsOnItsBudget(t *testing.T) {
	r := newRig(t, watching(0), app("a"), app("b"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("a b"), closed())
	r.answer(r.wantStops("a"), pass.Answer{Kind: pass.ServerError})
	r.pass(5 * s)
	wantEqual(r, "both under way", len(take[pass.Stop](r)), 2)
}

func TestBudgetsAreWatchedInAFewNamespacesForAsLongAsTheDrain(t *testing.T) {
	pods := apps(20)
	for i, p := range pods {
		p.Namespace = fmt.Sprint("team-", max(i, 1))
	}
	r := newRig(t, watching(0), pods...)
	r.setCondition("A", "True")
	r.answer(take[pass.Stop](r), closed())
	watches := take[pass.WatchBudgets](r)
	wantOrder(r, "16 namespaces", len(watches), ">", 0)
	wantEqual(r, "16 namespaces", len(slices.Compact(watches[len(watches)-1].Namespaces)), 16)
	r.setCondition("A", "False")
	watches = take[pass.WatchBudgets](r)
	wantEqual(r, "the watch ended", len(watches), 1)
	wantEqual(r, "the watch ended", len(watches[0].Namespaces), 0)
}

func TestARefusalNamesItsBudgetAndTheWayOutForAnUnreadyPod(t *testing.T) {
	r := newRig(t, watching(0), with(app("db"), func(p *model.Pod) { p.Ready = false }))
	r.setCondition("A", "True")
	for _, budget := range []string{"first", "first", "second", ""} {
		stops, _ := next[pass.Stop](r)
		r.answer(stops, pass.Answer{Kind: pass.BudgetClosed, Budget: budget})
	}
	wantEqual(r, "a note for each budget", r.noted(pass.NoteRefused), 2)
	r.want(r.told("first"), "a note for each budget")
	r.want(r.told("AlwaysAllow"), "a note for each budget")
	wantEqual(r, "a note for each budget", r.pod("db").Budget, "second")
}

func TestNodesAreCountedOnlyWhenThatCouldOverrideABudget(t *testing.T) {
	for name, c := range map[string]struct {
		budgets model.BudgetMode
		advice  bool
		answer  pass.Answer
		counts  int
	}{
		"a closed budget":     {model.UntilDeadline, false, closed(), 1},
		"no deadline":         {model.UntilDeadline, true, closed(), 0},
		"budgets always hold": {model.Always, false, closed(), 0},
		"no budget":           {model.UntilDeadline, false, pass.Answer{Kind: pass.Overloaded}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: c.budgets}}, app("a"), app("b"))
			r.list(pass.Notice{ID: "spot", Advice: c.advice})
			r.answer(r.wantStops("a b"), c.answer)
			wantEqual(r, fmt.Sprint(c.counts, " counts"), len(take[pass.CountNodes](r)), c.counts)
		})
	}
}

func TestABudgetOnTheOnlyNodeIsOverriddenAtOnce(t *testing.T) {
	r := newRig(t, engine.Options{}, app("db"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: s})
	r.send(pass.NodesCounted{Only: true})
	r.wantStops("delete:db")
}

func TestOnePodsEvictionDoesNotOverruleAnothersRetryAfter(t *testing.T) {
	r := newRig(t, watching(0), app("a"), app("b"))
	r.setCondition("A", "True")
	stops := r.wantStops("a b")
	r.answer(stops[1:], pass.Answer{Kind: pass.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.answer(stops[:1], closed())
	r.accept(r.wantStops("a"))
	_, after := next[pass.Stop](r)
	wantEqual(r, "the wait that the server asked for", after, 10*s)
}
