//go:build lab

package nodes

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func kubeletIsPaused(h *lab.Host) bool {
	return h.Must("sh", "-c", `cut -d' ' -f3 "/proc/$(systemctl show --value -p MainPID kubelet)/stat"`) == "T"
}

// The one node has no room for a replacement, so a handover would last until its limit.
func TestAPausedKubeletRunsAgainWhateverBecomesOfTheAgent(t *testing.T) {
	t.Parallel()
	// With the agent hung first, it is not the cancellation that ends the pause.
	const hang = "systemctl kill --signal=STOP bowout; shutdown -c; "
	for name, c := range map[string]struct {
		handover, fate string
		bySystemd      bool
	}{
		"the shutdown is cancelled": {"30s", "shutdown -c", false},
		"killed":                    {"30s", hang + "systemctl kill --signal=KILL bowout", false},
		"stopped":                   {"12s", hang + "systemctl stop bowout", false},
		"hung":                      {"12s", hang + "true", true},
		"uninstalled": {"12s", hang + `systemctl disable bowout
			rm -r /usr/bin/bowout /run/bowout $(systemctl show --value -p FragmentPath bowout)
			systemctl kill --signal=KILL bowout; systemctl daemon-reload`, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t, 1)
			s.Host.Configure(lab.Settings{"handover": c.handover, "window": "10m", "stop-in-place": "never"})
			s.Boot()
			s.Expose("web", lab.WitnessPort)
			web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
			start := s.Host.Reboot()
			lab.Wait(t, "the eviction", web.Asked)
			if !kubeletIsPaused(s.Host) || len(s.Witnessed(start).Of("web", record.SIGTERM)) > 0 {
				t.Fatal("the kubelet was not paused for the eviction")
			}

			s.Host.Must("sh", "-ec", c.fate)
			s.WaitWitnessed(start, "web", record.Exit)
			if kubeletIsPaused(s.Host) {
				t.Error("the kubelet is paused again")
			}
			if c.bySystemd && !lab.HasLine(s.Host.UnitJournal("bowout-guard-*"), "Resume the paused") {
				t.Error("it was not systemd that resumed the kubelet")
			}
			for _, state := range s.Node.States() {
				if state.At.After(start) && state.Condition("Ready").Status != "True" {
					t.Fatal("the pause made the Node NotReady")
				}
			}
		})
	}
}

func TestTheAdviceHoldsAndADrainByHandHandsOver(t *testing.T) {
	s := scene(t, 2)
	s.Boot()
	for _, app := range []string{"solo", "sleeps"} {
		s.Expose(app, lab.WitnessPort)
	}
	s.DeployAll(lab.Workload{Name: "solo", Start: 3 * time.Second}, lab.Workload{Name: "sleeps", PreStop: lab.SleepHook(time.Second)})
	// The advice is wrapped, so it is read as one line.
	advice := func(settings ...string) string {
		return strings.Join(strings.Fields(s.Host.Run(slices.Concat([]string{"env"}, settings, []string{"bowout", "check"})...).Output), " ")
	}
	if text := advice(); !lab.HasLine(text, "no preStop hook", "no other node serves", "or set handover") || strings.Count(text, "/solo") != 2 || strings.Count(text, "/sleeps") != 1 {
		t.Errorf("both workloads need a second replica, and one a hook: %s", text)
	}
	if text := advice("BOWOUT_HANDOVER=30s"); !strings.Contains(text, "could be paused") || strings.Contains(text, "/solo") {
		t.Errorf("a handover cures both: %s", text)
	}

	start := time.Now()
	s.Host.Must("bowout", "drain", "--handover=30s", "--kubeconfig="+lab.KubeletKubeconfig)
	s.Witnessed(start).AssertSequence(t, "solo ready", "solo sigterm", "solo exit")
	if kubeletIsPaused(s.Host) {
		t.Error("the kubelet was left paused")
	}
}
