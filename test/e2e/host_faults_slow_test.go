//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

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
