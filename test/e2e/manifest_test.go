//go:build lab

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// probePasses asks what the kubelet would ask for a probe.
func probePasses(t *testing.T, probe *corev1.Probe) bool {
	t.Helper()
	get := probe.HTTPGet
	url := "http://" + net.JoinHostPort(get.Host, get.Port.String()) + get.Path
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	lab.Must(t, err)
	reply, err := http.DefaultClient.Do(request)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

func TestManifestPodDrainsItsNodeWithItsOwnTokenAndMounts(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Replicas: 2, Stop: time.Second})
	db := s.Deploy(lab.Workload{Name: "db", Grace: 2 * time.Second})
	s.Protect(lab.Budget{Name: "db-budget", App: "db"})
	shipper := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "shipper", Stop: time.Second, Grace: 3 * time.Second})
	installChart(t, s, "metrics.port=19751", "settings.window=15s")
	agent := agentPod(t, s, s.Namespace)
	h := s.Node.BareHost(257)
	h.Write("/etc/systemd/logind.conf.d/99-kubelet.conf", "[Login]\nInhibitDelayMaxSec=10\n")
	runContainer(t, s, h, agent)
	h.Boot()
	pod, _ := podAndToken(t, s, agent)
	container := pod.Spec.Containers[0]
	lab.Wait(t, "both probes to pass, and logind to allow the window", func() bool {
		return probePasses(t, container.ReadinessProbe) && probePasses(t, container.LivenessProbe) && h.InhibitDelay() == 15*time.Second
	})
	if got := execInContainer(h, "check"); got.Code != 0 || !strings.Contains(got.Stdout, "db-budget") {
		t.Errorf("check in the pod exited with %d:\n%s", got.Code, got.Output)
	}

	h.Reboot()
	h.WaitDown()
	lab.AssertClean(t, web, db, shipper)
	lab.AssertOrder(t, db, shipper)
	lab.AssertUntouched(t, lab.Pods{agent})
	if again := s.Pods("shipper").On(s.Node); len(again) != 1 {
		t.Errorf("the DaemonSet had %d pods on the node, so the taint was missing", len(again))
	}
	h.Boot()
	lab.Wait(t, "the restore", s.Node.Restored)
	user := "system:serviceaccount:" + s.Namespace + ":" + pod.Spec.ServiceAccountName
	for _, r := range s.Requests(t, func(r lab.Request) bool { return r.User == user && r.Code == http.StatusForbidden }) {
		t.Errorf("the chart does not allow %s %s", r.Verb, r.URI)
	}
}

// The seal policy acts on the whole cluster, so this test runs alone.
func TestManifestSealKeepsEveryPodOffButBowoutsOwn(t *testing.T) {
	s := shared.Scene(t)
	s.Apply(t, manifestFile(t, s, "bowout.yaml"))
	agent := agentPod(t, s, "kube-system")
	wires := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "wires", TolerateAll: true})
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, lab.SealLabel, s.Node.State().Status.NodeInfo.BootID))

	s.Create(lab.Workload{Name: "homeless", Pinned: true, Edit: func(p *corev1.PodTemplateSpec) { p.Spec.SchedulerName = "none" }})
	lab.Wait(t, "a pod to bind", func() bool { return len(s.Pods("homeless")) == 1 })
	bind := func(node *lab.Node) error {
		return s.Client.CoreV1().Pods(s.Namespace).Bind(t.Context(), &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: s.Pods("homeless")[0].Name},
			Target:     corev1.ObjectReference{Kind: "Node", Name: node.Name},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	lab.Wait(t, "the seal to refuse a binding", func() bool { return lab.HasLine(fmt.Sprint(bind(s.Node)), "bowout has sealed it") })
	lab.Must(t, bind(s.Spare))

	for _, p := range []*lab.Pod{wires[0], agent} {
		lab.Must(t, s.Client.CoreV1().Pods(p.Namespace).Delete(t.Context(), p.Name, metav1.DeleteOptions{}))
		lab.Wait(t, p.Name+" to go", p.Gone)
	}
	agentPod(t, s, "kube-system")
	if n := len(s.Pods("wires").On(s.Node)); n != 1 {
		t.Errorf("a DaemonSet had %d pods on the sealed node", n)
	}
	s.Node.ReportReady("the-next-boot")
	lab.Wait(t, "the seal to lapse", func() bool { return len(s.Pods("wires").On(s.Node)) == 2 })
}
