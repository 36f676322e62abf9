//go:build lab

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestAReplacementWithTheSameNameIsNotEvicted(t *testing.T) {
	s := scene(t)
	db := s.Deploy(lab.Workload{Kind: lab.StatefulSet, Name: "db", Stop: stopTime})
	s.Protect(lab.Budget{Name: "db-budget", App: "db", MinAvailable: 1})
	h := bootNode(s, nil)

	h.Reboot()
	awaitRefusal(t, s.Node, db[0])
	removePod(t, s, db[0])
	h.WaitDown()
	lab.Wait(t, "db-0 to run on the spare node", func() bool { return len(s.Pods("db").On(s.Spare).Where((*lab.Pod).Running)) == 1 })
	lab.AssertUntouched(t, s.Pods("db").On(s.Spare))
}

func TestLoadBalancersGetTimeBeforeTheFirstEvictionAndBeforeTheNetworkGoes(t *testing.T) {
	s := scene(t)
	web, wires := s.Deploy(webApp(1)), s.Deploy(cniPlugin())
	h := bootNode(s, lab.Settings{"settle": "2s", "min-hold": "5s"})

	start := rebootNode(h)
	lab.AssertClean(t, web, wires)
	if waited := web[0].History().Asked.Sub(start); waited < 2*time.Second {
		t.Errorf("settle is 2s, and the first eviction came after %s", waited)
	}
	if waited := wires[0].History().Asked.Sub(start); waited < 5*time.Second {
		t.Errorf("min-hold is 5s, and the network went after %s", waited)
	}
	label := s.Node.First("the label", func(n lab.NodeState) bool { return n.Has(lab.BalancerLabel) })
	if label.Version > web[0].History().Version {
		t.Error("the load-balancer label came after the first eviction")
	}
}
