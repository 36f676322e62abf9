package plan_test

import (
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// opened is a shutdown of 121 s whose first tier has had the first 80 s.
func opened() plan.Drain {
	drain := shutdown(121 * s)
	drain.Opened[model.Apps] = plan.Window{Start: t0(), End: t0().Add(80 * s)}
	return drain
}

func TestATierThatHasUsedItsTimeLetsTheNextBegin(t *testing.T) {
	pods := []*model.Pod{pod("db"), pod("logs", daemon)}
	made := plan.Make(pods, policy(), opened(), t0().Add(79*s))
	if made.Stages[model.Apps].Window != opened().Opened[model.Apps] || made.Stages[model.Daemons].Open || made.Next != t0().Add(80*s) {
		t.Errorf("before its end, got %+v", made)
	}
	made = plan.Make(pods, policy(), opened(), t0().Add(80*s))
	if !made.Stages[model.Daemons].Open || made.Entries[0].Grace != 30*s {
		t.Errorf("at its end, want the next tier open and the pod's whole grace, got %+v", made)
	}
}

func TestAPodThatABudgetKeepsForGoodKeepsItsNetwork(t *testing.T) {
	for name, c := range map[string]struct {
		budgets model.BudgetMode
		drain   plan.Drain
		at      time.Duration
		want    string
	}{
		"once its tier's time is up": {model.Always, opened(), 80 * s, "wires"},
		"not before":                 {model.Always, opened(), 79 * s, ""},
		"nor before its tier begins": {model.Always, shutdown(121 * s), 0, ""},
		"nor if it will be deleted":  {model.UntilDeadline, opened(), 80 * s, ""},
	} {
		if got := left(plan.Make([]*model.Pod{pod("db"), pod("wires", cni)}, plan.Policy{Budgets: c.budgets}, c.drain, t0().Add(c.at))); got != c.want {
			t.Errorf("%s: left %q, want %q", name, got, c.want)
		}
	}
}

func TestATierDoesNotWaitForWhatDoesNotConcernIt(t *testing.T) {
	for name, c := range map[string]struct {
		pod    *model.Pod
		policy plan.Policy
		change func(*plan.Drain)
	}{
		"min-hold, for a workload":             {pod("web"), plan.Policy{MinHold: time.Minute}, func(*plan.Drain) {}},
		"settle, on a node that stays up":      {pod("web"), plan.Policy{Settle: time.Minute}, func(d *plan.Drain) { *d = plan.Drain{Node: d.Node} }},
		"volumes, if the kubelet kills it":     {pod("dns", critical), policy(), func(d *plan.Drain) { d.VolumesBusy, d.KubeletShutdown = true, true }},
		"the shutdown, once daemons have gone": {pod("wires", cni), policy(), func(d *plan.Drain) { d.DaemonsLate, d.Opened[model.Daemons].Start = true, t0() }},
	} {
		drain := shutdown(121 * s)
		c.change(&drain)
		if made := plan.Make([]*model.Pod{c.pod}, c.policy, drain, t0()); !made.Stages[made.Entries[0].Tier].Open || made.Waiting != "" {
			t.Errorf("%s: got %+v", name, made)
		}
	}
}

func TestWithNoDeadlineAPodGetsItsWholeGraceAndVolumesAllTheirTime(t *testing.T) {
	drain := plan.Drain{Node: "worker-1", Daemons: true, VolumesBusy: true}
	made := plan.Make([]*model.Pod{pod("disks", csi, grace(time.Hour))}, policy(), drain, t0())
	if made.Entries[0].Grace != time.Hour || made.Stages[model.NodeCritical].Open || !made.Next.IsZero() || !drain.Release().IsZero() {
		t.Errorf("got %+v", made)
	}
}

func TestThePlanIsMadeAgainAtTheEarliestChange(t *testing.T) {
	made := plan.Make([]*model.Pod{pod("db", grace(20*s)), pod("going", terminating(time.Minute))}, policy(), shutdown(61*s), t0())
	if made.Next != t0().Add(40*s) {
		t.Errorf("got %s, want the last safe moment", made.Next)
	}
	if going := made.Entries[1]; going.Method != "" || !going.Override.IsZero() {
		t.Errorf("a pod that has been asked has times: %+v", going)
	}
}

func TestALaterTiersPodThatIsAlreadyStoppingHasTimeReserved(t *testing.T) {
	made := plan.Make([]*model.Pod{pod("web"), pod("logs", daemon, terminating(20*s))}, policy(), shutdown(121*s), t0())
	if got := made.Stages[model.Apps].End.Sub(t0()); got != 100*s {
		t.Errorf("the first tier ends at %s", got)
	}
}

func TestTheFirstTiersTimeRunsFromTheStartEvenIfItOpensLate(t *testing.T) {
	made := plan.Make([]*model.Pod{pod("db", grace(time.Hour))}, policy(), shutdown(61*s), t0().Add(15*s))
	if got := made.Entries[0].Override.Sub(t0()); got != 20*s {
		t.Errorf("the last safe moment is at %s", got)
	}
}

func TestADeadNodeIsNotWaitedOnToConfirmAnything(t *testing.T) {
	if made := plan.Make([]*model.Pod{pod("web", terminating(time.Minute))}, policy(), plan.Drain{Node: "worker-1", Blind: true}, t0()); !made.Drained {
		t.Errorf("got %+v", made)
	}
}

func TestATerminatingPodsNewGraceDoesNotWaitForSettle(t *testing.T) {
	settling := policy()
	settling.Settle = 20 * s
	evicted := pod("db", terminating(30*s), func(p *model.Pod) { p.Granted = 30 * s })
	if got := plan.Make([]*model.Pod{evicted}, settling, shutdown(31*s), t0()).Entries[0].Grace; got != 30*s {
		t.Errorf("its grace is %s, want 30s", got)
	}
}

func TestWithNoDeadlineAppSupportWaitsForAnUnconfirmedWorkload(t *testing.T) {
	pods := []*model.Pod{pod("web", terminating(-time.Minute)), pod("dns", critical)}
	drain := plan.Drain{Node: "worker-1"}
	drain.Opened[model.Apps].Start = t0().Add(-time.Hour)
	if plan.Make(pods, policy(), drain, t0()).Stages[model.AppSupport].Open {
		t.Error("app-support is open")
	}
}
