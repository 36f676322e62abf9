//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/test/lab"
)

func tolerantDaemon() lab.Workload {
	return lab.Workload{Kind: lab.DaemonSet, Name: "tolerant", Stop: stopTime, TolerateAll: true}
}

// slowNetwork keeps the host up for long enough that earlier tiers could be recreated.
func slowNetwork() lab.Workload {
	w := cniPlugin()
	w.Stop = quietPeriod
	return w
}

func awaitReturn(t *testing.T, s *lab.Scene, apps ...string) {
	t.Helper()
	for _, app := range apps {
		lab.Wait(t, app+" to run again", func() bool { return len(s.Pods(app).On(s.Node).Where((*lab.Pod).Running)) == 1 })
	}
}

func TestTheTaintKeepsDaemonSetPodsDownUntilTheNextBoot(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
	tolerant, wires := s.Deploy(tolerantDaemon()), s.Deploy(slowNetwork())
	h := bootNodeAsOperator(s, nil)

	rebootNode(h)
	mustBeEvicted(t, shipper, tolerant, wires)
	taint := s.Node.First("the taint", func(n lab.NodeState) bool { return n.Has(lab.DrainingTaint) })
	if taint.Version < web[0].History().Version || taint.Version > shipper[0].History().Version {
		t.Error("the taint did not come between the workloads and the DaemonSets")
	}
	if plain, all := len(s.Pods("shipper").On(s.Node)), len(s.Pods("tolerant").On(s.Node)); plain != 1 || all > 2 {
		t.Errorf("the plain DaemonSet has had %d pods here, want 1; the tolerant one %d, want at most 2", plain, all)
	}

	h.Boot()
	awaitReturn(t, s, "shipper", "tolerant", "wires")
	h.WaitJournal("3 of 3", "came back")
}

func TestWithNoTaintAndNoSealPolicyReplacementsAreNeitherChasedNorWaitedFor(t *testing.T) {
	s := scene(t)
	shipper, wires := s.Deploy(logShipper()), s.Deploy(slowNetwork())
	h := bootNode(s, nil)

	rebootNode(h)
	mustBeEvicted(t, shipper, wires)
	pods := s.Pods("shipper")
	if len(pods) != 2 {
		t.Fatalf("the DaemonSet has had %d pods, want the first and one replacement", len(pods))
	}
	lab.AssertUntouched(t, pods[1:])
}

func TestTheSealKeepsEvenTolerantPodsDownAndLapsesWithNoAgent(t *testing.T) {
	s := scene(t)
	policy, err := os.ReadFile(filepath.Join(s.Env.Repo, "packaging/kubernetes/seal-policy.yaml"))
	lab.Must(t, err)
	// A copy that binds this namespace alone leaves the other tests without the policy.
	s.Apply(t, strings.ReplaceAll(string(policy), ": bowout-seal", ": seal-"+s.Namespace)+
		"  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+s.Namespace+"}}}\n")
	pods := slices.Concat(s.Deploy(logShipper()), s.Deploy(tolerantDaemon()), s.Deploy(slowNetwork()))
	awaitSealPolicy(t, s)
	h := bootNode(s, nil)

	rebootNode(h)
	mustBeEvicted(t, pods)
	for _, pod := range pods {
		if count := len(s.Pods(pod.App).On(s.Node)); count != 1 {
			t.Errorf("%s came back to the node that was going down", pod.App)
		}
	}
	lab.Spawn(t, nil, "systemctl", "--root", h.Root, "disable", "bowout").Succeed()
	h.PowerOn()
	s.Node.ReportReady(h.BootID)
	awaitReturn(t, s, "shipper", "tolerant", "wires")
}

// awaitSealPolicy seals the spare node, and waits until the API server refuses to bind to it.
func awaitSealPolicy(t *testing.T, s *lab.Scene) {
	t.Helper()
	s.Spare.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, lab.SealLabel, s.Spare.State().Status.NodeInfo.BootID))
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Target: corev1.ObjectReference{Kind: "Node", Name: s.Spare.Name}}
	lab.Wait(t, "the seal policy to take effect", func() bool {
		err := s.Client.CoreV1().Pods(s.Namespace).Bind(t.Context(), binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "sealed")
	})
}

func TestDeadPodsAreClearedOnRequestAndJobHistoryIsKept(t *testing.T) {
	s := scene(t)
	s.Apply(t, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: backup, namespace: %s}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: backup}}
    spec: {nodeName: %s, restartPolicy: Never, containers: [{name: main, image: lab.invalid/app}]}
`, s.Namespace, s.Node.Name))
	awaitReturn(t, s, "backup")
	job, bare, web := s.Pods("backup"), s.Deploy(barePod()), s.Deploy(webApp(2))
	fail := func(pod *lab.Pod, reason, message string) {
		_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"status":{"phase":"Failed","reason":%q,"message":%q}}`, reason, message), metav1.PatchOptions{}, "status")
		lab.Must(t, err)
	}
	for _, pod := range []*lab.Pod{web[0], job[0], bare[0]} {
		fail(pod, "Terminated", "Pod was terminated in response to imminent node shutdown.")
	}
	fail(web[1], "Evicted", "The node was low on resource: memory.")

	agent := s.Node.StartAgent(nil)
	lab.Consistently(t, quietPeriod, "dead pods stay by default", web.Untouched)
	agent.Kill()
	s.Node.StartAgent(lab.Settings{"clear-dead-pods": "true"})
	lab.Wait(t, "the dead pod to go", web[:1].Gone)
	lab.Consistently(t, quietPeriod, "the others stay", slices.Concat(web[1:], job, bare).Untouched)
}
