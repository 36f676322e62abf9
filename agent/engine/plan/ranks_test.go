package plan_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// shapes has a pod of each shape that has a rank or a tier of its own.
func shapes() map[string]*model.Pod {
	daemonSet, cni := model.Owner{Kind: "DaemonSet"}, []string{"/etc/cni"}
	named := func(name string) map[string]string { return map[string]string{"app": name} }
	skip := map[string]string{"bowout.dev/tier": "skip"}
	return map[string]*model.Pod{
		"web":      {Owner: model.Owner{Kind: "ReplicaSet"}},
		"spared":   {Labels: skip},
		"spareddb": {Labels: skip, Claims: []string{"data"}},
		"static":   {Static: true},
		"logs":     {Owner: daemonSet},
		"csi":      {Owner: daemonSet, HostPaths: []string{"/plugins_registry"}},
		"cni":      {Owner: daemonSet, HostPaths: cni, HostNetwork: true},
		"proxy":    {Owner: daemonSet, HostPaths: cni, HostNetwork: true, Labels: named("kube-proxy")},
		"podproxy": {Owner: daemonSet, Labels: named("kube-proxy")},
		"ingress":  {Owner: daemonSet, Labels: named("traefik")},
		"vip":      {Owner: daemonSet, Labels: named("kube-vip")},
	}
}

func TestRanksAndShapes(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	down := plan.Drain{Start: start, Deadline: start.Add(121 * time.Second), DownSince: start}
	inPlace := down
	inPlace.InPlace = plan.WhyLost
	mounted, unmounting, notice := inPlace, inPlace, down
	mounted.StillMounted, unmounting.VolumesBusy, notice.DaemonsLate = "db", true, true
	begun := func(drain plan.Drain, tier model.Tier) plan.Drain {
		drain.Opened[tier] = plan.Window{Start: start, End: drain.Release()}
		return drain
	}
	for name, c := range map[string]struct {
		drain          plan.Drain
		minHold, after time.Duration
		// want gives each pod's tier, and whether it is queued or kept.
		want string
	}{
		"a spared pod with no volume":    {drain: inPlace, want: "spared:network csi:node-critical"},
		"a spared pod with one":          {drain: inPlace, want: "spareddb:network csi:network+queued logs:daemons"},
		"a volume that stays mounted":    {drain: mounted, minHold: 1, want: "spared:network static:network+queued cni:network+queued+kept proxy:network+queued+kept logs:daemons"},
		"an unmount":                     {drain: unmounting, after: 109 * time.Second, want: "cni:network+queued"},
		"an unmount with no time left":   {drain: unmounting, after: 110 * time.Second, want: "cni:network"},
		"ranks in place wait to the end": {drain: begun(inPlace, model.Apps), after: 115 * time.Second, want: "ingress:apps web:apps+queued"},
		"ranks of evictions do not":      {drain: begun(down, model.Daemons), after: 115 * time.Second, want: "ingress:daemons logs:daemons"},
		"ranks with no deadline":         {drain: plan.Drain{Force: true}, after: time.Hour, want: "ingress:daemons logs:daemons+queued"},
		"an ingress under a notice":      {drain: notice, want: "ingress:daemons"},
		"kube-vip on a worker":           {drain: down, want: "vip:daemons"},
		"the proxy with min-hold":        {drain: down, minHold: 1, want: "proxy:network cni:network+queued podproxy:daemons logs:daemons"},
		"the proxy with none":            {drain: down, want: "proxy:network cni:network"},
		"the proxy of a node that stays": {minHold: 1, want: "proxy:network cni:network"},
	} {
		t.Run(name, func(t *testing.T) {
			var pods []*model.Pod
			for field := range strings.FieldsSeq(c.want) {
				name, _, _ := strings.Cut(field, ":")
				pod := shapes()[name]
				pod.Name, pod.Grace = name, 10*time.Second
				pods = append(pods, pod)
			}
			c.drain.Daemons = true
			var got []string
			for _, e := range plan.Make(pods, plan.Policy{MinHold: c.minHold}, c.drain, start.Add(c.after)).Entries {
				got = append(got, e.Pod.Name+":"+e.Tier.String()+map[bool]string{true: "+queued"}[e.Queued]+map[bool]string{true: "+kept"}[e.Remains])
			}
			if got := strings.Join(got, " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
