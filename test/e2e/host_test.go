//go:build lab

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"bowout/test/lab"
)

// onSystemd runs a test on a host of each of [versionsToTry], switched off.
func onSystemd(t *testing.T, versions []int, test func(*testing.T, *lab.Scene, *lab.Host)) {
	t.Helper()
	alwaysOnSystemd(t, versionsToTry(versions), test)
}

// alwaysOnSystemd leaves no version to the tag slow. It is for the paths that every shutdown takes.
func alwaysOnSystemd(t *testing.T, versions []int, test func(*testing.T, *lab.Scene, *lab.Host)) {
	t.Helper()
	t.Parallel()
	for _, version := range versions {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			s := scene(t)
			test(t, s, s.Node.Host(version))
		})
	}
}

func everySystemd() []int { return []int{247, 252, 257} }

// appAndShipper deploys two tiers, the first of which takes the given time to stop.
func appAndShipper(s *lab.Scene, stop time.Duration) (app, shipper lab.Pods) {
	return s.Deploy(lab.Workload{Name: "app", Stop: stop}), s.Deploy(lab.Workload{Name: "shipper", Kind: lab.DaemonSet})
}

func assertDrainedInOrder(t *testing.T, h *lab.Host, tiers ...lab.Pods) {
	t.Helper()
	h.WaitDown()
	lab.AssertClean(t, tiers...)
	lab.AssertOrder(t, tiers...)
}

func unitProperty(h *lab.Host, name string) string {
	return h.Must("systemctl", "show", "--value", "--property", name, "bowout")
}

// waitUnitStatus waits for words in the live line of systemctl status.
func waitUnitStatus(t *testing.T, h *lab.Host, words ...string) {
	t.Helper()
	lab.Wait(t, fmt.Sprintf("a status line with %q", words), func() bool {
		return lab.HasLine(strings.ToLower(unitProperty(h, "StatusText")), words...)
	})
}

func waitHostProtected(t *testing.T, h *lab.Host) {
	t.Helper()
	lab.Wait(t, "the agent to say that it protects the host", func() bool {
		return h.Locked() && strings.HasPrefix(strings.ToLower(unitProperty(h, "StatusText")), "protect")
	})
}

// holdDelayLock takes another delay lock, until the unit "holder" is stopped.
func holdDelayLock(t *testing.T, h *lab.Host, who string) {
	t.Helper()
	h.Must("systemd-run", "--unit=holder", "systemd-inhibit", "--what=shutdown", "--mode=delay", "--who="+who, "sleep", "infinity")
	lab.Wait(t, who+"'s lock", func() bool { return strings.Contains(h.Must("systemd-inhibit", "--list"), who) })
}

func TestTheUnitMakesNoCycleWithALateKubeletShowsALiveLineAndFeedsItsWatchdog(t *testing.T) {
	s := scene(t)
	app, h := s.Deploy(lab.Workload{Name: "app", Stop: lab.Never}), s.Node.Host(257)
	h.Write("/etc/systemd/system/bowout.service.d/watchdog.conf", "[Service]\nWatchdogSec=6s\n")
	h.Write("/etc/systemd/system/kubelet.service", "[Unit]\nAfter=multi-user.target\n[Service]\nExecStart=sleep infinity\n")
	h.Write("/etc/systemd/system/multi-user.target.d/kubelet.conf", "[Unit]\nWants=kubelet.service\n")
	h.Boot()
	h.Must("systemctl", "is-active", "kubelet")
	if journal := h.Must("journalctl", "--boot", "_PID=1"); strings.Contains(journal, "ordering cycle") {
		t.Errorf("systemd broke a cycle:\n%s", journal)
	}
	waitHostProtected(t, h)
	h.Reboot()
	lab.Wait(t, "the eviction", app.Asked)
	waitUnitStatus(t, h, "drain")
	fed := unitProperty(h, "WatchdogTimestampMonotonic")
	lab.Wait(t, "the watchdog to be fed during the drain", func() bool { return unitProperty(h, "WatchdogTimestampMonotonic") != fed })
	if restarts := unitProperty(h, "NRestarts"); restarts != "0" {
		t.Errorf("the unit restarted %s times", restarts)
	}
}

func TestBadSettingsLeaveNoLockThatNobodyWouldRelease(t *testing.T) {
	s := scene(t)
	h := s.Node.Host(257)
	h.Boot()
	h.Write("/etc/bowout/config.yaml", "window: soon\n")
	h.Run("systemctl", "restart", "bowout")
	lab.Wait(t, "the unit to fail and the lock to go", func() bool { return unitProperty(h, "ActiveState") == "failed" && !h.Locked() })
	h.WaitJournal("window", "soon")
}

// The plugin does what the aws CLI does, and fails if it inherits what only the agent should have.
const credentialPlugin = `#!/bin/sh -e
test -z "$NOTIFY_SOCKET$LISTEN_FDS$WATCHDOG_USEC"
if ls -l /proc/$$/fd/ | grep -q inhibit; then exit 1; fi
scratch=$(mktemp)
cat "$HOME/.cloud/credential" >"$scratch"
cat "$scratch"
`

func TestACredentialPluginRunsUnderTheHardenedUnit(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		config, err := clientcmd.Load([]byte(s.Kubeconfig(t, s.Server, s.Node.Kubelet())))
		lab.Must(t, err)
		const version = "client.authentication.k8s.io/v1beta1"
		user := config.AuthInfos["lab"]
		h.Write("/root/.cloud/credential", fmt.Sprintf(
			`{"apiVersion":%q,"kind":"ExecCredential","status":{"clientCertificateData":%q,"clientKeyData":%q}}`,
			version, user.ClientCertificateData, user.ClientKeyData))
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: version, Command: "get-token"}}
		lab.Must(t, clientcmd.WriteToFile(*config, h.Root+lab.KubeletKubeconfig))
		h.Write("/usr/bin/get-token", credentialPlugin)
		lab.Must(t, os.Chmod(h.Root+"/usr/bin/get-token", 0o755))

		app, shipper := appAndShipper(s, 0)
		h.Boot()
		waitHostProtected(t, h)
		h.Must("systemctl", "restart", "bowout") // The next run inherits a stored lock.
		waitHostProtected(t, h)
		h.Reboot()
		assertDrainedInOrder(t, h, app, shipper)
	})
}

func TestOfTwoAgentsOnAHostOneDrains(t *testing.T) {
	s := scene(t)
	app, shipper := appAndShipper(s, 0)
	h := s.Node.Host(257)
	h.Boot()
	pod := h.Start("env", "KUBERNETES_SERVICE_HOST=unused.invalid", "bowout", "run",
		"--kubeconfig", lab.KubeletKubeconfig, "--cloud=none", "--metrics-address=off")
	pod.WaitOutput("systemd unit")

	h.Must("systemctl", "restart", "bowout")
	waitHostProtected(t, h)

	// With the unit stopped the pod takes over, and the unit then stands by.
	h.Must("systemctl", "stop", "bowout")
	lab.Wait(t, "the unit's lock to go", func() bool { return !h.Locked() })
	stopped := time.Now()
	lab.Wait(t, "the pod's lock", h.Locked)
	s.Node.WaitWatched(stopped)
	h.Must("systemctl", "start", "bowout")
	h.WaitJournal("DaemonSet pod")
	if locks := h.Must("systemd-inhibit", "--list", "--no-legend"); strings.Contains(locks, "\n") {
		t.Errorf("more than one lock:\n%s", locks)
	}
	lab.AssertUntouched(t, app, shipper)

	h.Reboot()
	assertDrainedInOrder(t, h, app, shipper)
	evictions := 0
	for _, request := range s.Node.Requests() {
		if request.Subresource == "eviction" {
			evictions++
		}
	}
	if evictions != 2 {
		t.Errorf("%d evictions for two pods", evictions)
	}
}
