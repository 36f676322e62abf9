package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/compat"
)

func TestTheSurgeOfAnEarlierReleaseOpensWhole(t *testing.T) {
	stored := compat.Sample(t, "e8a0bcc/annotations/surging.json")
	note, surging := surgeOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod", Annotations: map[string]string{"bowout.dev/surging": string(stored)}}})
	if !surging {
		t.Errorf("%+v is taken for no surge", note)
	}
	compat.WantWhole(t, "the annotation", stored, note)
}
