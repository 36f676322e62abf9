//go:build lab

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

// Every limit but the window is longer than a test waits, so that only the window can let the host go.
func TestAnAgentThatCannotReleaseDoesNotHoldTheHostPastItsWindow(t *testing.T) {
	t.Parallel()
	const stall, crash = "systemctl kill -s STOP bowout", "touch /etc/broken; systemctl kill -s KILL bowout"
	for name, c := range map[string]struct {
		systemd               int
		before, start, during string
	}{
		"a stall in mid-drain":         {247, "", "systemctl reboot", stall},
		"a stall before the signal":    {252, stall, "systemctl reboot", ""},
		"a stall in the unit's stop":   {257, "", "systemctl start --no-block reboot.target", stall},
		"a restart loop in mid-drain":  {257, "", "systemctl reboot", crash},
		"a restart loop before on 247": {247, crash, "systemctl reboot", ""},
		"a restart loop before on 252": {252, crash, "systemctl reboot", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			app, h := s.Deploy(lab.Workload{Name: "app", Stop: lab.Never}), s.Node.Host(c.systemd)
			h.Configure(lab.Settings{"window": "8s"})
			h.Write("/etc/systemd/logind.conf.d/long.conf", limitSetting("3600"))
			h.Write("/etc/systemd/system/bowout.service.d/faults.conf",
				"[Service]\nWatchdogSec=1h\nTimeoutStopSec=1h\nExecStartPre=test ! -e /etc/broken\n")
			h.Boot()
			h.Run("sh", "-c", c.before+"\n"+c.start)
			if c.during != "" {
				lab.Wait(t, "the eviction", app.Asked)
				h.Run("sh", "-c", c.during)
			}
			h.WaitDown()
		})
	}
}

func TestTheAgentStartsBeforeUnitsThatNeverFinishStartingAndStopsBeforeThem(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: 2 * time.Second})
		for _, name := range []string{"k3s", "etcd"} {
			h.Write("/etc/systemd/system/"+name+".service", "[Service]\nType=notify\nTimeoutStartSec=0\nExecStart=sleep infinity\n")
		}
		h.Write("/etc/systemd/system/multi-user.target.d/node.conf", "[Unit]\nWants=k3s.service etcd.service\n")
		h.Boot()
		h.Must("sh", "-ec", "systemctl daemon-reload; systemctl restart bowout")
		lines, _ := findings(t, h)
		mustSay(t, lines, "ok order", "k3s.service")

		h.Run("systemctl", "start", "--no-block", "reboot.target")
		lab.Wait(t, "the eviction", app.Asked)
		if states := h.Run("systemctl", "is-active", "k3s", "etcd").Stdout; states != "activating\nactivating\n" {
			t.Errorf("during the drain, k3s and etcd are %q", states)
		}
		assertDrainedInOrder(t, h, app)
	})
}
