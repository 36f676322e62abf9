//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

func TestEachWayOfShuttingDownDrains(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Pinned: true, Stop: 300 * time.Millisecond})
		for _, command := range []string{"systemctl poweroff", "shutdown -r +0", "shutdown -h now", "kill -s RTMIN+5 1"} {
			h.Boot()
			lab.Wait(t, "the node to be restored", s.Node.Restored)
			lab.Wait(t, "the application", func() bool {
				app = s.Pods("app").Where((*lab.Pod).Running)
				return len(app) == 1
			})
			t.Log(command)
			h.Run("bash", "-c", command)
			assertDrainedInOrder(t, h, app)
		}
		if journal := h.Journal(); strings.Contains(journal, "missed") {
			t.Error("a drained shutdown was reported as missed")
		}
	})
}

func TestAPodThatStartsDuringTheDrainDoesNotDerailAShutdownThatSkipsLogind(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 2*time.Second)
		h.Boot()
		waitHostProtected(t, h)

		h.Run("systemctl", "start", "--no-block", "reboot.target")
		lab.Wait(t, "the eviction", app.Asked)
		// As a kubelet does for the replacement of a DaemonSet's pod.
		mustSay(t, h.Run("systemctl", "start", "--no-block", "kubepods-besteffort-podnew.slice").Output, "destructive")
		assertDrainedInOrder(t, h, app, shipper)
	})
}

func TestAForcedRebootIsReportedAsMissedAfterTheBoot(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: time.Second})
		h.Boot()
		waitHostProtected(t, h)
		h.Run("systemctl", "reboot", "--force")
		h.WaitDown()
		if app[0].History().Clean {
			t.Error("the forced reboot was drained, so this test shows nothing")
		}
		h.Boot()
		h.WaitJournal("missed")
	})
}

func TestASoftRebootDrainsAndRestoresUnderOneBootID(t *testing.T) {
	s := scene(t)
	app, shipper := appAndShipper(s, 300*time.Millisecond)
	h := s.Node.Host(257)
	h.Boot()
	h.Run("systemctl", "soft-reboot")
	lab.Wait(t, "the soft reboot", func() bool {
		return h.Run("systemctl", "show", "--value", "--property=SoftRebootsCount").Stdout == "1\n" && h.Locked()
	})
	lab.AssertClean(t, app, shipper)
	lab.AssertOrder(t, app, shipper)
	h.WaitJournal("soft-reboot")
	lab.Wait(t, "the node to be restored", func() bool {
		s.Node.ReportReady(h.BootID) // The kubelet's heartbeat.
		return s.Node.Restored()
	})
	waitHostProtected(t, h)

	// The first shutdown's note has outlived the soft reboot in /run.
	later := s.Deploy(lab.Workload{Name: "later", Pinned: true, Stop: time.Second})
	h.Reboot()
	assertDrainedInOrder(t, h, later)
}
