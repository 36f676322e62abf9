package kube

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/model"
)

func TestOnlyASIGKILLInThePodsStopCountsAsKilled(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		ended         corev1.ContainerStateTerminated
		killed, known bool
	}{
		"clean":         {corev1.ContainerStateTerminated{}, false, true},
		"killed":        {corev1.ContainerStateTerminated{ExitCode: 137, FinishedAt: metav1.NewTime(now)}, true, true},
		"out of memory": {corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}, false, true},
		"not found":     {corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}, false, false},
		"long before":   {corev1.ContainerStateTerminated{ExitCode: 137, FinishedAt: metav1.NewTime(now.Add(-time.Hour))}, false, false},
	} {
		var p corev1.Pod
		p.DeletionTimestamp = new(metav1.NewTime(now))
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{}, {State: corev1.ContainerState{Terminated: &c.ended}}}
		if pod := podOf(&p); pod.Killed != c.killed || pod.HasExitCode != c.known || c.known && pod.ExitCode != int(c.ended.ExitCode) {
			t.Errorf("%s: %+v", name, pod)
		}
	}
}

func TestAPodSharesMountsOnlyThroughAHostPath(t *testing.T) {
	for want, source := range map[bool]corev1.VolumeSource{true: {HostPath: &corev1.HostPathVolumeSource{}}, false: {EmptyDir: &corev1.EmptyDirVolumeSource{}}} {
		pod := podOf(&corev1.Pod{Spec: corev1.PodSpec{
			Volumes:    []corev1.Volume{{Name: "v", VolumeSource: source}},
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPropagation: new(corev1.MountPropagationBidirectional)}}}},
		}})
		if pod.SharesMounts != want {
			t.Errorf("%+v gives %t", source, pod.SharesMounts)
		}
	}
}

func TestMarksAreReadAsTheirReadersDo(t *testing.T) {
	for value, excluded := range map[string]bool{"true": true, "": true, "bad-nic": true, "false": false, "0": false} {
		var n corev1.Node
		n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: value, recordKey: ""}
		n.Spec.Taints = []corev1.Taint{{Key: taintKey, Effect: corev1.TaintEffectPreferNoSchedule}}
		got := nodeOf(&n)
		if got.Marks.Excluded != excluded || excludeLabel(got.Marks) != value || got.Marks.Tainted || len(got.Shape.Blank) > 0 {
			t.Errorf("%q: %+v", value, got)
		}
	}
}

func TestABareCordonRestsOnNoAnnotation(t *testing.T) {
	from := model.Node{Marks: model.Marks{Record: "record"}}
	if patch := string(marksPatch(&from, model.Marks{Record: "record", Cordoned: true}).encode()); strings.Contains(patch, "annotations") {
		t.Errorf("got %s, want a patch that names no annotation", patch)
	}
}

func TestAPodThatExitedCleanlyInTheKubeletsShutdownIsDeadToo(t *testing.T) {
	for message, want := range map[string]bool{
		"Pod was terminated in response to imminent node shutdown.": true,
		"The node was low on resource: memory.":                     false,
	} {
		pod := podOf(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded, Conditions: []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, Message: message,
		}}}})
		if pod.KilledByShutdown != want {
			t.Errorf("%q: killed by a shutdown is %t", message, pod.KilledByShutdown)
		}
	}
}

func TestDrainsAndRebootsAgreeOnWhatIsControlPlane(t *testing.T) {
	for label, want := range map[string]bool{
		"node-role.kubernetes.io/control-plane": true, "node-role.kubernetes.io/master": true, "node-role.kubernetes.io/etcd": true,
		"node.kubernetes.io/microk8s-controlplane": true, "node.kubernetes.io/microk8s-worker": false, "node-role.kubernetes.io/worker": false,
	} {
		got := nodeOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label: ""}}})
		if got.ControlPlane != want || got.Peer.ControlPlane != want {
			t.Errorf("%s: got %t for drains and %t for reboots, want %t", label, got.ControlPlane, got.Peer.ControlPlane, want)
		}
	}
}

func TestAVolumeWithNoClaimCountsIfItMustBeUnmounted(t *testing.T) {
	for want, source := range map[bool]corev1.VolumeSource{true: {NFS: &corev1.NFSVolumeSource{}}, false: {Secret: &corev1.SecretVolumeSource{}}} {
		var pod model.Pod
		if readVolumes(&pod, &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: source}}}}); pod.HasVolumes() != want {
			t.Errorf("a pod with %s has volumes: %t", &source, !want)
		}
	}
}
