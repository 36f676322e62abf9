package main

import (
	"fmt"
	"time"

	"bowout/test/lab"
)

const systemd = 257

// cluster is two nodes with the demo's workloads on the first, whose host is up.
type cluster struct {
	*lab.Scene

	host      *lab.Host
	tiers     []tier
	simulated bool
	// send is nil where the nodes are simulated, since they carry no requests.
	send func() *lab.Traffic
}

func startReal(t lab.T, env *lab.Env) *cluster {
	nested := false
	t.Cleanup(func() {
		if !nested {
			t.Logf("this machine could not run containers inside a container, for the reason above.\n" +
				"For a demo with a simulated kubelet, run: make demo DEMOFLAGS=-simulated")
		}
	})
	s := lab.StartReal(t, env).RealScene(t, 2)
	fmt.Println("Booting two nodes, each with systemd, a kubelet, containerd and runc.")
	s.Boot()
	c := &cluster{Scene: s.Scene, host: s.Host, tiers: deploy(s.Scene)}
	c.send = openShop(s)
	nested = true
	return c
}

func startSimulated(t lab.T, env *lab.Env) *cluster {
	s := lab.Start(t, env).EmptyScene(t)
	fmt.Println("Booting a node with systemd. Its kubelet and its containers are simulated.")
	s.Node, s.Spare = s.AddNode("worker-1"), s.AddNode("worker-2")
	host := s.Node.Host(systemd)
	host.Boot()
	return &cluster{Scene: s, host: host, tiers: deploy(s), simulated: true}
}

func deploy(s *lab.Scene) []tier {
	tiers := []tier{
		{name: "apps", about: "3 replicas, under a budget of one at a time", workload: lab.Workload{
			Name: "web", Replicas: 3, Start: time.Second, Stop: 1200 * time.Millisecond,
		}},
		{name: "daemons", about: "a DaemonSet that ships logs", workload: lab.Workload{
			Kind: lab.DaemonSet, Name: "logs", Role: lab.Shipper, Stop: time.Second,
		}},
		{name: "network", about: "a DaemonSet that provides the pod network", workload: lab.Workload{
			Kind: lab.DaemonSet, Name: "cni", Role: lab.Network, Stop: time.Second,
			PriorityClass: "system-node-critical", HostNetwork: true, HostPath: "/etc/cni/net.d", TolerateAll: true,
		}},
	}
	fmt.Println("\nDeploying to worker-1:")
	for i := range tiers {
		tier := &tiers[i]
		tier.pods = s.Deploy(tier.workload)
		fmt.Printf("  %-5s %s\n", tier.workload.Name, tier.about)
	}
	s.Protect(lab.Budget{Name: "web", App: "web", MaxUnavailable: 1})
	return tiers
}
