//go:build lab

package e2e

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

func TestAPassingFailureIsRetriedAndHoldsUpNoOtherPod(t *testing.T) {
	s := scene(t)
	p := s.Proxy()
	faults := []struct {
		app, says string
		answer    http.HandlerFunc
		pods      lab.Pods
		rule      *lab.Rule
	}{
		{app: "throttled", says: "overloaded", answer: lab.Overloaded(time.Second)},
		{app: "internal", says: "etcd hiccup", answer: lab.Failure(500, metav1.StatusReasonInternalError, "etcd hiccup")},
		{app: "unavailable", says: "shutting down", answer: lab.Failure(503, metav1.StatusReasonServiceUnavailable, "shutting down")},
		{app: "denied", says: "forbidden", answer: lab.Failure(403, metav1.StatusReasonForbidden, "a webhook denied it")},
	}
	for i := range faults {
		f := &faults[i]
		f.pods, f.rule = s.Deploy(lab.Workload{Name: f.app}), p.Answer(lab.Evictions(f.app), f.answer)
	}
	web := s.Deploy(webApp(2))
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	h.Reboot()
	lab.Wait(t, "the other pods to go", web.Gone)
	for _, f := range faults {
		lab.Wait(t, "a second try for "+f.app, func() bool { return f.rule.Hits() >= 2 })
		lab.AssertUntouched(t, f.pods)
		f.rule.Remove()
	}
	h.WaitDown()
	for _, f := range faults {
		mustBeEvicted(t, f.pods)
		mustSay(t, h.Journal(), f.pods[0].Name, f.says)
	}
}

func TestAPodThatMayNeverBeEvictedIsDeletedInTime(t *testing.T) {
	s := scene(t)
	p := s.Proxy()
	p.Answer(lab.Evictions("denied"), lab.Failure(403, metav1.StatusReasonForbidden, "a webhook denied it"))
	// The refusal must come before the last safe moment, and the exit within a grace of it. Both spans allow for a lab that stalls.
	denied := s.Deploy(lab.Workload{Name: "denied", Stop: stopTime, Grace: 15 * time.Second})
	h := bootNode(s, lab.Settings{"api-server": p.URL, "window": "28s"})

	rebootNode(h)
	lab.AssertClean(t, denied)
	mustSay(t, h.Journal(), denied[0].Name, "overriding", "a webhook denied it")
}

func TestAPodInATerminatingNamespaceIsDeletedAtOnce(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	// After a real deletion, the namespace controller would race bowout to the pod.
	p := s.Proxy()
	p.Answer(lab.Evictions("web"), lab.Failure(403, metav1.StatusReasonForbidden, "the namespace is being terminated",
		metav1.StatusCause{Type: corev1.NamespaceTerminatingCause}))
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	rebootNode(h)
	lab.AssertClean(t, web)
	mustSay(t, h.Journal(), web[0].Name, "namespace is terminating")
	mustNotSay(t, h.Journal(), "overriding")
}
