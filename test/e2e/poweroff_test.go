//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bowout/test/lab"
)

// poweroffAsked is in the agent's log even here, where no real container can be stopped in place.
const poweroffAsked = "cannot stop all pods in place"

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
