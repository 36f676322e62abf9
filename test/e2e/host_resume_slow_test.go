//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestASilentCancellationRestoresTheNodeAndTheNextShutdownDrains(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		systemd int
		command string
	}{
		"shutdown -c on 257":    {257, "shutdown -c"},
		"logind restart on 247": {247, "systemctl restart systemd-logind"},
		"logind restart on 252": {252, "systemctl restart systemd-logind"},
		"logind restart on 257": {257, "systemctl restart systemd-logind"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			app, shipper := appAndShipper(s, 4*time.Second)
			h := s.Node.Host(c.systemd)
			h.Boot()
			h.Reboot()
			lab.Wait(t, "the eviction", app.Asked)
			h.Must("sh", "-c", c.command)
			lab.Wait(t, "the node to be restored", s.Node.Restored)
			waitHostProtected(t, h)
			lab.Wait(t, "the evicted pod to go", app.Gone)
			lab.Consistently(t, 300*time.Millisecond, "the drain has stopped", shipper.Untouched)
			h.Reboot()
			assertDrainedInOrder(t, h, app, shipper)
		})
	}
}

func TestAnAgentThatStartsWhileAShutdownIsPendingDrains(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 2*time.Second)
		h.Boot()
		holdDelayLock(t, h, "backup")
		h.Must("systemctl", "stop", "bowout")
		h.Reboot()
		h.Must("systemctl", "start", "bowout")
		lab.Wait(t, "the eviction", app.Asked)
		// logind grants no lock by now, so from here the unit's stop holds the host.
		h.Run("systemctl", "stop", "holder")
		assertDrainedInOrder(t, h, app, shipper)
	})
}
