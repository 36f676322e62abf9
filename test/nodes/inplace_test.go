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
