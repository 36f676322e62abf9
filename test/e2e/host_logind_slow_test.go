//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestADrainFitsALimitThatCannotBeRaised(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ path, text, warning string }{
		"a later drop-in": {"/etc/systemd/logind.conf.d/zzz.conf", limitSetting("15"), "zzz.conf"},
		"a read-only /run": {
			"/etc/systemd/system/bowout.service.d/ro.conf",
			"[Service]\nRuntimeDirectory=\nRuntimeDirectory=bowout\n", "read-only",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			app, shipper := appAndShipper(s, lab.Never)
			h := s.Node.Host(257)
			h.Write(vendorLimitFile, limitSetting("15"))
			h.Write(c.path, c.text)
			h.Boot()
			h.WaitJournal("logind holds a shutdown for only", c.warning)
			limit := h.InhibitDelay()
			h.Reboot()
			h.WaitDown()
			lab.AssertClean(t, shipper)
			if grace := app[0].History().Grace; grace <= 0 || grace >= limit {
				t.Errorf("a grace of %s under a limit of %s", grace, limit)
			}
		})
	}
}

const denyInhibit = `<busconfig><policy context="mandatory">
<deny send_destination="org.freedesktop.login1" send_interface="org.freedesktop.login1.Manager" send_member="Inhibit"/>
</policy></busconfig>`

func TestEachFaultOfTheBusOrLogindIsNamedAndPassesWithNoRestart(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app", Stop: 300 * time.Millisecond})
		h.Write("/root/deny.conf", denyInhibit)
		h.Boot()
		waitHostProtected(t, h)
		pid := unitProperty(h, "MainPID")
		// A change to logind's files makes the agent look now, not in ten seconds.
		const prompt = "; touch /etc/systemd/logind.conf"
		for _, fault := range []struct {
			cause, cure, message string
			keepsLock            bool
		}{
			{"systemctl mask --now systemd-logind", "systemctl unmask systemd-logind", "logind is not on the system bus", false},
			{"systemctl kill -s STOP systemd-logind" + prompt, "systemctl kill -s CONT systemd-logind", "logind does not reply", true},
			{"systemctl kill -s STOP dbus" + prompt, "systemctl kill -s CONT dbus", "the system bus does not reply", false},
			{
				"mkdir -p /etc/dbus-1/system.d; cp /root/deny.conf /etc/dbus-1/system.d; systemctl reload dbus; systemctl restart systemd-logind",
				"rm /etc/dbus-1/system.d/deny.conf; systemctl reload dbus", "access is denied", false,
			},
			{
				"systemctl mask --now dbus.socket dbus.service",
				"systemctl unmask dbus.socket dbus.service; systemctl start dbus; systemctl reset-failed; systemctl restart systemd-logind",
				"the system bus is not there", false,
			},
		} {
			h.Must("sh", "-ec", fault.cause)
			waitUnitStatus(t, h, fault.message)
			h.WaitJournal(fault.message)
			lab.Wait(t, "the descriptor store to follow", func() bool { return (unitProperty(h, "NFileDescriptorStore") == "1") == fault.keepsLock })
			h.Must("sh", "-ec", fault.cure)
			waitHostProtected(t, h)
		}
		if now := unitProperty(h, "MainPID"); now != pid {
			t.Errorf("the agent restarted: process %s became %s", pid, now)
		}
		lab.AssertUntouched(t, app)
		h.Reboot()
		assertDrainedInOrder(t, h, app)
	})
}

func TestALogindThatDoesNotRejoinARestartedBusIsNamedWithItsFix(t *testing.T) {
	s := scene(t)
	h := s.Node.Host(257)
	h.Boot()
	waitHostProtected(t, h)
	h.Must("systemctl", "restart", "dbus")
	waitUnitStatus(t, h, "not protected", "restart systemd-logind")
	h.Must("systemctl", "restart", "systemd-logind")
	waitHostProtected(t, h)
}

func TestADrainOutlivesAHungBus(t *testing.T) {
	s := scene(t)
	app, shipper := appAndShipper(s, 2*time.Second)
	h := s.Node.Host(257)
	h.Boot()
	h.Reboot()
	lab.Wait(t, "the eviction", app.Asked)
	h.Must("systemctl", "kill", "--signal=STOP", "dbus")
	lab.Wait(t, "the drain and the release", func() bool { return shipper.Gone() && !h.Locked() })
	if !s.Node.Cordoned() {
		t.Error("the hung bus was taken for a cancellation")
	}
	h.Run("systemctl", "kill", "--signal=CONT", "dbus")
	assertDrainedInOrder(t, h, app, shipper)
}
