//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// withVolume gives a workload a bound CSI volume, and returns the name under which a kubelet lists it in use.
func withVolume(t *testing.T, s *lab.Scene, w *lab.Workload) string {
	t.Helper()
	name := s.Namespace + "-" + w.Name
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	_, err := s.Client.CoreV1().PersistentVolumes().Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: s.Namespace, Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: name}},
		},
	}, metav1.CreateOptions{})
	lab.Must(t, err)
	_, err = s.Client.CoreV1().PersistentVolumeClaims(s.Namespace).Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	lab.Must(t, err)
	w.Edit = func(p *corev1.PodTemplateSpec) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}}}
	}
	return "kubernetes.io/csi/disks.example.com^" + name
}

func reportVolumesInUse(t *testing.T, node *lab.Node, names ...string) {
	t.Helper()
	list, err := json.Marshal(names)
	lab.Must(t, err)
	node.Patch(fmt.Sprintf(`{"status":{"volumesInUse":%s}}`, list), "status")
}

// deployWithVolume deploys a StatefulSet pod whose volume stays in use until the test says otherwise.
func deployWithVolume(t *testing.T, s *lab.Scene) lab.Pods {
	t.Helper()
	app := lab.Workload{Kind: lab.StatefulSet, Name: "db", Stop: stopTime}
	reportVolumesInUse(t, s.Node, withVolume(t, s, &app))
	return s.Deploy(app)
}

func TestTheCSIPluginAndTheHostStayUntilVolumesAreUnmounted(t *testing.T) {
	s := scene(t)
	db, disks := deployWithVolume(t, s), s.Deploy(csiPlugin())
	h := bootNode(s, nil)

	h.Reboot()
	lab.Wait(t, "the pod to go", db.Gone)
	lab.Consistently(t, quietPeriod, "the CSI plugin and the host run", func() bool { return disks.Untouched() && h.Up() })
	reportVolumesInUse(t, s.Node)
	h.WaitDown()
	lab.AssertClean(t, db, disks)
}

func TestTheVolumeOfAPodThatStaysIsNotWaitedFor(t *testing.T) {
	s := scene(t)
	app := lab.Workload{Kind: lab.DaemonSet, Name: "keeper", Labels: map[string]string{"bowout.dev/tier": "skip"}}
	reportVolumesInUse(t, s.Node, withVolume(t, s, &app))
	keeper, disks, web := s.Deploy(app), s.Deploy(csiPlugin()), s.Deploy(webApp(1))
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertClean(t, web)
	lab.AssertUntouched(t, keeper, disks)
}
