//go:build lab

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// These tests run alone: claims belong to the whole cluster, and the manifest grants something to every kubelet.

const (
	slotClaimLabel = "bowout.dev/turn"
	slotClaimKey   = "bowout.dev/slot"
)

// letKubeletsSeeNodes applies `bowout manifest` until the test ends.
func letKubeletsSeeNodes(t *testing.T, s *lab.Scene, node *lab.Node) {
	t.Helper()
	kubelet := callAs(t, s, node.Kubelet())
	s.Apply(t, node.Command(nil, "manifest").Succeed())
	lab.Wait(t, "the grant to take effect", func() bool {
		_, err := kubelet.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err == nil
	})
}

// onKubeletsCredentials returns the settings of an agent that drains for a deadlock.
func onKubeletsCredentials(node *lab.Node, slots int) lab.Settings {
	return lab.Settings{"kubeconfig": node.KubeconfigFile(node.Kubelet()), "conditions": deadlock, "condition-slots": fmt.Sprint(slots)}
}

// leaveSlotClaim writes what an agent would have left behind.
func leaveSlotClaim(node *lab.Node, label string, limit int, admitted bool) {
	claim := fmt.Sprintf(`{"token":"left","limit":%d,"admitted":%t}`, limit, admitted)
	node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%q},"annotations":{%q:%q}}}`, slotClaimLabel, label, slotClaimKey, claim))
}

func hasSlotClaim(node *lab.Node) bool {
	state := node.State()
	return state.Annotations[slotClaimKey] != "" || state.Labels[slotClaimLabel] == "condition"
}

func awaitNoSlotClaim(t *testing.T, node *lab.Node) {
	t.Helper()
	lab.Wait(t, "the claim of "+node.Name+" to go", func() bool { return !hasSlotClaim(node) })
}

func writesSlotClaim(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body) // a request that breaks off is no write
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r.Method == http.MethodPatch && bytes.Contains(body, []byte(`"add","path":"/metadata/annotations/bowout.dev~1slot"`))
}

func TestAClaimThatACrashLeftIsJudgedAgainUnlessItWasAdmitted(t *testing.T) {
	s := shared.Scene(t)
	node, other := s.Node, s.Spare
	letKubeletsSeeNodes(t, s, node)

	// The other's limit is the smaller.
	leaveSlotClaim(node, "condition", 3, false)
	leaveSlotClaim(other, "condition", 1, true)
	node.SetCondition(deadlock, corev1.ConditionTrue)
	agent := node.StartAgent(onKubeletsCredentials(node, 3))
	agent.WaitOutput("waits for a slot held by", other.Name)
	awaitNoSlotClaim(t, node)
	withdrawn := node.State().Version
	lab.Consistently(t, quietPeriod, "a node that waits makes no claim", func() bool {
		return !slices.ContainsFunc(node.States(), func(n lab.NodeState) bool {
			return n.Spec.Unschedulable || n.Version > withdrawn && n.Annotations[slotClaimKey] != ""
		})
	})
	agent.Kill()

	// The racer comes first by name, and a reboot's claim holds the label.
	leaveSlotClaim(node, "a-reboot", 1, true)
	leaveSlotClaim(other, "condition", 1, false)
	agent = node.StartAgent(onKubeletsCredentials(node, 1))
	lab.Wait(t, "the cordon", node.Cordoned)
	node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitNoSlotClaim(t, node)
	if label := node.State().Labels[slotClaimLabel]; label != "a-reboot" {
		t.Errorf("the reboot's label is now %q", label)
	}
	agent.Kill()

	// A claim goes even if nothing calls for it any more, or no agent is left to free it.
	leaveSlotClaim(node, "condition", 1, false)
	node.StartAgent(lab.Settings{"kubeconfig": node.KubeconfigFile(node.Kubelet())})
	awaitNoSlotClaim(t, node)
	other.Command(nil, "restore", other.Name).Succeed()
	awaitNoSlotClaim(t, other)
}
