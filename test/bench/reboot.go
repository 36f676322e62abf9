package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"bowout/test/lab"
)

func (b bench) latency() {
	const stop = 500 * time.Millisecond
	workloads := []lab.Workload{
		{Name: "web", Replicas: 6, Stop: stop, Pinned: true},
		{Name: "dns", Stop: stop, Pinned: true, PriorityClass: "system-cluster-critical"},
		{Name: "logs", Stop: stop, Kind: lab.DaemonSet},
		{Name: "disks", Stop: stop, Kind: lab.DaemonSet, HostPath: "/var/lib/kubelet/plugins_registry"},
		{Name: "wires", Stop: stop, Kind: lab.DaemonSet, HostPath: "/etc/cni/net.d"},
	}
	for _, workload := range workloads {
		b.Deploy(workload)
	}
	host := b.Node.Host(systemd)
	var first, next, sealed, release samples
	for range 3 * b.rounds {
		b.boot(host)
		tiers := make([]lab.Pods, len(workloads))
		for i, workload := range workloads {
			lab.Wait(b.t, workload.Name+" to run", func() bool {
				tiers[i] = b.Pods(workload.Name).Where((*lab.Pod).Running)
				return len(tiers[i]) == max(workload.Replicas, 1)
			})
		}
		time.Sleep(quietPeriod)
		released := awaitRelease(host)
		start := host.Reboot()
		host.WaitDown()
		lab.AssertOrder(b.t, tiers...)

		first = append(first, milliseconds(start, firstAsked(tiers[0])))
		for i := range tiers[1:] {
			gap := milliseconds(lastGone(tiers[i]), firstAsked(tiers[i+1]))
			if workloads[i+1].Name == "logs" {
				sealed = append(sealed, gap)
			} else {
				next = append(next, gap)
			}
		}
		release = append(release, milliseconds(lastGone(tiers[len(tiers)-1]), released()))
	}
	row("reboot command to first eviction", "%s", first.show(0, "ms"))
	row("last exit to the next tier", "%s", next.show(0, "ms"))
	row("the same, with the seal to set", "%s", sealed.show(0, "ms"))
	row("last exit to the release", "%s", release.show(0, "ms"))
}

// awaitRelease notes when logind's record of the lock goes.
func awaitRelease(host *lab.Host) func() time.Time {
	released := make(chan time.Time, 1)
	go func() {
		for host.Locked() {
			time.Sleep(2 * time.Millisecond)
		}
		released <- time.Now()
	}()
	return func() time.Time { return <-released }
}

// cost is what a drain took, counted from the reboot command.
type cost struct {
	first, last, cpu time.Duration
	peak             float64
}

// reboot reads the agent's counters while a DaemonSet's pod still holds the host up.
func (a agent) reboot(pods, daemon lab.Pods) cost {
	before := a.cpu()
	start := a.host.Reboot()
	lab.WaitUpTo(a.t, 3*time.Minute, "the DaemonSet's turn", daemon.Asked)
	peak, cpu := a.mebibytes("VmHWM"), a.cpu()-before
	a.host.WaitDown()
	lab.AssertClean(a.t, pods)
	return cost{firstAsked(pods).Sub(start), lastGone(pods).Sub(start), cpu, peak}
}

func (b bench) footprint() {
	const idle = time.Minute
	pods := b.Deploy(lab.Workload{Name: "web", Replicas: 110, Stop: 1200 * time.Millisecond})
	last := b.Deploy(lab.Workload{Name: "logs", Kind: lab.DaemonSet, Stop: quietPeriod})
	agent := b.boot(b.Node.Host(systemd))
	time.Sleep(2 * quietPeriod)
	start, before := time.Now(), agent.cpu()
	time.Sleep(idle)
	row("idle for a minute", "%.1f MiB resident, %d requests, %.3f%% of a core",
		agent.mebibytes("VmRSS"), b.requests(start, time.Now()), 100*(agent.cpu()-before).Seconds()/idle.Seconds())
	start = time.Now()
	cost := agent.reboot(pods, last)
	row("a reboot", "%.1f MiB at the peak, %d requests", cost.peak, b.requests(start, time.Now()))
	row("", "first eviction after %d ms, last exit after %.2f s", cost.first.Milliseconds(), cost.last.Seconds())
}

func (b bench) closedBudgets() {
	const watched = 15 * time.Second
	for i := range 11 {
		name := fmt.Sprint("db-", i)
		b.Deploy(lab.Workload{Name: name, Replicas: 10})
		b.Protect(lab.Budget{Name: name, App: name, MinAvailable: 10})
	}
	b.boot(b.Node.Host(systemd)).host.Reboot()
	lab.Wait(b.t, "the first pass", func() bool {
		return len(slices.DeleteFunc(b.Node.Requests(), func(r lab.Request) bool { return r.Subresource != "eviction" })) >= 110
	})
	start := time.Now()
	time.Sleep(watched)
	row("after the first pass", "%.1f requests a second", float64(b.requests(start, start.Add(watched)))/watched.Seconds())
}

// fleet gives each node a pod that never exits, so that every one runs to its deadline.
func (b bench) fleet() {
	const nodes, window = 50, 30 * time.Second
	hosts, pods := make([]*lab.Host, nodes), lab.Pods{}
	for i := range hosts {
		node := b.AddNode(fmt.Sprint("fleet-", i))
		b.Create(lab.Workload{Name: fmt.Sprint("stuck-", i), Kind: lab.BarePod, On: node, Stop: lab.Never})
		pods = append(pods, b.Deploy(lab.Workload{Name: fmt.Sprint("web-", i), Replicas: 4, On: node, Pinned: true, Stop: time.Second})...)
		hosts[i] = node.Host(systemd)
		// logind would wait far longer, so it is bowout that lets each host go.
		hosts[i].Write("/etc/systemd/logind.conf.d/long.conf", "[Login]\nInhibitDelayMaxSec=600\n")
		hosts[i].Configure(lab.Settings{"window": window.String()})
		hosts[i].Boot()
	}
	held := make(samples, nodes)
	var all sync.WaitGroup
	for i, host := range hosts {
		reboot := host.Start("systemctl", "reboot")
		all.Go(func() {
			// The deadline counts from the signal, which comes before the command returns.
			for reboot.Running() {
				time.Sleep(20 * time.Millisecond)
			}
			signal := time.Now()
			for time.Sleep(window - 5*time.Second); host.Locked() && time.Since(signal) < 2*window; {
				time.Sleep(50 * time.Millisecond)
			}
			held[i] = time.Since(signal).Seconds()
		})
	}
	all.Wait()
	released := 0
	for _, host := range hosts {
		if host.WaitDown(); strings.Contains(host.Journal(), "time is up") {
			released++
		}
	}
	row("ran to a deadline of 30 s", "%d of %d, released after %s", released, nodes, held.show(2, "s"))
	row("other pods that exited cleanly", "%d of %d", len(pods.Where(func(p *lab.Pod) bool { return p.History().Clean })), len(pods))
}
