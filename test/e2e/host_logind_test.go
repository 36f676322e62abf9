//go:build lab

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

const (
	vendorLimitFile  = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"
	kubeletLimitFile = "/etc/systemd/logind.conf.d/99-kubelet.conf"
)

func limitSetting(seconds string) string { return "[Login]\nInhibitDelayMaxSec=" + seconds + "\n" }

func waitInhibitDelay(t *testing.T, h *lab.Host, want time.Duration) {
	t.Helper()
	lab.Wait(t, "logind's limit to be "+want.String(), func() bool { return h.InhibitDelay() == want })
}

func TestLogindsLimitFollowsTheWindowAndNeverUndercutsAnotherFile(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, _ *lab.Scene, h *lab.Host) {
		restartWith := func(settings lab.Settings) {
			h.Configure(settings)
			h.Must("sh", "-ec", "systemctl daemon-reload; systemctl restart bowout")
		}
		h.Write(vendorLimitFile, limitSetting("30"))
		h.Boot()
		waitInhibitDelay(t, h, 2*time.Minute)
		restartWith(lab.Settings{"window": "45s"})
		waitInhibitDelay(t, h, 45*time.Second)

		h.Must("sh", "-ec", `mkdir -p "${0%/*}"; printf %s "$1" >"$0"`, kubeletLimitFile, limitSetting("180"))
		waitInhibitDelay(t, h, 3*time.Minute)

		restartWith(lab.Settings{"manage-logind": "false"})
		waitInhibitDelay(t, h, 30*time.Second)
		h.WaitJournal("30s", vendorLimitFile)
	})
}

// As in "apt install bowout && reboot".
func TestAShutdownStraightAfterTheUnitStartsGetsTheWholeWindow(t *testing.T) {
	alwaysOnSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: stopTime, Grace: time.Minute})
		// A reload that takes a while, as it does on a busy host.
		h.Write("/etc/systemd/logind.conf.d/10-slow.conf", strings.Repeat("# Nothing.\n", 1<<17))
		lab.Spawn(t, nil, "systemctl", "--root", h.Root, "disable", "bowout").Succeed()
		h.PowerOn()
		s.Node.ReportReady(h.BootID)
		h.Run("sh", "-ec", "systemctl start bowout; systemctl reboot")
		assertDrainedInOrder(t, h, app)
		if grace := app[0].History().Grace; grace != time.Minute {
			t.Errorf("the pod got %s of its minute", grace)
		}
	})
}

func TestARestartOfTheBusLeavesTheNextShutdownDrained(t *testing.T) {
	onSystemd(t, []int{247, 252}, func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: 300 * time.Millisecond})
		h.Boot()
		waitHostProtected(t, h)
		h.Must("systemctl", "restart", "dbus")
		h.Reboot()
		assertDrainedInOrder(t, h, app)
	})
}

func TestASignalFromAnotherClientOfTheBusIsIgnored(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app"})
		h.Boot()
		waitHostProtected(t, h)
		sent := 0
		for line := range strings.Lines(h.Must("busctl", "list", "--unique", "--no-legend")) {
			if fields := strings.Fields(line); fields[2] == "bowout" {
				h.Must("dbus-send", "--system", "--type=signal", "--dest="+fields[0], "/org/freedesktop/login1",
					"org.freedesktop.login1.Manager.PrepareForShutdown", "boolean:true")
				sent++
			}
		}
		if sent == 0 {
			t.Fatal("the agent is not on the bus")
		}
		lab.Consistently(t, time.Second, "nothing is drained", func() bool { return app.Untouched() && !s.Node.Cordoned() })
		if strings.Contains(h.Journal(), "event=started") {
			t.Error("a drain began")
		}
	})
}
