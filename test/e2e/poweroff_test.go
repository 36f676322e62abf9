//go:build lab

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

// poweroffAsked is in the agent's log even here, where no real container can be stopped in place.
const poweroffAsked = "cannot stop all pods in place"

// runAsAUPSWould runs the command in a service, which the shutdown stops.
func runAsAUPSWould(h *lab.Host, args ...string) {
	h.Run(append([]string{"systemd-run", "--unit=ups", "bowout", "poweroff"}, args...)...)
}

func holdBlockLock(t *testing.T, h *lab.Host) {
	t.Helper()
	h.Must("systemd-run", "--unit=upgrade", "systemd-inhibit", "--what=shutdown", "--mode=block", "--who=upgrade", "sleep", "infinity")
	lab.Wait(t, "the block lock", func() bool { return strings.Contains(h.Must("systemd-inhibit", "--list"), "upgrade") })
}

func assertEndedBy(t *testing.T, h *lab.Host, want, not string) {
	t.Helper()
	h.WaitDown()
	if journal := h.UnitJournal("systemd-" + not); strings.Contains(journal, "Finished") {
		t.Errorf("the host ended with a %s:\n%s", not, journal)
	}
	mustSay(t, h.UnitJournal("systemd-"+want), "Finished")
}

func TestPoweroffIgnoresABlockLockAndHonoursADelayLock(t *testing.T) {
	alwaysOnSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app"})
		h.Configure(lab.Settings{"stop-in-place": "never"})
		h.Boot()
		waitHostProtected(t, h)
		holdDelayLock(t, h, "backup")
		// With no polkit, 257 lets nobody past a block lock. The last test has that case.
		if !strings.Contains(h.Must("systemctl", "--version"), "systemd 257") {
			holdBlockLock(t, h)
		}

		if done := h.Run("bowout", "poweroff"); done.Stderr != "" {
			t.Errorf("it printed %s", done.Stderr)
		}
		h.WaitJournal(poweroffAsked)
		h.WaitJournal("released the host")
		h.Must("systemctl", "is-active", "holder")
		h.Run("systemctl", "stop", "holder")
		assertEndedBy(t, h, "poweroff", "reboot")
		lab.AssertClean(t, app)
	})
}

func TestPoweroffTakesThePlaceOfAPendingReboot(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: 3 * time.Second})
		h.Configure(lab.Settings{"stop-in-place": "never"})
		h.Boot()
		waitHostProtected(t, h)
		holdDelayLock(t, h, "backup")
		h.Reboot()
		lab.Wait(t, "the eviction", app.Asked)
		runAsAUPSWould(h)
		lab.Wait(t, "the agent to take up the request", func() bool {
			return strings.Contains(h.Must("cat", "/run/bowout/shutdown.json"), "powerCut")
		})
		h.Run("systemctl", "stop", "holder")
		assertEndedBy(t, h, "poweroff", "reboot")
		lab.AssertClean(t, app)
	})
}

func TestPoweroffGoesPastALogindThatHangsOrRefuses(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testing.T, *lab.Host){
		"hangs":   func(_ *testing.T, h *lab.Host) { h.Must("systemctl", "kill", "--signal=STOP", "systemd-logind") },
		"refuses": holdBlockLock,
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			app, h := s.Deploy(lab.Workload{Name: "app"}), s.Node.Host(257)
			h.Configure(lab.Settings{"stop-in-place": "never"})
			h.Boot()
			waitHostProtected(t, h)
			fault(t, h)
			runAsAUPSWould(h, "--reboot")
			assertEndedBy(t, h, "reboot", "poweroff")
			mustSay(t, h.Journal(), poweroffAsked)
			lab.AssertClean(t, app)
		})
	}
}
