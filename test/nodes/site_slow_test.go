//go:build lab && slow

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
)

// It runs apart, so that its node is the cluster's only one.
func TestASingleNodeWaitsForNoBudgetAndGetsTheSamePodsBack(t *testing.T) {
	if ranApart(t) {
		return
	}
	s := shared.RealScene(t, 1)
	s.Host.UseCredentials(s.Node.Operator())
	rebootInPlace(t, s)
}

// A kubelet's credentials cannot see that theirs is the only node.
func TestStopInPlaceAlwaysDoesTheSameOnAKubeletsCredentials(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"stop-in-place": "always"})
	rebootInPlace(t, s)
}

func rebootInPlace(t *testing.T, s *lab.RealScene) {
	t.Helper()
	// The budget would hold the host for longer than the test waits.
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	pods := s.DeployAll(cniAgent(), logShipper(), lab.Workload{Name: "db", PreStop: lab.ExecHook(time.Second), Stop: stopTime})
	s.Protect(lab.Budget{Name: "db", App: "db", MinAvailable: 1})

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	seen.AssertSequence(t, "db prestop-done", "db sigterm", "db exit", "logs sigterm", "logs exit", "cni sigterm", "cni exit")

	s.Boot()
	assertBack(t, s, start, pods["cni"], pods["logs"], pods["db"])
	lab.Wait(t, "the node to be in service", s.Node.Restored)
	lastReport(t, s.Host).assertAgrees(t, seen, "in-place", pods["cni"], pods["logs"], pods["db"])
}
