//go:build lab && slow

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestTheChartsRemoval(t *testing.T) {
	runLives(t, []life{
		{"in-a-shutdown", aShutdownOutlastsAnUpgradeAndTheRemoval},
		{"in-a-turn", aTurnOutlastsAnUpgradeAndEndsWithTheRemoval},
		{"beside-the-package", oneAgentRunsBesideThePackage},
	})
}

func aShutdownOutlastsAnUpgradeAndTheRemoval(t *testing.T, s *lab.RealScene, r *lab.Release) {
	s.Host.Configure(lab.Settings{"window": "10m"})
	r.Install()
	r.WaitRolledOut()
	s.DeployAll(lab.Workload{Name: "db", Stop: stopTime}, logShipper())
	s.Protect(lab.Budget{Name: "db", App: "db", MinAvailable: 1})
	first := agentPID(s.Host)

	start := s.Host.Reboot()
	lab.Wait(t, "the cordon", s.Node.Cordoned)
	r.Upgrade("--set=settings.window=9m")
	awaitNotReady(t, r, "the host is going down")
	r.Helm("uninstall", r.Name).Succeed()
	lab.Wait(t, "the pod to go", func() bool { return r.Pods().Gone() })
	lab.Consistently(t, 10*time.Second, "the drain goes on", func() bool { return s.Node.Cordoned() && s.Host.Locked() })
	if now := agentPID(s.Host); now != first {
		t.Errorf("the agent was process %s, and is %s", first, now)
	}
	s.Unprotect("db")
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "db sigterm", "db exit", "logs sigterm", "logs exit")

	s.Host.PowerOn()
	s.Host.WaitReady()
	awaitNoTrace(t, s)
	s.WaitWitnessed(start, "db", record.Ready)
}

func aTurnOutlastsAnUpgradeAndEndsWithTheRemoval(t *testing.T, s *lab.RealScene, r *lab.Release) {
	s.Host.Configure(lab.Settings{"reboots": "when-needed", "parked-nodes": "lab/scene!=" + s.Namespace})
	r.Install("--set-string=hookScripts.before.note=echo before >>/root/ran,hookScripts.after.note=echo after >>/root/ran")
	r.WaitRolledOut()
	s.Deploy(lab.Workload{Name: "endless", Stop: lab.Never, Grace: time.Hour})

	start := time.Now()
	s.Host.Must("touch", "/run/reboot-required")
	s.WaitWitnessed(start, "endless", record.SIGTERM)
	turn, first, assertKept := s.Node.State().Labels[turnLabel], agentPID(s.Host), watchLock(t, s.Host)
	r.Upgrade("--set=settings.window=3m")
	r.WaitRolledOut()
	assertKept()
	if now := s.Node.State().Labels[turnLabel]; agentPID(s.Host) == first || turn == "" || now != turn || !s.Node.Cordoned() {
		t.Errorf("after the upgrade process %s has the turn %q, and before it %s had %q", agentPID(s.Host), now, first, turn)
	}

	r.Helm("uninstall", r.Name).Succeed()
	awaitNoTrace(t, s)
	if ran := s.Host.Must("cat", "/root/ran"); ran != "before\nafter" {
		t.Errorf("these hooks ran: %q", ran)
	}
}

func oneAgentRunsBesideThePackage(t *testing.T, s *lab.RealScene, r *lab.Release) {
	const config = "cloud: none\nwindow: 4m\n"
	h := s.Host
	h.Copy(s.Env.Extra[lab.Deb], "/root/bowout.deb")
	h.Write("/etc/bowout/config.yaml", config)
	h.Must("dpkg", "-i", "/root/bowout.deb")
	h.WaitProtected()
	awaitWindow := func(want time.Duration) {
		t.Helper()
		lab.Wait(t, "the agent whose window is "+want.String(), func() bool { return h.Locked() && h.InhibitDelay() == want })
		h.WaitProtected()
	}

	first := agentPID(h)
	r.Install("--set=settings.window=3m")
	r.WaitRolledOut()
	mustSay(t, inPod(r, "check", "--output=json"), 0, "the package's agent runs", "pid "+first)

	h.Must("dpkg", "--remove", "bowout")
	awaitWindow(3 * time.Minute)

	assertKept := watchLock(t, h)
	h.Must("sh", "-ec", "dpkg -i /root/bowout.deb; dpkg --purge bowout; dpkg -i /root/bowout.deb")
	h.Write("/etc/bowout/config.yaml", config)
	h.WaitProtected()
	mustSay(t, h.Run("bowout", "check"), 0, "the chart's agent runs")

	r.Helm("uninstall", r.Name).Succeed()
	awaitWindow(4 * time.Minute)
	assertKept()
	if got := h.Must("sh", "-c", "readlink -e /etc/systemd/system/*.wants/bowout.service /var/lib/bowout/chart || :"); got != "/usr/lib/systemd/system/bowout.service" {
		t.Errorf("want only the package's unit, enabled; got %q", got)
	}
}
