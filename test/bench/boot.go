package main

import (
	"slices"
	"strings"
	"time"

	"bowout/agent/when"
	"bowout/test/lab"
	"bowout/test/vm/record"
)

// afterBoot times a node's way back into service. kube-proxy is stopped in place, and the critical pod is evicted and made again.
func (b realBench) afterBoot() {
	critical := lab.Workload{Name: "disks", Kind: lab.DaemonSet, PriorityClass: "system-node-critical"}
	var proxyRuns, criticalRuns, uncordon, lag samples
	b.try(handler{name: "bowout", bowout: lab.Settings{}}, 2, func(r *trial) {
		r.DeployKubeProxy()
		r.Deploy(critical)
		for range 2 * b.rounds {
			time.Sleep(quietPeriod)
			r.shutDown()
			time.Sleep(switchedOff)
			booted := time.Now()
			r.comeBack()
			states := r.Node.States()
			back := states[slices.IndexFunc(states, func(s lab.NodeState) bool { return s.At.After(booted) && !s.Spec.Unschedulable })].At
			proxy, pod := r.proxyStart(), r.Witnessed(booted).Of(critical.Name, record.Ready)[0].At
			add := func(to *samples, from, at time.Time) { *to = append(*to, at.Sub(from).Seconds()) }
			add(&proxyRuns, booted, proxy)
			add(&criticalRuns, booted, pod)
			add(&uncordon, booted, back)
			add(&lag, when.Later(proxy, pod), back)
		}
	})
	row("boot to kube-proxy's start", "%s", proxyRuns.show(1, "s"))
	row("to the critical pod's", "%s", criticalRuns.show(1, "s"))
	row("to the uncordon", "%s", uncordon.show(1, "s"))
	row("the later start to the uncordon", "%s", lag.show(1, "s"))
}

// proxyStart is the time of the first line in kube-proxy's newest log.
func (r *trial) proxyStart() time.Time {
	stamp, _, _ := strings.Cut(r.Host.Must("sh", "-c", `head -n 1 "$(ls -t /var/log/pods/*/kube-proxy/*.log | head -n 1)"`), " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	lab.Must(r.t, err)
	return at
}
