//go:build lab

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/lab/provision"
)

// buildDeb makes the package, unless LAB_DEB names one or -run leaves out the tests that need it.
func buildDeb(ctx context.Context, env *lab.Env) error {
	if env.Extra["deb"] = os.Getenv("LAB_DEB"); env.Extra["deb"] != "" {
		return nil
	}
	flag.Parse()
	pattern, _, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	const users = "TestTheDebianPackage\nTestTheManualsPagesForAWholeCluster\nTestTheManualsPagesForOneNode\nTestAptUpdatesOnlyInATurnAndAFailedUpdateHalts"
	if wanted, err := regexp.MatchString("(?m)"+pattern, users); err == nil && !wanted {
		return nil
	}
	dir := filepath.Join(env.Cache, "e2e-dist")
	env.Extra["deb"] = filepath.Join(dir, "bowout_0.0.1_"+runtime.GOARCH+".deb")
	return provision.Run(exec.CommandContext(ctx, "make", "-C", env.Repo, "dist",
		"VERSION=0.0.1", "FORMATS=deb", "ARCHES="+runtime.GOARCH, "DIST="+dir))
}

// packagedHost boots a host and installs the deb on it, with no other step.
func packagedHost(t *testing.T, s *lab.Scene, systemd int) *lab.Host {
	t.Helper()
	h := s.Node.BareHost(systemd)
	h.Copy(s.Env.Extra["deb"], "/root/bowout.deb")
	h.PowerOn()
	s.Node.ReportReady(h.BootID)
	start := time.Now()
	h.Must("dpkg", "-i", "/root/bowout.deb")
	lab.Wait(t, "the delay lock", h.Locked)
	h.WaitStarted()
	s.Node.WaitWatched(start)
	return h
}

// countReloads is how often systemd has reloaded its units in this boot.
func countReloads(h *lab.Host) int {
	return strings.Count(h.Must("sh", "-ec", "journalctl --sync; journalctl --boot _PID=1"), "Reloading")
}

func TestTheDebianPackage(t *testing.T) {
	t.Parallel()

	t.Run("protects the node from the install on", func(t *testing.T) {
		s := scene(t)
		web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
		h := packagedHost(t, s, 247)
		h.Reboot()
		h.WaitDown()
		lab.AssertClean(t, web)
		h.Boot()
		lab.Wait(t, "the restore", s.Node.Restored)

		pod := startPodUnits(t, h, "crio", "early")
		h.Must("systemctl", "restart", "bowout")
		mustSay(t, unitProperty(h, "After"), pod...)
		if written := h.Must("find", "/run/systemd/system", "-name", "bowout.conf"); written != "" || countReloads(h) > 0 {
			t.Errorf("this boot had %d reloads, and these drop-ins: %s", countReloads(h), written)
		}
	})

	t.Run("is enabled by the rpm's arguments with /var read-only and no systemd", func(t *testing.T) {
		s := scene(t)
		h := s.Node.BareHost(252)
		h.Copy(s.Env.Extra["deb"], "/root/bowout.deb")
		h.Write("/usr/lib/systemd/system-preset/99-default.preset", "disable *\n")
		h.PowerOn()
		h.Must("sh", "-ec", "dpkg --unpack /root/bowout.deb; rm -r /run/bowout-package")
		for _, step := range []struct{ count, want string }{{"2", "disabled\n"}, {"1", "enabled\n"}} {
			h.Must("unshare", "--mount", "sh", "-ec",
				`mount --bind -o ro /var /var; mount -t tmpfs tmpfs /run; /var/lib/dpkg/info/bowout.postinst "$0"`, step.count)
			if got := h.Run("systemctl", "is-enabled", "bowout").Stdout; got != step.want {
				t.Errorf("with the argument %s the unit is %s", step.count, got)
			}
		}
	})

	t.Run("upgrades with no drain and keeps the operator's choices", func(t *testing.T) {
		s := scene(t)
		web := s.Deploy(lab.Workload{Name: "web"})
		h := packagedHost(t, s, 257)
		h.Write("/etc/bowout/config.yaml", "window: 7m\n")
		reloads := countReloads(h)
		h.Must("dpkg", "-i", "/root/bowout.deb")
		if countReloads(h) != reloads {
			t.Error("systemd was reloaded, although no unit changed")
		}
		lab.Wait(t, "a new agent with the operator's window", func() bool { return h.Locked() && h.InhibitDelay() == 7*time.Minute })
		neverCordoned(t, s.Node.States(), "by an upgrade")
		lab.AssertUntouched(t, web)

		h.Must("systemctl", "disable", "--now", "bowout")
		h.Must("dpkg", "-i", "/root/bowout.deb")
		if h.Locked() || h.Run("systemctl", "is-enabled", "bowout").Code == 0 {
			t.Error("an upgrade switched a disabled unit back on")
		}
	})

	t.Run("leaves nothing behind, even from a drained node", func(t *testing.T) {
		s := scene(t)
		web := s.Deploy(lab.Workload{Name: "web"})
		h := packagedHost(t, s, 252)
		h.Write("/etc/bowout/config.yaml", "window: 7m\n")
		lab.Wait(t, "the node to report on itself", func() bool { return s.Node.State().Condition("ShutdownProtected").Status == "True" })
		h.Must("bowout", "drain")
		lab.AssertClean(t, web)
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/reboot-paused":"true"}}}`)

		h.Must("dpkg", "--remove", "bowout")
		lab.Wait(t, "bowout's marks and conditions to go", func() bool {
			state := s.Node.State()
			return s.Node.Restored() && !strings.Contains(fmt.Sprint(state.Annotations, state.Labels), "bowout.dev/") && len(state.Status.Conditions) == 1 && state.Condition("Ready").Status == "True"
		})
		lab.Wait(t, "logind's own limit, and no lock", func() bool { return h.InhibitDelay() == 5*time.Second && !h.Locked() })
		if left := h.Must("find", "/run/systemd/system", "/run/systemd/logind.conf.d", "/etc/systemd/system/multi-user.target.wants",
			"/usr/bin", "/usr/lib/systemd", "/usr/share", "-name", "*bowout*"); left != "" {
			t.Errorf("left behind:\n%s", left)
		}

		h.Must("dpkg", "-i", "/root/bowout.deb")
		lab.Wait(t, "a second install to use the kept settings", func() bool { return h.Locked() && h.InhibitDelay() == 7*time.Minute })
		h.Must("dpkg", "--purge", "bowout")
		if left := h.Must("find", "/etc", "/var/lib", "/run", "-maxdepth", "1", "-name", "bowout"); left != "" {
			t.Errorf("left after a purge:\n%s", left)
		}
	})

	t.Run("can be installed during a boot whose kubelet waits for the installer", func(t *testing.T) {
		s := scene(t)
		h := s.Node.BareHost(257)
		h.Copy(s.Env.Extra["deb"], "/root/bowout.deb")
		h.Write("/etc/systemd/system/provision.service", "[Service]\nType=oneshot\nExecStart=dpkg -i /root/bowout.deb\n")
		h.Write("/etc/systemd/system/kubelet.service", "[Unit]\nAfter=provision.service\n[Service]\nExecStart=sleep infinity\n")
		h.Write("/etc/systemd/system/multi-user.target.d/node.conf", "[Unit]\nWants=provision.service kubelet.service\n")
		h.Boot()
		h.Must("systemctl", "is-active", "kubelet")
	})

	t.Run("leaves logind's limit to a kubelet that relies on it", func(t *testing.T) {
		h := packagedHost(t, scene(t), 247)
		lab.Wait(t, "the raised limit", func() bool { return h.InhibitDelay() == 2*time.Minute })
		holdDelayLock(t, h, "kubelet")
		h.Must("dpkg", "--remove", "bowout")
		h.Must("test", "-e", "/run/systemd/logind.conf.d/zz-bowout.conf")
		if limit := h.InhibitDelay(); limit != 2*time.Minute {
			t.Errorf("the limit is %s", limit)
		}
	})

	t.Run("can be removed with no cluster, and says what is left to do", func(t *testing.T) {
		s := scene(t)
		h := packagedHost(t, s, 257)
		h.Must("rm", lab.KubeletKubeconfig)
		if got := h.Run("dpkg", "--remove", "bowout"); got.Code != 0 || !lab.HasLine(got.Stderr, "bowout restore") {
			t.Errorf("dpkg exited with %d:\n%s", got.Code, got.Output)
		}
	})
}
