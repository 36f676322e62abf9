package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/test/lab"
	"bowout/test/swarm"
)

// turns measures what a rollout costs the API server for each turn, and a waiting agent in memory.
func (b bench) turns() {
	swarm.Grant(b.t, b.Cluster)
	for _, nodes := range []int{200, 2000} {
		if lab.Run("turns", func(t lab.T) { bench{b.Lab.Scene(t), t, b.rounds}.turnsOf(nodes) }) > 0 {
			b.t.Fatalf("the fleet of %d did not finish", nodes)
		}
	}
}

func (b bench) turnsOf(nodes int) {
	const measured = 10
	fleet := swarm.New(b.t, b.Cluster, nodes, 3)
	fleet.Run(turn.Settings{Mode: turn.WhenNeeded, Timeout: time.Hour})
	ofSwarm := func(from time.Time) (requests int) {
		return len(b.Requests(b.t, func(r lab.Request) bool { return r.At.After(from) && strings.HasPrefix(r.User, "system:node:swarm-") }))
	}

	// A cordoned node keeps every turn from beginning while the queue forms.
	b.Spare.SetCordon(true)
	began, need := time.Now(), time.Now().Add(-time.Hour)
	for _, h := range fleet.Hosts {
		h.Need(need)
		time.Sleep(10 * time.Millisecond)
	}
	lab.WaitUpTo(b.t, 5*time.Minute, "the queue to form", func() bool {
		return !slices.ContainsFunc(fleet.Hosts, func(h *swarm.Host) bool { return !h.Placed() })
	})
	row(fmt.Sprint(nodes, " Nodes, joining the queue"), "%.1f requests for each node", float64(ofSwarm(began))/float64(nodes))
	b.waitingAgent(nodes)

	reboots := func() (n int) {
		for _, h := range fleet.Hosts {
			n += h.Reboots()
		}
		return n
	}
	b.Spare.SetCordon(false)
	lab.WaitUpTo(b.t, 5*time.Minute, "the first turn", func() bool { return reboots() > 0 })
	began, cpu := time.Now(), b.serverCPU()
	lab.WaitUpTo(b.t, 10*time.Minute, "more turns", func() bool { return reboots() > measured })
	row(fmt.Sprint(nodes, " Nodes, each turn"), "%.0f requests and %.2f s of the API server's CPU",
		float64(ofSwarm(began))/measured, (b.serverCPU()-cpu)/measured)
}

// waitingAgent measures the shipped binary at the back of the queue, and then at its front, where it watches every Node.
func (b bench) waitingAgent(nodes int) {
	host := b.Node.Host(systemd)
	b.Node.Patch(`{"metadata":{"labels":{"topology.kubernetes.io/zone":"zone-0"}}}`)
	agent := b.bootWith(host, lab.Settings{"reboots": "when-needed"})
	time.Sleep(quietPeriod)
	sizes := []float64{agent.mebibytes("VmRSS")}
	for _, age := range []string{"now", "2 hours ago"} {
		host.Must("touch", "-d", age, "/run/reboot-required")
		lab.Wait(b.t, "the node to join the queue", func() bool { return b.Node.State().Labels[model.QueueLabel] != "" })
		time.Sleep(3 * quietPeriod)
		sizes = append(sizes, agent.mebibytes("VmRSS"))
		host.Must("rm", "/run/reboot-required")
		lab.Wait(b.t, "the node to leave the queue", func() bool { return b.Node.State().Labels[model.QueueLabel] == "" })
	}
	row(fmt.Sprint(nodes, " Nodes, an agent's memory"), "%.1f MiB with no need, %.1f in the queue, %.1f at its front", sizes[0], sizes[1], sizes[2])
}

func (b bench) serverCPU() float64 {
	return b.number(b.Kubectl(b.t, "get", "--raw", "/metrics"), "process_cpu_seconds_total")
}
