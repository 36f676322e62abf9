//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestARebootMovesTheWorkloadsAndStopsTheRestInOrder(t *testing.T) {
	s := scene(t, 2)
	s.Boot()
	s.DeployKubeProxy()
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs", Role: lab.Shipper, Stop: time.Second})
	web := s.Deploy(lab.Workload{Name: "web", PreStop: lab.ExecHook(time.Second), Stop: time.Second})

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start).On(s.Node)
	seen.AssertSequence(t, "web prestop", "web prestop-done", "web sigterm", "web exit", "logs sigterm", "logs exit")
	if !lab.HasLine(seen.Of("logs", record.Shipped).String(), record.LastLine(web[0].Name)) {
		t.Errorf("the last line of %s was not shipped", web[0].Name)
	}

	s.Boot()
	lab.Wait(t, "the restore", s.Node.Restored)
	s.WaitWitnessed(start, "logs", record.Ready)
}
