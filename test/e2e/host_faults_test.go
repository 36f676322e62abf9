//go:build lab

package e2e

import (
	"strings"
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

func TestCheckFindsAKubeletUnderAnyNameAndTestsItsOrder(t *testing.T) {
	h := scene(t).Node.Host(252)
	h.Boot()
	lines, _ := findings(t, h)
	mustSay(t, lines, "note order", "cannot tell")

	h.Must("sh", "-ec", "cp /bin/sleep /usr/bin/kubelet; systemd-run --unit=odd --service-type=exec /usr/bin/kubelet infinity")
	lines, _ = findings(t, h)
	mustSay(t, lines, "warning order", "After=odd.service")

	h.Write("/etc/systemd/system/bowout.service.d/odd.conf", "[Unit]\nAfter=odd.service\n")
	h.Must("systemctl", "daemon-reload")
	lines, _ = findings(t, h)
	mustSay(t, lines, "ok order", "odd.service")
}

func TestAMistakeInTheSettingsDoesNotStrandADrainedNode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ path, text, named string }{
		"a file that does not parse": {"/etc/bowout/config.yaml", "window:2m\nbudgets: always\n", "config.yaml:1"},
		"the unit's command line":    {"/etc/systemd/system/bowout.service.d/typo.conf", "[Service]\nExecStart=\nExecStart=bowout run --windwo=1m\n", "windwo"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			h := s.Node.Host(257)
			h.Boot()
			h.Write(c.path, c.text)
			h.Must("cp", lab.KubeletKubeconfig, "/root/late.conf")
			h.Reboot()
			h.WaitDown()

			// The cluster is out of reach at first, and then the kubelet is not Ready.
			h.Write(lab.KubeletKubeconfig, s.Kubeconfig(t, "https://127.0.0.1:1", s.Node.Kubelet()))
			h.PowerOn()
			h.WaitJournal("must wait")
			h.Must("cp", "/root/late.conf", lab.KubeletKubeconfig)
			lab.Consistently(t, time.Second, "the node is cordoned", s.Node.Cordoned)
			s.Node.ReportReady(h.BootID)
			lab.Wait(t, "the restore", s.Node.Restored)
			lab.Wait(t, "the unit to fail", func() bool { return unitProperty(h, "ActiveState") == "failed" })
			if got := s.Node.State().Condition("ShutdownProtected"); got.Status != "False" || !strings.Contains(got.Message, c.named) {
				t.Errorf("the Node says %+v", got)
			}
			if status := unitProperty(h, "ExecMainStatus"); status != "78" {
				t.Errorf("the agent exited with %s", status)
			}
			lines, _ := findings(t, h)
			mustSay(t, lines, "failed settings", c.named)
		})
	}
}
