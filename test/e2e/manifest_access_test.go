//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/test/lab"
)

// A caller tries writes as dry runs, which pass through admission and change nothing.
type caller struct {
	*lab.Client

	t          *testing.T
	kubeconfig string
}

func callAs(t *testing.T, s *lab.Scene, id lab.Identity) caller {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	lab.Must(t, os.WriteFile(path, []byte(s.Kubeconfig(t, s.Server, id)), 0o600))
	config, err := clientcmd.BuildConfigFromFlags("", path)
	lab.Must(t, err)
	config.QPS = -1
	return caller{lab.NewClient(t, config), t, path}
}

func (c caller) patch(node *lab.Node, patch string, subresource ...string) error {
	_, err := c.CoreV1().Nodes().Patch(c.t.Context(), node.Name, types.StrategicMergePatchType, []byte(patch),
		metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, subresource...)
	return err
}

func (c caller) remove(p *lab.Pod) error {
	return c.CoreV1().Pods(p.Namespace).Delete(c.t.Context(), p.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
}

func (c caller) patchStatus(p *lab.Pod, patch string) error {
	_, err := c.CoreV1().Pods(p.Namespace).Patch(c.t.Context(), p.Name, types.StrategicMergePatchType, []byte(patch),
		metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
	return err
}

func (c caller) evict(p *lab.Pod) error {
	return c.CoreV1().Pods(p.Namespace).EvictV1(c.t.Context(), &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	})
}

func (c caller) assertConfined(s *lab.Scene) {
	t := c.t
	t.Helper()
	const (
		cordon    = `{"spec":{"unschedulable":true}}`
		condition = `{"status":{"conditions":[{"type":"Drained","status":"True"}]}}`
		disrupted = `{"status":{"conditions":[{"type":"DisruptionTarget","status":"True"}]}}`
		label     = `{"metadata":{"labels":{"pool":"secret"}}}`
		dedicated = `{"key":"dedicated","effect":"PreferNoSchedule"}`
	)
	mine, theirs := s.Deploy(lab.Workload{Name: "mine"})[0], s.Deploy(lab.Workload{Name: "theirs", On: s.Spare})[0]
	s.Node.Patch(`{"spec":{"taints":[` + dedicated + `]}}`)
	lab.Wait(t, "the policy to take effect", func() bool { return lab.HasLine(fmt.Sprint(c.patch(s.Spare, cordon)), "own Node") })
	_, secrets := c.CoreV1().Secrets(s.Namespace).List(t.Context(), metav1.ListOptions{})
	for what, try := range map[string]struct {
		err     error
		refusal string
	}{
		"set every mark": {c.patch(s.Node, fmt.Sprintf(
			`{"metadata":{"labels":{%q:"b",%q:"true"},"annotations":{%q:"{}"}},"spec":{"unschedulable":true,"taints":[%s,{"key":%q,"effect":"NoSchedule"}]}}`,
			lab.SealLabel, lab.BalancerLabel, lab.RecordAnnotation, dedicated, lab.DrainingTaint)), ""},
		"take a turn": {c.patch(s.Node, `{"metadata":{"labels":{"bowout.dev/turn":"t","bowout.dev/queue":"q"},"annotations":`+
			`{"bowout.dev/reboot":"{}","bowout.dev/reboot-request":"{}","bowout.dev/slot":"{}","bowout.dev/agent":"{}"}}}`), ""},
		"take another node's turn":    {c.patch(s.Spare, `{"metadata":{"labels":{"bowout.dev/turn":"t"}}}`), "own Node"},
		"set a condition":             {c.patch(s.Node, condition, "status"), ""},
		"delete its own node's pod":   {c.remove(mine), ""},
		"mark its own node's pod":     {c.patchStatus(mine, disrupted), ""},
		"mark another node's pod":     {c.patchStatus(theirs, disrupted), "own node"},
		"set a pod's other condition": {c.patchStatus(mine, condition), "DisruptionTarget"},
		"mark a pod as Ready":         {c.patchStatus(mine, `{"status":{"conditions":[{"type":"Ready","status":"True","reason":"r"}]}}`), "not Ready"},
		"mark a pod as Succeeded":     {c.patchStatus(mine, `{"status":{"phase":"Succeeded"}}`), "as Failed"},
		"set a pod's message":         {c.patchStatus(mine, `{"status":{"message":"m"}}`), "DisruptionTarget"},
		"label a pod":                 {c.patchStatus(mine, label), "DisruptionTarget"},
		"set another node's status":   {c.patch(s.Spare, condition, "status"), "own Node"},
		"add a foreign label":         {c.patch(s.Node, label), "own labels"},
		"add one through the status":  {c.patch(s.Node, label, "status"), "own labels"},
		"remove a foreign label":      {c.patch(s.Node, `{"metadata":{"labels":{"kubernetes.io/os":null}}}`), "own labels"},
		"remove a foreign taint":      {c.patch(s.Node, `{"spec":{"taints":null}}`), "own taint"},
		"delete another node's pod":   {c.remove(theirs), "own node"},
		"read Secrets":                {secrets, "forbidden"},
		// The security page lists this as a known gap. If it is ever refused, update that page.
		"evict another node's pod": {c.evict(theirs), ""},
	} {
		if (try.err == nil) != (try.refusal == "") || !strings.Contains(fmt.Sprint(try.err), try.refusal) {
			t.Errorf("%s: got %v, want the refusal %q", what, try.err, try.refusal)
		}
	}
	agent := kube.New(kube.Options{Kubeconfig: c.kubeconfig, NodeName: s.Node.Name})
	defer agent.Close()
	for _, change := range []pass.PodChange{pass.MarkNotReady, pass.MarkFailed, pass.RemoveObject} {
		for pod, want := range map[*lab.Pod]pass.AnswerKind{mine: pass.Accepted, theirs: pass.Forbidden} {
			if got := agent.WritePod(t.Context(), pass.WritePod{UID: string(pod.UID), Namespace: pod.Namespace, Name: pod.Name, Change: change}); got.Kind != want {
				t.Errorf("%s, for %s in the kubelet's place: got %+v, want %s", change, pod.Name, got, want)
			}
		}
	}
}

func TestManifestConfinesAPodsTokenToItsNode(t *testing.T) {
	s := scene(t)
	installChart(t, s, "settings.conditions=KernelDeadlock")
	pod, token := podAndToken(t, s, agentPod(t, s, s.Namespace))
	callAs(t, s, lab.Identity{Token: token}).assertConfined(s)

	unbound := strings.TrimSpace(s.Kubectl(t, "create", "token", "--namespace", s.Namespace, pod.Spec.ServiceAccountName))
	if err := callAs(t, s, lab.Identity{Token: unbound}).patch(s.Node, `{"spec":{"unschedulable":true}}`); !lab.HasLine(fmt.Sprint(err), "no node") {
		t.Errorf("a token that belongs to no pod got %v", err)
	}
}

// The manifest grants something to every kubelet, so this test runs alone.
func TestManifestForUnitsGivesBudgetsToKubeletsAndSlotsToAgents(t *testing.T) {
	s := shared.Scene(t)
	s.Apply(t, manifestFile(t, s, "unit-rbac.yaml"))
	agent := lab.Identity{User: "bowout:" + s.Node.Name, Groups: []string{"bowout:agents"}}
	callAs(t, s, agent).assertConfined(s)
	_, err := callAs(t, s, s.Node.Kubelet()).PolicyV1().PodDisruptionBudgets("").List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)
	_, err = callAs(t, s, s.Node.Kubelet()).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)

	s.Node.StartAgent(lab.Settings{"kubeconfig": s.Node.KubeconfigFile(agent), "conditions": "KernelDeadlock"})
	s.Node.SetCondition("KernelDeadlock", corev1.ConditionTrue)
	lab.Wait(t, "the drain", s.Pods("mine").On(s.Node).Gone)
	mustSay(t, s.Node.State().Annotations[slotClaimKey], `"admitted":true`)
	s.Node.SetCondition("KernelDeadlock", corev1.ConditionFalse)
	lab.Wait(t, "the restore, and the slot to be freed", func() bool {
		return s.Node.Restored() && !hasSlotClaim(s.Node)
	})
}
