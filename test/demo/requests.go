package main

import (
	"fmt"
	"time"

	"bowout/test/lab"
)

// openShop deploys the workload that takes the demo's requests, and returns what begins to send them.
func openShop(s *lab.RealScene) func() *lab.Traffic {
	s.DeployKubeProxy()
	shop := lab.Workload{Name: "shop", Role: lab.Server, Start: 2 * time.Second}
	s.Deploy(shop)
	fmt.Printf("  %-5s 1 replica with no preStop hook, which gets %d requests a second through worker-2\n", shop.Name, lab.RequestRate)
	flow := lab.Flow{Address: s.Spare.Address(s.Expose(shop.Name, lab.WitnessPort))}
	return func() *lab.Traffic { return s.Send(flow) }
}

// underTraffic counts the requests that fail while reboot runs.
func underTraffic(t lab.T, c *cluster, reboot func()) {
	traffic := c.send()
	reboot()
	tally := traffic.Stop()
	if fmt.Printf("\nFailed requests, with no settings: %s\n", tally); len(tally.Failures) > 0 {
		t.Fatalf("requests failed")
	}
}
