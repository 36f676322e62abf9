//go:build lab

package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/test/lab"
)

func TestAKubeletCanMarkAPodAsDisruptedAndConfirmItsStop(t *testing.T) {
	s := scene(t)
	name := s.Deploy(lab.Workload{Name: "web", Stop: time.Minute, Grace: time.Minute})[0].Name
	read := func() *corev1.Pod {
		pod, err := callAs(t, s, s.Node.Operator()).CoreV1().Pods(s.Namespace).Get(t.Context(), name, metav1.GetOptions{})
		lab.Must(t, err)
		return pod
	}
	client := kube.New(kube.Options{Kubeconfig: s.Node.KubeconfigFile(s.Node.Kubelet())})
	confirm := pass.Stop{UID: string(read().UID), Namespace: s.Namespace, Name: name, Confirm: true}
	if got := client.Stop(t.Context(), confirm); got.Kind != pass.NotStopping {
		t.Errorf("before the delete, got %+v", got)
	}

	deleted := client.Stop(t.Context(), pass.Stop{UID: confirm.UID, Namespace: s.Namespace, Name: name, Grace: time.Minute, Delete: true})
	if conditions := read().Status.Conditions; !slices.ContainsFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }) {
		t.Errorf("the delete got %+v, and left the conditions %v", deleted, conditions)
	}
	if got := client.Stop(t.Context(), confirm); got.Kind != pass.Accepted {
		t.Errorf("after the delete, got %+v", got)
	}
}
