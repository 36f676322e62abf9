package plan_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func job(p *model.Pod) {
	p.Owner.APIVersion, p.Owner.Kind, p.RestartPolicy = "batch/v1", "Job", "Never"
}

func precious(p *model.Pod) {
	scratch(p)
	annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")(p)
}

// fate is a pod's method, or else its verdict, and whether a dry run must pass first.
func fate(e plan.Entry) string {
	text := string(e.Method)
	if text == "" {
		text = string(e.Verdict)
	}
	if e.AsksBudget {
		text += "?"
	}
	return text
}

func TestHowEachKindOfPodStopsForEachCause(t *testing.T) {
	notice := shutdown(2 * time.Minute)
	down := notice
	down.Shutdown = true
	noWay, always, cutOff, kubelets := down, down, down, down
	noWay.NoWay, always.InPlace, kubelets.KubeletShutdown = true, "always", true
	cutOff.InPlace, cutOff.NoAPI = plan.WhyLost, true
	condition := plan.Drain{Node: "worker-1"}
	turn := plan.Drain{Node: "worker-1", Reboot: true, DownSince: t0()}
	forced := plan.Drain{Node: "worker-1", Manual: true, Force: true}
	drains := []plan.Drain{down, notice, noWay, always, cutOff, kubelets, turn, condition, forced}
	const e, p, ask = "eviction", "in-place", "in-place?"
	for _, c := range []struct {
		pod  *model.Pod
		want [9]string
	}{
		{pod("web"), [...]string{e, e, e, p, p, e, e, e, e}},
		{pod("cache", scratch), [...]string{e, e, e, p, p, e, e, e, e}},
		{pod("in memory", precious, func(p *model.Pod) { p.MemoryDirs = p.EmptyDirs }), [...]string{e, e, e, p, p, e, e, e, e}},
		{pod("notebook", bare), [...]string{ask, ask, "hold?", p, p, "leave", "hold?", "leave", e}},
		{pod("precious", precious), [...]string{ask, ask, "hold?", p, p, "leave", "hold?", "leave", e}},
		{pod("script", job, bare), [...]string{ask, ask, "hold?", p, p, "leave", "hold", "leave", e}},
		{pod("job", job), [...]string{e, e, e, e, p, e, e, e, e}},
		{pod("precious job", job, precious), [...]string{e, e, e, e, p, e, "hold", "leave", e}},
		{pod("gpu", func(p *model.Pod) { p.UsesDevices = true }), [...]string{e, e, e, e, p, e, e, e, e}},
		{pod("mount", bare, label("app.kubernetes.io/name", "juicefs-mount")), [...]string{e, e, e, p, p, e, "leave", "leave", e}},
		{pod("logs", daemon), [...]string{e, e, e, p, p, e, "leave", "leave", "leave"}},
		{pod("wires", cni), [...]string{p, e, e, p, p, e, "leave", "leave", "leave"}},
	} {
		var got [9]string
		for i, drain := range drains {
			got[i] = fate(plan.Make([]*model.Pod{c.pod}, policy(), drain, t0()).Entries[0])
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.pod.Name, got, c.want)
		}
	}
}

func TestTheSettingsChooseWhatIsKept(t *testing.T) {
	settings := policy()
	settings.Unmanaged, settings.EmptyDir = plan.EvictPods, plan.KeepPods
	made := plan.Make([]*model.Pod{pod("bare", bare), pod("cache", scratch)}, settings, shutdown(time.Minute), t0())
	if got := fate(made.Entries[0]) + " " + fate(made.Entries[1]); got != "eviction in-place?" {
		t.Errorf("got %s", got)
	}
}

func TestAPrimaryIsTheLastToBeOverridden(t *testing.T) {
	pods := []*model.Pod{pod("primary", label("cnpg.io/instanceRole", "primary"), grace(time.Hour)), pod("replica", grace(5*s))}
	made := plan.Make(pods, policy(), shutdown(121*s), t0())
	if got := made.Entries[0].Override.Sub(t0()); got != 90*s {
		t.Errorf("the primary is overridden after %s", got)
	}
	if got := made.Entries[1].Override.Sub(t0()); got != 89*s {
		t.Errorf("the replica is overridden after %s", got)
	}
}

func TestOnlyAPrimaryThatWaitsForItsLastSafeMomentHurriesTheOthers(t *testing.T) {
	primary := func(traits ...trait) *model.Pod {
		return pod("primary", append(traits, label("spilo-role", "master"), grace(time.Hour))...)
	}
	for name, c := range map[string]struct {
		primary, other *model.Pod
		want           time.Duration
	}{
		"Patroni's":                 {primary(), pod("other", grace(5*s)), 89 * s},
		"one that ignores budgets":  {primary(annotation(model.BudgetsKey, "ignore")), pod("other", grace(5*s)), 115 * s},
		"a pod that is due earlier": {primary(), pod("other", grace(60*s)), 60 * s},
		"a pod left to finish":      {primary(), pod("other", grace(5*s), label(model.TierKey, "wait")), 115 * s},
	} {
		made := plan.Make([]*model.Pod{c.primary, c.other}, policy(), shutdown(121*s), t0())
		if got := made.Entries[1].Override.Sub(t0()); got != c.want {
			t.Errorf("%s: the other pod is overridden after %s, want %s", name, got, c.want)
		}
	}
}

func TestWhereItsStopCostsHooksTheKubeletRunsForTheHooksThatAreStillToCome(t *testing.T) {
	hook := func(p *model.Pod) { p.HasPreStop = true }
	drain := shutdown(time.Minute)
	drain.Shutdown, drain.Costs.Hooks = true, true
	for _, c := range []struct {
		other *model.Pod
		runs  bool
	}{
		{pod("due", daemon, hook), true},
		{pod("terminating", daemon, hook, terminating(10*s)), true},
		{pod("no hook", daemon), false},
		{pod("network", cni, hook), false},
		{pod("kept", bare, hook), false},
		{pod("left", hook, hostNetwork, label(model.TierKey, "skip")), false},
	} {
		if got := !plan.Make([]*model.Pod{pod("logs", daemon), c.other}, policy(), drain, t0()).Entries[0].StopsKubelet; got != c.runs {
			t.Errorf("beside a pod that is %s: the kubelet runs: %t", c.other.Name, got)
		}
	}
}

func TestAPodThatCouldNotStartAgainInPlaceIsSaidToBeSo(t *testing.T) {
	down := shutdown(time.Minute)
	down.Shutdown = true
	always := down
	always.InPlace = "always"
	for _, c := range []struct {
		pod   *model.Pod
		drain plan.Drain
		said  bool
	}{{pod("script", job, bare), down, true}, {pod("job", job), always, true}, {pod("job", job), down, false}} {
		reason := plan.Make([]*model.Pod{c.pod}, policy(), c.drain, t0()).Entries[0].Reason
		if strings.Contains(reason, "cannot start again in place") != c.said {
			t.Errorf("%s, with in place %q: the reason is %q", c.pod.Name, c.drain.InPlace, reason)
		}
	}
}

func TestWhichPodsWaitForTheOthersOfTheirTier(t *testing.T) {
	local := func(p *model.Pod) { p.LocalVolume = true }
	down := shutdown(2 * time.Minute)
	down.Shutdown = true
	always, busy := down, down
	always.InPlace, busy.VolumesBusy = "always", true
	for name, c := range map[string]struct {
		pods   []*model.Pod
		drain  plan.Drain
		queued bool
	}{
		"a local volume":              {[]*model.Pod{pod("db", local), pod("web")}, down, true},
		"on a node that stays up":     {[]*model.Pod{pod("db", local), pod("web")}, plan.Drain{Node: "worker-1"}, false},
		"where all stop in place":     {[]*model.Pod{pod("db", local), pod("web")}, always, false},
		"a pod that is destroyed":     {[]*model.Pod{pod("db", local, bare), pod("web")}, plan.Drain{Node: "worker-1", DownSince: t0(), Manual: true, Force: true}, false},
		"behind support":              {[]*model.Pod{pod("db", local), pod("dns", critical)}, down, true},
		"a kept pod alone":            {[]*model.Pod{pod("notes", bare)}, down, false},
		"while a volume is unmounted": {[]*model.Pod{pod("notes", bare)}, busy, true},
		"while support is evicted":    {[]*model.Pod{pod("notes", bare), pod("dns", critical)}, down, true},
	} {
		if got := plan.Make(c.pods, policy(), c.drain, t0()).Entries[0].Queued; got != c.queued {
			t.Errorf("%s: queued: %t", name, got)
		}
	}
}

func TestAKeptPodsLongGraceIsCappedOnlyBeforeTheShutdown(t *testing.T) {
	notice := shutdown(15*time.Minute + s)
	down := notice
	down.Shutdown = true
	pods := []*model.Pod{pod("notes", bare, grace(5*time.Minute))}
	for want, drain := range map[time.Duration]plan.Drain{13 * time.Minute: notice, 10 * time.Minute: down} {
		if got := plan.Make(pods, policy(), drain, t0()).Entries[0].LastSafe.Sub(t0()); got != want {
			t.Errorf("the last safe moment is after %s, want %s", got, want)
		}
	}
}

func TestOnTheOnlyNodeAPodIsStillLeftToFinishButNoBudgetIsWaitedFor(t *testing.T) {
	drain := shutdown(121 * s)
	drain.OnlyNode, drain.NoWay = true, true
	made := plan.Make([]*model.Pod{pod("notes", bare), pod("batch", label(model.TierKey, "wait")), pod("both", bare, label(model.TierKey, "wait"))}, policy(), drain, t0())
	for i, want := range []time.Duration{0, 90 * s, 90 * s} {
		if e := made.Entries[i]; e.Override.Sub(t0()) != want || e.AsksBudget != (want == 0) {
			t.Errorf("%s: overridden after %s, want %s; asks its budget: %t", e.Pod.Name, e.Override.Sub(t0()), want, e.AsksBudget)
		}
	}
}
