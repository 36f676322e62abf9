//go:build lab && slow

package nodes

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// fillRun shrinks the node's own /run to little more than it holds, and takes whatever is or becomes free.
func fillRun(t *testing.T, h *lab.Host) {
	t.Helper()
	h.Must("sh", "-ec", `mount -o remount,size=$(($(df --output=used -k /run | tail -1) + 64))k /run
		nohup sh -c 'while :; do cat /dev/zero >>/run/filler; sleep 0.02; done' >/dev/null 2>&1 &
		echo $! >/root/filler.pid`)
	lab.Wait(t, "/run to be full", func() bool { return strings.HasSuffix(h.Must("df", "--output=avail", "/run"), " 0") })
}

func emptyRun(h *lab.Host) {
	h.Must("sh", "-ec", `kill $(cat /root/filler.pid); mount -o remount,size=256m /run; rm /run/filler`)
}

func TestWithRunFullHooksRunAndPodsStopInPlace(t *testing.T) {
	s := inPlaceScene(t, lab.Settings{"window": "10m"})
	const hook = "/etc/bowout/hooks.d/before/10-note"
	s.Host.Write(hook, "#!/bin/sh\necho \"$BOWOUT_CAUSE\" >>/root/hooks\n")
	s.Host.Must("chmod", "755", hook)
	mounts := deployWithVolume(t, s, lab.Workload{Name: "db", Stop: time.Second})
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs", Stop: lab.Never, Grace: 5 * time.Minute})
	fillRun(t, s.Host)

	start := s.Host.Reboot()
	s.WaitWitnessed(start, "logs", record.SIGTERM)
	s.Witnessed(start).AssertSequence(t, "db sigterm", "db exit", "logs sigterm")
	if kubeletIsActive(s.Host) {
		t.Fatal("the kubelet runs")
	}
	lab.Wait(t, "the unmount", func() bool { return mounts() == 0 })
	if ran := s.Host.Must("cat", "/root/hooks"); ran != "shutdown" {
		t.Errorf("the hook noted %q", ran)
	}

	// The window outlasts the test, so only a next process that knows of the takeover starts the kubelet.
	s.Host.Must("sh", "-ec", "systemctl kill --signal=STOP bowout; shutdown -c; systemctl kill --signal=KILL bowout")
	lab.Wait(t, "the kubelet", func() bool { return kubeletIsActive(s.Host) })
	emptyRun(s.Host)
	s.WaitWitnessed(start, "db", record.Ready)
	if left := s.Host.Must("find", "/run/systemd/system", "/var/lib/bowout", "-name", "bowout-*.service"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestWithRunFullTheKubeletComesBackWithNoAgent(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]lab.Settings{
		"stopped": {"window": "12s", "stop-in-place": "always"},
		"paused":  {"window": "10m", "stop-in-place": "never", "handover": "8s"},
	} {
		t.Run(name, func(t *testing.T) {
			s := inPlaceScene(t, settings)
			s.Expose("web", lab.WitnessPort)
			s.Deploy(lab.Workload{Name: "web", Stop: 5 * time.Second})
			fillRun(t, s.Host)
			runs := func() bool {
				state := s.Host.Run("sh", "-c", `cut -d' ' -f3 "/proc/$(systemctl show --value -p MainPID kubelet)/stat"`)
				return state.Code == 0 && strings.TrimSpace(state.Stdout) != "T"
			}

			s.Host.Reboot()
			lab.Wait(t, "the kubelet to be "+name, func() bool { return !runs() })
			s.Host.Must("sh", "-ec", `systemctl kill --signal=STOP bowout; shutdown -c; rm /usr/bin/bowout; systemctl kill --signal=KILL bowout`)
			lab.Wait(t, "the guard to bring the kubelet back", runs)
		})
	}
}
