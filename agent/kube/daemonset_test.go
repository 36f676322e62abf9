package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestADaemonSetWantsANodeThatItSelectsAndTolerates(t *testing.T) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", Labels: map[string]string{"pool": "a"}},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{
			{Key: "gpu", Effect: corev1.TaintEffectNoSchedule},
			{Key: "wish", Effect: corev1.TaintEffectPreferNoSchedule},
			{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule},
		}},
	}
	const tolerant = "tolerations: [{key: gpu, operator: Exists}]\n"
	terms := func(terms string) string {
		return tolerant + "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	const inA, inB = "{matchExpressions: [{key: pool, operator: In, values: [a]}]}", "{matchExpressions: [{key: pool, operator: In, values: [b]}]}"
	for spec, want := range map[string]bool{
		"":                                   false,
		tolerant:                             true,
		tolerant + "nodeSelector: {pool: a}": true,
		tolerant + "nodeSelector: {pool: b}": false,
		terms(inB):                           false,
		terms(inB + "," + inA):               true,
		terms("{matchExpressions: [{key: pool, operator: DoesNotExist}]}"):            false,
		terms("{matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}"):      true,
		terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [w1]}]}"): false,
	} {
		var pod corev1.PodSpec
		if err := yaml.UnmarshalStrict([]byte(spec), &pod); err != nil {
			t.Fatal(err)
		}
		if got := selectsNode(pod, node) && toleratesNode(pod, node); got != want {
			t.Errorf("got %t for %s", got, spec)
		}
	}
}
