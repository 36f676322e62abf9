//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

// startPodUnits starts a container's scope and a volume's mount, and returns their names.
func startPodUnits(t *testing.T, h *lab.Host, runtime, id string) []string {
	t.Helper()
	scope, volume := fmt.Sprintf("%s-%s.scope", runtime, id), "/var/lib/kubelet/pods/"+id
	h.Start("systemd-run", "--scope", "--unit", scope, "--slice=kubepods-burstable-pod"+id, "sleep", "infinity")
	h.Must("sh", "-c", `mkdir -p "$0" && mount -t tmpfs tmpfs "$0"`, volume)
	units := []string{scope, "var-lib-kubelet-pods-" + id + ".mount"}
	lab.Wait(t, "the pod's units", func() bool { return allUnitsActive(h, units) })
	return units
}

func allUnitsActive(h *lab.Host, units []string) bool {
	states := h.Run(append([]string{"systemctl", "is-active"}, units...)...).Stdout
	return states == strings.Repeat("active\n", len(units))
}

func TestAShutdownThatSkipsLogindDrainsWhileAllThatPodsNeedIsUp(t *testing.T) {
	alwaysOnSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 3*time.Second)
		services := []string{"kubelet.service", "containerd.service", "k3s.service"}
		for _, name := range services {
			h.Write("/etc/systemd/system/"+name, "[Unit]\nWants=network.target\n[Service]\nExecStart=sleep infinity\n")
		}
		// The drain outlasts this time-out, so the agent has to extend it.
		h.Write("/etc/systemd/system/bowout.service.d/stop.conf", "[Service]\nTimeoutStopSec=2s\n")
		lab.Spawn(t, nil, "systemctl", "--root", h.Root, "disable", "bowout").Succeed()
		h.PowerOn()
		s.Node.ReportReady(h.BootID)
		h.Must(append([]string{"systemctl", "start"}, services...)...)

		older := startPodUnits(t, h, "cri-containerd", "older")
		mustSay(t, h.Must("sh", "-ec", "systemctl start bowout; systemctl show --property=After bowout"), older[0])
		waitHostProtected(t, h)
		units := slices.Concat(services, older, []string{"network.target", "dbus.service"},
			startPodUnits(t, h, "crio", "newer"), startPodUnits(t, h, "docker", "newest"))

		const emptied = "kubepods-burstable-podexited.slice"
		h.Must("systemctl", "start", emptied)

		h.Run("systemctl", "start", "--no-block", "reboot.target")
		lab.Wait(t, "the eviction", app.Asked)
		// A kubelet does this before it reports a pod gone, so it must not have to wait for the drain.
		h.Must("systemctl", "stop", emptied)
		lab.Consistently(t, time.Second, fmt.Sprint(units, " are active"), func() bool { return allUnitsActive(h, units) })
		assertDrainedInOrder(t, h, app, shipper)
	})
}

func TestAShutdownThatSkipsLogindDrainsWithNoBus(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 300*time.Millisecond)
		h.Boot()
		h.Must("systemctl", "mask", "--now", "dbus.socket", "dbus.service")
		waitUnitStatus(t, h, "the system bus is not there")
		h.Reboot() // systemctl falls back on PID 1.
		assertDrainedInOrder(t, h, app, shipper)
	})
}

func TestAnOrdinaryRestartKeepsTheLockAndAStopDropsItAndNeitherDrains(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 0)
		h.Write("/etc/systemd/system/k3s.service", "[Service]\nExecStart=sleep infinity\n")
		h.Write("/etc/systemd/system/bowout.service.d/slow.conf", "[Service]\nExecStartPre=sleep 0.3\n")
		h.Boot()
		waitHostProtected(t, h)
		h.Must("sh", "-ec", "systemctl start k3s; systemctl restart k3s; systemctl daemon-reload")

		for restart := h.Start("systemctl", "restart", "bowout"); restart.Running(); time.Sleep(10 * time.Millisecond) {
			// Two readings, since one can fall across the exchange of the old lock for a new one.
			if !h.Locked() && !h.Locked() { //nolint:staticcheck // As above.
				t.Fatal("the restart dropped the lock")
			}
		}
		waitHostProtected(t, h)
		h.Must("systemctl", "stop", "bowout")
		lab.Wait(t, "the lock to go", func() bool { return !h.Locked() })
		lab.AssertUntouched(t, app, shipper)
		if slices.ContainsFunc(s.Node.States(), func(state lab.NodeState) bool { return state.Spec.Unschedulable }) {
			t.Error("the node was cordoned")
		}
	})
}
