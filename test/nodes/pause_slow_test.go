//go:build lab && slow

package nodes

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// supervised runs the kubelet as a child of the unit's main process, as k0s does, which then moves it out of the unit.
const supervised = `[Service]
ExecStart=
ExecStart=/bin/sh -c '/usr/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/etc/kubernetes/kubelet.yaml $KUBELET_EXTRA_ARGS & wait'
`

// The one node has no room for a replacement, so a handover would last until its limit.
func TestAPausedKubeletRunsAgainWhateverBecomesOfTheAgent(t *testing.T) {
	t.Parallel()
	// With the agent hung first, it is not the cancellation that ends the pause.
	const hang = "systemctl kill --signal=STOP bowout; shutdown -c; "
	for name, c := range map[string]struct {
		handover, fate string
		bySystemd, k0s bool
	}{
		"the shutdown is cancelled": {"30s", "shutdown -c", false, false},
		"killed":                    {"30s", hang + "systemctl kill --signal=KILL bowout", false, true},
		"stopped":                   {"12s", hang + "systemctl stop bowout", false, false},
		"hung":                      {"12s", hang + "true", true, true},
		"uninstalled": {"12s", hang + `systemctl disable bowout
			rm -r /usr/bin/bowout /run/bowout $(systemctl show --value -p FragmentPath bowout)
			systemctl kill --signal=KILL bowout; systemctl daemon-reload`, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t, 1)
			s.Host.Configure(lab.Settings{"handover": c.handover, "window": "10m", "stop-in-place": "never"})
			if c.k0s {
				s.Host.Write("/etc/systemd/system/kubelet.service.d/supervised.conf", supervised)
			}
			s.Boot()
			if c.k0s {
				s.Host.Must("sh", "-ec", lab.KubeletPID+`; echo $kubelet >/sys/fs/cgroup/system.slice/containerd.service/cgroup.procs`)
			}
			s.Expose("web", lab.WitnessPort)
			web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
			start := s.Host.Reboot()
			lab.Wait(t, "the eviction", web.Asked)
			if !s.Host.KubeletIsPaused() || len(s.Witnessed(start).Of("web", record.SIGTERM)) > 0 {
				t.Fatal("the kubelet was not paused for the eviction")
			}

			s.Host.Must("sh", "-ec", c.fate)
			s.WaitWitnessed(start, "web", record.Exit)
			if s.Host.KubeletIsPaused() {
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
	if text := strings.Join(strings.Fields(s.Host.Must("bowout", "check")), " "); !lab.HasLine(text, "no other node serves", "/sleeps", "/solo", "manifest --read-deployments") {
		t.Errorf("neither workload is known to bear two copies: %s", text)
	}
	s.LetKubeletsReadDeployments()
	checked := s.Host.Must("bowout", "check")
	if strings.Contains(checked, "warning") || strings.Count(checked, "\n") > 22 {
		t.Errorf("a protected node's check warns, or does not fit a screen:\n%s", checked)
	}
	start := time.Now()
	s.Host.Must("bowout", "drain", "--handover=30s", "--kubeconfig="+lab.KubeletKubeconfig)
	s.Witnessed(start).AssertSequence(t, "solo ready", "solo sigterm", "solo exit")
	if s.Host.KubeletIsPaused() {
		t.Error("the kubelet was left paused")
	}
}

func TestAStaticKubeProxyStopsBeforeMinHold(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"min-hold": "3s"})
	s.Boot()
	s.DeployAll(
		lab.Workload{Kind: lab.StaticPod, Name: "proxy", HostNetwork: true, Role: lab.Idle, Labels: map[string]string{"k8s-app": "kube-proxy"}},
		lab.Workload{Kind: lab.DaemonSet, Name: "cni", HostNetwork: true, Role: lab.Idle, PriorityClass: "system-node-critical"},
		lab.Workload{Name: "web", Stop: 3 * time.Second},
	)
	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	seen.AssertSequence(t, "web exit", "proxy sigterm", "proxy exit", "cni sigterm")
	if held := seen.Of("cni", record.SIGTERM)[0].At.Sub(seen.Of("proxy", record.Exit)[0].At); held < 3*time.Second {
		t.Errorf("the network went %s after the proxy", held)
	}
}
