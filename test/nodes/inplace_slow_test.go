//go:build lab && slow

package nodes

import (
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func kubeletDropIn(h *lab.Host, text string) {
	h.Write("/etc/systemd/system/kubelet.service.d/test.conf", text)
	h.Must("systemctl", "daemon-reload")
}

func TestHooksAndSidecarsRunInPlaceThoughAHookAndAPausedKubeletHang(t *testing.T) {
	s := inPlaceScene(t, nil)
	workloads := []lab.Workload{
		{Name: "exec", PreStop: lab.ExecHook(time.Second), Stop: time.Second, Sidecars: []string{"first", "second"}},
		{Name: "http", PreStop: lab.HTTPHook(time.Second)},
		{Name: "sleep", PreStop: lab.SleepHook(2 * time.Second)},
		{Name: "stuck", PreStop: lab.ExecHook(time.Hour), Grace: 3 * time.Second},
	}
	for _, w := range workloads {
		s.Create(w)
	}
	for _, w := range workloads {
		s.WaitRunning(w)
	}
	// Neither the stop's hang nor a runtime that is part of the kubelet's unit may matter.
	s.Host.Write("/etc/systemd/system/containerd.service.d/test.conf", "[Unit]\nPartOf=kubelet.service\n")
	kubeletDropIn(s.Host, "[Service]\nExecStop=/bin/sleep 1h\nTimeoutStopSec=1h\n")
	s.Host.Must("systemctl", "kill", "--signal=STOP", "kubelet")

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	seen.AssertSequence(t, "exec prestop", "exec prestop-done", "exec sigterm", "exec exit", "second sigterm", "second exit", "first sigterm")
	seen.AssertSequence(t, "http prestop", "http prestop-done", "http sigterm", "sleep sigterm")
	seen.AssertSequence(t, "stuck prestop", "stuck sigterm", "stuck exit")
	s.Host.WaitJournal("stuck-", "preStop hook did not succeed", "had not ended")
}

func TestWithAWrongSocketTheKubeletRunsOnAndPodsAreEvicted(t *testing.T) {
	s := inPlaceScene(t, lab.Settings{"runtime-socket": "/run/wrong.sock"})
	web := s.Deploy(lab.Workload{Name: "web", PreStop: lab.ExecHook(time.Second)})
	start := s.Host.Reboot()
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "web prestop", "web sigterm", "web exit")
	s.Host.WaitJournal("there is no socket at /run/wrong.sock")
	if !web.Asked() {
		t.Error("the pod was not evicted")
	}
}

func TestARuntimeThatHangsInMidDrainCostsNoPodItsTurn(t *testing.T) {
	s := inPlaceScene(t, nil)
	s.Deploy(lab.Workload{Name: "web", Stop: lab.Never, Grace: 4 * time.Second})
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs", Stop: time.Second})
	start := s.Host.Reboot()
	s.WaitWitnessed(start, "web", record.SIGTERM)
	s.Host.Must("systemctl", "kill", "--kill-whom=main", "--signal=STOP", "containerd")
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "web sigterm", "logs sigterm", "logs exit")
	if journal := s.Host.Journal(); !lab.HasLine(journal, "web-", "killed") || strings.Contains(journal, "unconfirmed") {
		t.Error("web was not seen to be killed, or an exit was missed")
	}
}

func TestWhereTheRuntimeDiesWithTheKubeletPodsStopInOrderBySignals(t *testing.T) {
	s := inPlaceScene(t, nil)
	s.Deploy(lab.Workload{Name: "web", PreStop: lab.ExecHook(time.Second), Stop: 2 * time.Second, Sidecars: []string{"proxy"}})
	s.Deploy(lab.Workload{Name: "deaf", Stop: lab.Never, Grace: 3 * time.Second})
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs"})
	s.Host.RunLikeK3s()

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	seen.AssertSequence(t, "web sigterm", "web exit", "proxy sigterm", "logs sigterm", "logs exit")
	s.Host.WaitJournal("stops with kubelet.service", "no preStop hook runs")
	s.Host.WaitJournal("deaf-", "killed")
}

func TestAShutdownThatSkipsLogindStopsPodsInPlaceAndTheKubeletStaysStopped(t *testing.T) {
	s := inPlaceScene(t, lab.Settings{"window": "12s"})
	s.Deploy(lab.Workload{Name: "web", PreStop: lab.ExecHook(time.Second), Stop: 2 * time.Second})
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs"})
	// This keeps the shutdown going until the guard's time has come, which shows as its second sleep.
	s.Host.Write("/usr/local/bin/await-guard", `cd /sys/fs/cgroup/system.slice/bowout-guard-*.service
		until for pid in $(cat cgroup.procs); do tr '\0' ' ' </proc/$pid/cmdline; echo; done | grep -qx 'sleep 5 '; do sleep 0.2; done`)
	s.Host.Must("systemd-run", "--unit=slow", "--remain-after-exit", "-p", "Before=bowout.service", "-p", "ExecStop=/bin/sh /usr/local/bin/await-guard", "true")

	start := time.Now()
	s.Host.Run("systemctl", "start", "--no-block", "reboot.target")
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "web prestop", "web sigterm", "web exit", "logs sigterm", "logs exit")
	s.Host.WaitJournal("web-", "in place")
	if starts := strings.Count(s.Host.UnitJournal("kubelet"), "Started kubelet.service"); starts != 1 {
		t.Errorf("the kubelet started %d times", starts)
	}
}
