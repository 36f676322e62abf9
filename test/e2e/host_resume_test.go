//go:build lab

package e2e

import (
	"testing"

	"bowout/test/lab"
)

func TestACancellationAfterTheReleaseTakesTheLockAgain(t *testing.T) {
	s := scene(t)
	app, h := s.Deploy(lab.Workload{Name: "app"}), s.Node.Host(257)
	h.Boot()
	holdDelayLock(t, h, "backup")
	h.Reboot()
	lab.Wait(t, "the release", func() bool { return app.Gone() && !h.Locked() })
	h.Must("shutdown", "-c")
	lab.Wait(t, "the node to be restored", s.Node.Restored)
	waitHostProtected(t, h)
}

// logind sends PrepareForShutdown(false) when the shutdown's job fails.
func TestAShutdownThatFailsToStartRestoresTheNode(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app"})
		h.Write("/etc/systemd/system/reboot.target.d/refuse.conf", "[Unit]\nRefuseManualStart=yes\n")
		h.Boot()
		h.Reboot()
		lab.Wait(t, "the drain", app.Gone)
		lab.Wait(t, "the node to be restored", s.Node.Restored)
		waitHostProtected(t, h)
	})
}

func TestAKilledAgentResumesUnderTheFirstDeadline(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, lab.Never)
		h.Configure(lab.Settings{"window": "15s"})
		h.Write("/etc/systemd/logind.conf.d/long.conf", "[Login]\nInhibitDelayMaxSec=600\n")
		h.Boot()
		// A deadline counted afresh by the next run would outlast the test.
		h.Configure(lab.Settings{"window": "10m"})
		h.Must("systemctl", "daemon-reload")
		h.Reboot()
		lab.Wait(t, "the eviction", app.Asked)
		h.Must("systemctl", "kill", "--signal=KILL", "bowout")
		h.WaitDown()
		lab.AssertClean(t, shipper)
	})
}

func TestTheKubeletsOwnGracefulShutdownIsWarnedOfAndNotWaitedFor(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		db := s.Deploy(lab.Workload{Name: "db"})
		s.Protect(lab.Budget{Name: "db", App: "db", MinAvailable: 1})
		h.Configure(lab.Settings{"window": "10m"})
		h.Boot()
		holdDelayLock(t, h, "kubelet")
		h.WaitJournal("kubelet", "shutdownGracePeriod")
		h.Reboot()
		lab.Wait(t, "the pod to go despite its budget", db.Gone)

		// The kubelet may kill the agent, and the node must still come back.
		h.CutPower()
		h.Boot()
		lab.Wait(t, "the node to be restored", s.Node.Restored)
	})
}
