//go:build lab

package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// inPlaceScene is a booted node that stops every pod in place.
func inPlaceScene(t *testing.T, settings lab.Settings) *lab.RealScene {
	t.Helper()
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"stop-in-place": "always"})
	s.Host.Configure(settings)
	s.Boot()
	return s
}

func kubeletIsActive(h *lab.Host) bool {
	return h.Must("systemctl", "show", "--value", "-p", "ActiveState", "kubelet") == "active"
}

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

// deployWithVolume gives a workload a local volume and a subPath of it, and returns a count of their mounts.
func deployWithVolume(t *testing.T, s *lab.RealScene, w lab.Workload) (mounts func() int) {
	t.Helper()
	s.Host.Write("/srv/data/file", "")
	s.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv/data}
  claimRef: {namespace: %[1]s, name: data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: %[1]s, name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}, volumeName: %[1]s}
`, s.Namespace, s.Node.Name))
	w.Edit = func(pod *corev1.PodTemplateSpec) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "data", MountPath: "/file", SubPath: "file"}}
	}
	s.Deploy(w)
	mounts = func() int { return strings.Count(s.Host.Must("cat", "/proc/1/mountinfo"), "/srv/data") }
	if mounts() < 2 {
		t.Fatal("the volume and its subPath are not both mounted")
	}
	return mounts
}

func TestAVolumeIsUnmountedAndACancellationBringsThePodBack(t *testing.T) {
	s := inPlaceScene(t, nil)
	mounts := deployWithVolume(t, s, lab.Workload{Name: "db"})
	s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs", Stop: lab.Never, Grace: 20 * time.Second})

	start := s.Host.Reboot()
	s.WaitWitnessed(start, "logs", record.SIGTERM)
	lab.Wait(t, "the unmount", func() bool { return mounts() == 0 })
	if kubeletIsActive(s.Host) {
		t.Error("the kubelet runs")
	}
	s.Host.Must("shutdown", "-c")
	s.WaitWitnessed(start, "db", record.Ready)
	if mounts() == 0 {
		t.Error("the pod runs without its volume")
	}
	lab.Wait(t, "the guard to go", func() bool { return s.Host.Must("systemctl", "list-units", "--no-legend", "bowout-guard-*") == "" })
}

func TestTheKubeletComesBackWhateverBecomesOfTheAgent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ window, fate string }{
		// This window outlasts the test, so it is the next process that starts the kubelet.
		"killed": {"10m", "systemctl kill --signal=STOP bowout; shutdown -c; systemctl kill --signal=KILL bowout"},
		"hung and then uninstalled": {"12s", `systemctl kill --signal=STOP bowout; shutdown -c; systemctl disable bowout
			rm -r /usr/bin/bowout /run/bowout $(systemctl show --value -p FragmentPath bowout)
			systemctl kill --signal=KILL bowout; systemctl daemon-reload`},
	} {
		t.Run(name, func(t *testing.T) {
			s := inPlaceScene(t, lab.Settings{"window": c.window})
			s.Deploy(lab.Workload{Name: "web", Stop: 3 * time.Second})
			start := s.Host.Reboot()
			s.WaitWitnessed(start, "web", record.SIGTERM)
			if kubeletIsActive(s.Host) {
				t.Fatal("the kubelet runs")
			}
			s.Host.Must("sh", "-ec", c.fate)
			s.WaitWitnessed(start, "web", record.Ready)
		})
	}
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
