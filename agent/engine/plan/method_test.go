package plan_test

import (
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
