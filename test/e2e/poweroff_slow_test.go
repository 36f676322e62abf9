//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

// runAsAUPSWould runs the command in a service, which the shutdown stops.
func runAsAUPSWould(h *lab.Host, args ...string) {
	h.Run(append([]string{"systemd-run", "--unit=ups", "bowout", "poweroff"}, args...)...)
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
