//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promise 2, where a process in a pod could not keep it.
func neitherACrashNorAShutdownThatSkipsLogindCostsTheOrder(t *testing.T, s *lab.RealScene) {
	s.Host.Configure(lab.Settings{"stop-in-place": "always"})
	s.Boot()
	pods := s.DeployAll(lab.Workload{Name: "web", Stop: 4 * time.Second}, logShipper())

	start := s.Host.Reboot()
	s.WaitWitnessed(start, "web", record.SIGTERM)
	s.Host.Must("systemctl", "kill", "--signal=KILL", "bowout")
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "web sigterm", "web exit", "logs sigterm", "logs exit")

	s.Boot()
	assertBack(t, s, start, pods["web"], pods["logs"])
	lab.Wait(t, "the node to be in service", s.Node.Restored)
	start = time.Now()
	s.Host.Run("systemctl", "start", "--no-block", "reboot.target")
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "web sigterm", "web exit", "logs sigterm", "logs exit")
}
