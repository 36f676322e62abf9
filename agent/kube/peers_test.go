package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodeHasNeverBeenReadyOnlyIfItIsAsItRegistered(t *testing.T) {
	created := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		status  corev1.ConditionStatus
		changed time.Duration
		tainted *metav1.Time
		want    string
	}{
		"as its kubelet registered it": {corev1.ConditionFalse, -time.Second, nil, ""},
		"failed later":                 {corev1.ConditionFalse, time.Minute, nil, "NotReady"},
		"failed at once":               {corev1.ConditionFalse, time.Second, new(metav1.NewTime(created)), "NotReady"},
		"fallen silent":                {corev1.ConditionUnknown, time.Second, nil, "NotReady"},
	} {
		var n corev1.Node
		n.CreationTimestamp, n.Status.NodeInfo.BootID = metav1.NewTime(created), "boot"
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule, TimeAdded: c.tainted}}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: c.status, LastTransitionTime: metav1.NewTime(created.Add(c.changed))}}
		if got := newPeerReader("", "").read(&n).Out(); got != c.want {
			t.Errorf("%s: it is out as %q, want %q", name, got, c.want)
		}
	}
}

func TestTheZoneIsReadFromTheLabelThatIsSet(t *testing.T) {
	var n corev1.Node
	n.Labels = map[string]string{corev1.LabelTopologyZone: "a", "example.com/rack": "7", "off": "x"}
	for label, want := range map[string]string{"": "a", "example.com/rack": "7", "off": ""} {
		if got := newPeerReader("", label).read(&n).Zone; got != want {
			t.Errorf("%q: got %q, want %q", label, got, want)
		}
	}
}
