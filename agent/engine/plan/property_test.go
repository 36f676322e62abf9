package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func anyDuration(t *rapid.T, name string, most time.Duration) time.Duration {
	return time.Duration(rapid.Int64Range(0, most.Milliseconds()).Draw(t, name)) * time.Millisecond
}

func anyPods(t *rapid.T) []*model.Pod {
	traits := rapid.SliceOfN(rapid.SampledFrom([]trait{
		daemon, daemon, bare, critical, hostNetwork, claim, scratch, csi, cni, terminating(5 * s), terminating(time.Hour),
		label("bowout.dev/tier", "skip"), label("bowout.dev/tier", "wait"), label("bowout.dev/tier", "network"),
		func(p *model.Pod) { p.Node = "worker-10" },
	}), 0, 3)
	pods := make([]*model.Pod, rapid.IntRange(0, 15).Draw(t, "pods"))
	for i := range pods {
		pods[i] = pod(fmt.Sprint("pod-", i), traits.Draw(t, "traits")...)
		pods[i].Grace = rapid.SampledFrom([]time.Duration{0, s, 5 * s, 30 * s, time.Hour}).Draw(t, "grace")
	}
	return pods
}

func anySituation(t *rapid.T) (plan.Policy, plan.Drain) {
	drain := shutdown(2*s + anyDuration(t, "window", 5*time.Minute))
	drain.DaemonsLate, drain.VolumesBusy = rapid.Bool().Draw(t, "late"), rapid.Bool().Draw(t, "volumes")
	return plan.Policy{
		Budgets: rapid.SampledFrom([]model.BudgetMode{model.UntilDeadline, model.Always, model.Ignore}).Draw(t, "budgets"),
		Settle:  anyDuration(t, "settle", time.Minute), MinHold: anyDuration(t, "min-hold", time.Minute),
	}, drain
}

// play runs a drain to its release, with pods that are refused, exit or hang at
// random, and shows check every plan on the way.
func play(t *rapid.T, check func(made plan.Plan, drain plan.Drain, now time.Time)) {
	pods := anyPods(t)
	policy, drain := anySituation(t)
	for now := t0(); now.Before(drain.Release()); {
		made := plan.Make(pods, policy, drain, now)
		check(made, drain, now)
		for tier, stage := range made.Stages {
			if stage.Open {
				drain.Opened[tier] = stage.Window
			}
		}
		for _, entry := range made.Entries {
			if entry.Unasked() && made.Stages[entry.Tier].Open && rapid.Bool().Draw(t, "accepted") {
				entry.Pod.GraceEnds = now.Add(entry.Grace)
			}
		}
		pods = slices.DeleteFunc(slices.Clone(pods), func(p *model.Pod) bool { return p.Terminating() && rapid.IntRange(0, 3).Draw(t, "exits") == 3 })
		now = now.Add(s/2 + anyDuration(t, "step", 20*s))
		if !made.Next.IsZero() && made.Next.Before(now) {
			now = made.Next
		}
	}
}

func TestNoTierStartsEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		play(t, func(made plan.Plan, _ plan.Drain, now time.Time) {
			for _, entry := range made.Entries {
				own := made.Stages[entry.Tier]
				if !entry.Unasked() && entry.Verdict != model.Wait || own.Open && !now.Before(own.End) {
					continue
				}
				next := entry.Tier + 1
				if entry.Pod.Unmanaged() {
					next = max(next, model.Daemons) // what is kept outlives all evicted workloads
				}
				if i := slices.IndexFunc(made.Stages[next:], func(s plan.Stage) bool { return s.Open }); i >= 0 {
					t.Fatalf("%s is open while %s of tier %s has time left", next+model.Tier(i), entry.Pod.Name, entry.Tier)
				}
			}
		})
	})
}

func TestNoGraceIsZeroOrOutlastsTheDeadline(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		play(t, func(made plan.Plan, drain plan.Drain, now time.Time) {
			for _, e := range made.Entries {
				if e.Unasked() && (e.Grace < s || e.Grace%s != 0 || e.Grace > max(e.Pod.Grace, s) || now.Add(e.Grace).After(drain.Deadline)) {
					t.Fatalf("%s gets %s, with %s left", e.Pod.Name, e.Grace, drain.Deadline.Sub(now))
				}
			}
		})
	})
}

func TestEveryTierGetsItsTurnBeforeTheRelease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// No time is reserved for a pod while it is kept for another, which may then go after all.
		kept := map[*model.Pod]bool{}
		play(t, func(made plan.Plan, drain plan.Drain, _ time.Time) {
			for _, e := range made.Entries {
				kept[e.Pod] = kept[e.Pod] || e.Remains
				if stage := made.Stages[e.Tier]; e.Unasked() && !kept[e.Pod] && (!stage.Start.Before(stage.End) || stage.End.After(drain.Release())) {
					t.Fatalf("tier %s has the window %+v, and the release is at %s", e.Tier, stage.Window, drain.Release())
				}
			}
		})
	})
}

func TestAPodOnAnotherNodeIsNeverTouched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		play(t, func(made plan.Plan, drain plan.Drain, _ time.Time) {
			for _, e := range made.Entries {
				if e.Reason == "" || e.Pod.Node != drain.Node && e.Verdict != model.Leave {
					t.Fatalf("%s on %s: %s (%s)", e.Pod.Name, e.Pod.Node, e.Verdict, e.Reason)
				}
			}
		})
	})
}

func TestAnEarlierDeadlineNeverGivesTheFirstTierMoreTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pods := append(anyPods(t), pod("web"))
		_, loose := anySituation(t)
		tight := loose
		tight.Deadline = loose.Deadline.Add(-anyDuration(t, "cut", loose.Deadline.Sub(t0())-2*s))
		before, after := plan.Make(pods, policy(), loose, t0()), plan.Make(pods, policy(), tight, t0())
		for i, was := range before.Entries {
			if is := after.Entries[i]; was.Tier == model.Apps && (is.Grace > was.Grace || is.Override.After(was.Override)) {
				t.Fatalf("%s went from %+v to %+v", was.Pod.Name, was, is)
			}
		}
	})
}
