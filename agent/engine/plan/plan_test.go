package plan_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

const s = time.Second

func t0() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

type trait func(*model.Pod)

func pod(name string, traits ...trait) *model.Pod {
	p := &model.Pod{UID: name, Namespace: "default", Name: name, Node: "worker-1", Grace: 30 * s, Ready: true, Created: t0().Add(-time.Hour),
		Owner: model.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: name}}
	for _, apply := range traits {
		apply(p)
	}
	return p
}

func daemon(p *model.Pod)      { p.Owner.Kind = "DaemonSet" }
func bare(p *model.Pod)        { p.Owner = model.Owner{} }
func critical(p *model.Pod)    { p.PriorityClass = "system-node-critical" }
func hostNetwork(p *model.Pod) { p.HostNetwork = true }
func claim(p *model.Pod)       { p.Claims = []string{"data"} }
func scratch(p *model.Pod)     { p.EmptyDirs = []string{"cache"} }
func csi(p *model.Pod)         { daemon(p); p.HostPaths = []string{"/var/lib/kubelet/plugins_registry/"} }
func cni(p *model.Pod)         { daemon(p); p.HostPaths = []string{"/var/lib/rancher/k3s/agent/etc/cni/net.d"} }

func grace(d time.Duration) trait { return func(p *model.Pod) { p.Grace = d } }

func owner(version, kind string) trait {
	return func(p *model.Pod) { p.Owner.APIVersion, p.Owner.Kind = version, kind }
}

func label(key, value string) trait {
	return func(p *model.Pod) { p.Labels = map[string]string{key: value} }
}

func annotation(key, value string) trait {
	return func(p *model.Pod) { p.Annotations = map[string]string{key: value} }
}

func terminating(until time.Duration) trait {
	return func(p *model.Pod) { p.GraceEnds = t0().Add(until) }
}

func shutdown(window time.Duration) plan.Drain {
	return plan.Drain{Node: "worker-1", Start: t0(), DownSince: t0(), Deadline: t0().Add(window), Daemons: true}
}

func policy() plan.Policy {
	return plan.Policy{Budgets: model.UntilDeadline, InPlace: plan.InPlaceAuto}
}

func TestEveryPodGetsATierAVerdictAndAReason(t *testing.T) {
	rules := policy()
	rules.Rules = []plan.Rule{{TierOverride: "daemons", Matches: func(_ string, labels map[string]string) bool { return labels["team"] == "logs" }}}
	for _, c := range []struct {
		pod     *model.Pod
		tier    model.Tier
		verdict model.Verdict
		reason  string
	}{
		{pod("web"), model.Apps, model.Evict, "workload"},
		{pod("bare", bare), model.Apps, model.Evict, "no controller"},
		{pod("dns", critical), model.AppSupport, model.Evict, "system-critical"},
		{pod("metrics", func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" }), model.AppSupport, model.Evict, "system-critical"},
		{pod("share", label("longhorn.io/component", "share-manager")), model.AppSupport, model.Evict, "storage"},
		{pod("pinned", bare, func(p *model.Pod) { p.IgnoresCordon = true }), model.Apps, model.Evict, "no controller"},
		{pod("attacher", func(p *model.Pod) { p.Attacher = true }), model.AppSupport, model.Evict, "CSI controller"},
		{pod("namesake", owner("example.com/v1", "BroadcastJob")), model.Apps, model.Evict, "workload"},
		{pod("not a daemon", annotation("cluster-autoscaler.kubernetes.io/enable-ds-eviction", "false")), model.Apps, model.Evict, "workload"},
		{pod("gke", daemon, func(p *model.Pod) { p.HostPaths = []string{"/var/lib/cni-network"} }), model.Network, model.Evict, "CNI"},
		{pod("longhorn", owner("longhorn.io/v1beta2", "InstanceManager")), model.AppSupport, model.Evict, "storage"},
		{pod("osd", label("app", "rook-ceph-osd")), model.AppSupport, model.Evict, "storage"},
		{pod("bouncer", func(p *model.Pod) { p.IgnoresCordon = true }), model.AppSupport, model.Evict, "land here again"},
		{pod("shipper", daemon), model.Daemons, model.Evict, "per-node"},
		{pod("kruise", owner("apps.kruise.io/v1alpha1", "DaemonSet")), model.Daemons, model.Evict, "per-node"},
		{pod("broadcast", owner("apps.kruise.io/v1alpha1", "BroadcastJob")), model.Daemons, model.Evict, "per-node"},
		{pod("exporter", daemon, hostNetwork), model.Daemons, model.Evict, "per-node"},
		{pod("devices", daemon, critical), model.NodeCritical, model.Evict, "system-critical"},
		{pod("disks", csi, critical, hostNetwork), model.NodeCritical, model.Evict, "CSI"},
		{pod("wires", cni), model.Network, model.Evict, "CNI"},
		{pod("proxy", daemon, critical, hostNetwork), model.Network, model.Evict, "host network"},
		{pod("labelled", label("bowout.dev/tier", "network")), model.Network, model.Evict, "labelled"},
		{pod("annotated", daemon, annotation("bowout.dev/tier", "apps")), model.Apps, model.Evict, "annotated"},
		{pod("ruled", label("team", "logs")), model.Daemons, model.Evict, "rule 1"},
		{pod("own word first", label("team", "logs"), annotation("bowout.dev/tier", "apps")), model.Apps, model.Evict, "annotated"},
		{pod("typo", label("bowout.dev/tier", "skipp")), model.Apps, model.Evict, `"skipp" is not a tier`},
		{pod("skipped", label("bowout.dev/tier", "skip")), model.Apps, model.Leave, "skip"},
		{pod("awaited", label("bowout.dev/tier", "wait")), model.Apps, model.Hold, "wait"},
		{pod("capi skip", label("cluster.x-k8s.io/drain", "skip")), model.Apps, model.Leave, "cluster.x-k8s.io"},
		{pod("capi wait", label("cluster.x-k8s.io/drain", "wait-completed")), model.Apps, model.Hold, "wait-completed"},
		{pod("autoscaler", daemon, annotation("cluster-autoscaler.kubernetes.io/enable-ds-eviction", "false")), model.Daemons, model.Leave, "enable-ds"},
		{pod("karpenter", annotation("karpenter.sh/do-not-disrupt", "true")), model.Apps, model.Hold, "do-not-disrupt"},
		{pod("karpenter for now", annotation("karpenter.sh/do-not-disrupt", "2h")), model.Apps, model.Hold, "do-not-disrupt"},
		{pod("karpenter no more", annotation("karpenter.sh/do-not-disrupt", "30m")), model.Apps, model.Evict, "workload"},
		{pod("mirror", annotation("kubernetes.io/config.mirror", ""), label("bowout.dev/tier", "apps")), model.Apps, model.Leave, "static"},
		{pod("itself", daemon, label("app.kubernetes.io/name", "bowout")), model.Daemons, model.Leave, "own pod"},
		{pod("kured", daemon, label("name", "kured")), model.Daemons, model.Leave, "lock"},
		{pod("finished", func(p *model.Pod) { p.Finished = true }), model.Apps, model.Leave, "finished"},
		{pod("unmounting", terminating(5*s), func(p *model.Pod) { p.Finished = true }), model.Apps, model.Wait, "terminating"},
		{pod("finalizer", terminating(0), func(p *model.Pod) { p.Finished, p.Finalizing = true, true }), model.Apps, model.Leave, "finished"},
		{pod("overdue", terminating(-10*s)), model.Apps, model.Unconfirmed, "not confirmed"},
		{pod("replacement", daemon, func(p *model.Pod) { p.Replacement = true }), model.Daemons, model.Leave, "replaces"},
	} {
		got := plan.Make([]*model.Pod{c.pod}, rules, shutdown(120*s), t0()).Entries[0]
		if got.Tier != c.tier || got.Verdict != c.verdict || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %s, %s (%s); want %s, %s (%s)", c.pod.Name, got.Tier, got.Verdict, got.Reason, c.tier, c.verdict, c.reason)
		}
	}
}

func left(made plan.Plan) string {
	var names []string
	for _, entry := range made.Entries {
		if entry.Verdict == model.Leave {
			names = append(names, entry.Pod.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestWhatIsLeftDependsOnTheDrain(t *testing.T) {
	skip := label("bowout.dev/tier", "skip")
	hard, controlPlane := shutdown(120*s), shutdown(120*s)
	controlPlane.ControlPlane = true
	for name, c := range map[string]struct {
		pods   []*model.Pod
		policy plan.Policy
		drain  plan.Drain
		want   string
	}{
		"no deadline":                 {[]*model.Pod{pod("bare", bare), pod("cache", scratch)}, policy(), plan.Drain{Node: "worker-1"}, "bare disks wires"},
		"no deadline, forced":         {[]*model.Pod{pod("bare", bare)}, policy(), plan.Drain{Node: "worker-1", Manual: true, Force: true}, "disks wires"},
		"a deadline":                  {[]*model.Pod{pod("bare", bare), pod("cache", scratch)}, policy(), hard, ""},
		"unmanaged pods skipped":      {[]*model.Pod{pod("bare", bare), pod("cache", scratch)}, plan.Policy{Unmanaged: plan.SkipPods}, hard, "bare wires"},
		"emptyDir pods skipped":       {[]*model.Pod{pod("bare", bare), pod("cache", scratch)}, plan.Policy{EmptyDir: plan.SkipPods}, hard, "cache wires"},
		"an emptyDir in memory":       {[]*model.Pod{pod("cache", scratch, func(p *model.Pod) { p.MemoryDirs = p.EmptyDirs })}, plan.Policy{EmptyDir: plan.SkipPods}, hard, ""},
		"a storage server is needed":  {[]*model.Pod{pod("db", skip, claim), pod("osd", label("app", "rook-ceph-osd"), func(p *model.Pod) { p.BudgetPassed = true })}, policy(), hard, "db osd disks wires"},
		"a volume is needed":          {[]*model.Pod{pod("db", skip, claim, hostNetwork)}, policy(), hard, "db disks wires"},
		"nothing is needed":           {[]*model.Pod{pod("agent", skip, hostNetwork)}, policy(), hard, "agent"},
		"a mirror pod keeps none":     {[]*model.Pod{pod("static", annotation("kubernetes.io/config.mirror", "1"))}, policy(), hard, "static"},
		"an inline volume":            {[]*model.Pod{pod("db", skip, func(p *model.Pod) { p.InlineCSI = true }), pod("logs", daemon)}, policy(), hard, "db disks wires"},
		"too late to keep":            {[]*model.Pod{pod("db", skip, claim), pod("stopping", csi, terminating(5*s))}, policy(), hard, "db disks wires"},
		"a hold that a deadline ends": {[]*model.Pod{pod("job", bare, label("bowout.dev/tier", "wait"))}, plan.Policy{Unmanaged: plan.SkipPods}, hard, "job wires"},
		"a control plane":             {nil, policy(), controlPlane, "wires"},
		"one told otherwise":          {nil, plan.Policy{EvictControlPlaneNetwork: true}, controlPlane, ""},
	} {
		if got := left(plan.Make(append(c.pods, pod("disks", csi), pod("wires", cni)), c.policy, c.drain, t0())); got != c.want {
			t.Errorf("%s: left %q, want %q", name, got, c.want)
		}
	}
}

func TestLaterTiersShareAThirdOfTheTime(t *testing.T) {
	for name, c := range map[string]struct {
		later []*model.Pod
		ends  []time.Duration
	}{
		"none has pods":         {nil, []time.Duration{120 * s}},
		"they need less":        {[]*model.Pod{pod("logs", daemon, grace(5*s))}, []time.Duration{115 * s, 120 * s}},
		"they need more":        {[]*model.Pod{pod("logs", daemon), pod("wires", cni)}, []time.Duration{80 * s, 100 * s, 120 * s}},
		"one leaves the other":  {[]*model.Pod{pod("logs", daemon, grace(2*s)), pod("wires", cni, grace(time.Hour))}, []time.Duration{80 * s, 82 * s, 120 * s}},
		"a grace of 0 counts 1": {[]*model.Pod{pod("logs", daemon, grace(0))}, []time.Duration{119 * s, 120 * s}},
	} {
		made := plan.Make(append([]*model.Pod{pod("slow", grace(time.Hour))}, c.later...), policy(), shutdown(121*s), t0())
		for i, entry := range made.Entries {
			if got := made.Stages[entry.Tier].End.Sub(t0()); got != c.ends[i] {
				t.Errorf("%s: tier %s ends at %s, want %s", name, entry.Tier, got, c.ends[i])
			}
		}
		if got := made.Entries[0].Grace; got != c.ends[0] {
			t.Errorf("%s: the first eviction carries %s, want all of its tier's %s", name, got, c.ends[0])
		}
	}
}

func TestTheLastSafeMoment(t *testing.T) {
	const never = time.Duration(-1)
	hold := label("bowout.dev/tier", "wait")
	for name, c := range map[string]struct {
		pod     *model.Pod
		budgets model.BudgetMode
		change  func(*plan.Drain)
		want    time.Duration
	}{
		"when only the grace is left":   {pod("db", grace(20*s)), model.UntilDeadline, func(*plan.Drain) {}, 40 * s},
		"not before a third":            {pod("db", grace(time.Hour)), model.UntilDeadline, func(*plan.Drain) {}, 20 * s},
		"always":                        {pod("db"), model.Always, func(d *plan.Drain) { d.OnlyNode = true }, never},
		"ignore":                        {pod("db"), model.Ignore, func(*plan.Drain) {}, 0},
		"ignore needs a deadline":       {pod("db"), model.Ignore, func(d *plan.Drain) { d.Deadline = time.Time{} }, never},
		"the only node":                 {pod("db"), model.UntilDeadline, func(d *plan.Drain) { d.OnlyNode = true }, 0},
		"the only node still has a job": {pod("job", hold), model.UntilDeadline, func(d *plan.Drain) { d.OnlyNode = true }, 30 * s},
		"the kubelet kills it anyway":   {pod("db"), model.UntilDeadline, func(d *plan.Drain) { d.KubeletShutdown = true }, 0},
	} {
		drain := shutdown(61 * s)
		c.change(&drain)
		override, got := plan.Make([]*model.Pod{c.pod}, plan.Policy{Budgets: c.budgets}, drain, t0()).Entries[0].Override, never
		if !override.IsZero() {
			got = override.Sub(t0())
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestATierWaitsForMoreThanItsTurn(t *testing.T) {
	for name, c := range map[string]struct {
		pod    *model.Pod
		policy plan.Policy
		change func(*plan.Drain)
		until  time.Duration
	}{
		"settle":                        {pod("web"), plan.Policy{Settle: 10 * s}, func(*plan.Drain) {}, 10 * s},
		"settle leaves the grace":       {pod("web"), plan.Policy{Settle: time.Hour}, func(*plan.Drain) {}, 90 * s},
		"min-hold":                      {pod("wires", cni), plan.Policy{MinHold: 20 * s}, func(*plan.Drain) {}, 20 * s},
		"min-hold leaves the reserve":   {pod("wires", cni), plan.Policy{MinHold: time.Hour}, func(*plan.Drain) {}, 90 * s},
		"volumes leave the reserve":     {pod("disks", csi, grace(5*s)), policy(), func(d *plan.Drain) { d.VolumesBusy = true }, 115 * s},
		"a notice keeps per-node pods":  {pod("logs", daemon, grace(time.Hour)), policy(), func(d *plan.Drain) { d.DaemonsLate = true }, 80 * s},
		"volumes keep any per-node pod": {pod("logs", daemon), policy(), func(d *plan.Drain) { d.VolumesBusy = true }, 90 * s},
	} {
		drain, pods := shutdown(121*s), []*model.Pod{c.pod}
		c.change(&drain)
		if made := plan.Make(pods, c.policy, drain, t0()); made.Stages[made.Entries[0].Tier].Open || made.Next != t0().Add(c.until) || made.Waiting == "" {
			t.Errorf("%s: want a wait of %s, got %+v", name, c.until, made)
		}
		if made := plan.Make(pods, c.policy, drain, t0().Add(c.until)); !made.Stages[made.Entries[0].Tier].Open {
			t.Errorf("%s: still closed after %s", name, c.until)
		}
	}
}

func TestAnUnconfirmedPodHoldsUpOnlyADrainThatHasTime(t *testing.T) {
	pods := []*model.Pod{pod("stuck", terminating(-time.Minute))}
	if !plan.Make(pods, policy(), shutdown(120*s), t0()).Drained {
		t.Error("a shutdown waits for it")
	}
	if plan.Make(pods, policy(), plan.Drain{Node: "worker-1"}, t0()).Drained {
		t.Error("a drain with no deadline does not wait for it")
	}
}

func TestWorkloadsGoAtOnceWhenTheKubeletIsKillingThem(t *testing.T) {
	drain := shutdown(120 * s)
	drain.KubeletShutdown = true
	made := plan.Make([]*model.Pod{pod("web"), pod("dns", critical), pod("logs", daemon)}, plan.Policy{Settle: 10 * s}, drain, t0())
	if !made.Stages[model.Apps].Open || !made.Stages[model.AppSupport].Open || made.Stages[model.Daemons].Open {
		t.Errorf("got %+v", made.Stages)
	}
}

func TestAnOrdinaryPodsReasonHasNoRemark(t *testing.T) {
	if got := plan.Make([]*model.Pod{pod("web")}, policy(), shutdown(120*s), t0()).Entries[0].Reason; got != "workload" {
		t.Errorf("got %q", got)
	}
}

func TestATierIsStoredByItsName(t *testing.T) {
	var tier model.Tier
	if err := json.Unmarshal([]byte(`"network"`), &tier); err != nil || tier != model.Network {
		t.Errorf("got %s, %v", tier, err)
	}
	if json.Unmarshal([]byte(`"skip"`), &tier) == nil {
		t.Error("skip reads as a tier")
	}
}
