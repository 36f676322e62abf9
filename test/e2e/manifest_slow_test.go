//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

func TestManifestPodOutlivesABusRestartAndNeverDrainsWhenStopped(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
	installChart(t, s, "metrics.port=19752", "apiServer="+s.Server)
	h := s.Node.BareHost(252)
	runContainer(t, s, h, agentPod(t, s, s.Namespace))
	h.Boot()
	// On this version the container's /proc shows the boot ID of the lab's machine, and the pod is Ready only if its Node does too.
	s.Node.ReportReady(h.Must("sh", "-c", "cat /proc/$(systemctl show --value -p MainPID "+containerUnit+")/root/proc/sys/kernel/random/boot_id"))

	// To the agent, a rolling update and an uninstall are both a SIGTERM.
	h.Must("systemctl", "stop", containerUnit)
	lab.Wait(t, "the lock to go with the pod", func() bool { return !h.Locked() })
	start := time.Now()
	h.Must("systemctl", "start", containerUnit)
	lab.Wait(t, "the lock", h.Locked)
	s.Node.WaitWatched(start)
	neverCordoned(t, s.Node.States(), "when the pod was replaced")

	h.Must("systemctl", "stop", "dbus.socket", "dbus.service")
	h.Must("systemctl", "start", "dbus.service")
	h.Must("systemctl", "restart", "systemd-logind")
	pod, _ := podAndToken(t, s, agentPod(t, s, s.Namespace))
	ready := pod.Spec.Containers[0].ReadinessProbe
	lab.Wait(t, "the pod to be ready on the new bus", func() bool { return probePasses(t, ready) })
	h.Reboot()
	h.WaitDown()
	lab.AssertClean(t, web)
}

func TestManifestPodAndUnitOnOneNodeRunOneDrain(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
	installChart(t, s, "metrics.port=19753")
	agent := agentPod(t, s, s.Namespace)
	h := s.Node.Host(257)
	runContainer(t, s, h, agent)
	h.Boot()
	lab.Wait(t, "check to report both agents", func() bool {
		report := h.Run("bowout", "check", "-o", "json", "--cloud", "none").Stdout
		return strings.Contains(report, "DaemonSet pod") && strings.Contains(report, "systemd unit")
	})
	h.Reboot()
	h.WaitDown()
	lab.AssertClean(t, web)
	lab.AssertUntouched(t, lab.Pods{agent})
	evictions := s.Requests(t, func(r lab.Request) bool { return r.Subresource == "eviction" && r.Namespace == s.Namespace })
	if len(evictions) != 1 {
		t.Errorf("one pod got these evictions: %+v", evictions)
	}
}
