//go:build lab

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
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

// listsOfAllNodes counts a node's requests for more than its own Node or the claims.
func listsOfAllNodes(node *lab.Node) int {
	return len(slices.DeleteFunc(node.Requests(), func(r lab.Request) bool {
		return r.Resource != "nodes" || r.Name != "" || !strings.Contains(r.URI, "limit=100")
	}))
}

func TestAgentsThatAllClaimAtOnceKeepTheLimitAndAllGetTheirTurn(t *testing.T) {
	const size, slots, withLeases = 10, 2, 1
	s := shared.EmptyScene(t)
	var fleet []*lab.Node
	for i := range size {
		fleet = append(fleet, s.AddNode(fmt.Sprintf("racer-%d", i)))
	}
	letKubeletsSeeNodes(t, s, fleet[0])
	// No claim is stored until every agent has found the slots free.
	proxy, arrived, all := s.Proxy(), atomic.Int32{}, make(chan struct{})
	proxy.Answer(writesSlotClaim, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == size {
			close(all)
		}
		select {
		case <-all:
			proxy.Forward(w, r)
		case <-r.Context().Done():
		}
	})
	for i, node := range fleet {
		settings := onKubeletsCredentials(node, slots)
		settings["api-server"] = proxy.URL
		if i >= size-withLeases {
			delete(settings, "kubeconfig")
		}
		node.StartAgent(settings)
	}
	for _, node := range fleet {
		node.SetCondition(deadlock, corev1.ConditionTrue)
	}

	for waiting := slices.Clone(fleet); len(waiting) > 0; {
		var out []*lab.Node
		lab.Wait(t, "every slot to be used, and the rest to withdraw", func() bool {
			out = slices.DeleteFunc(slices.Clone(waiting), func(n *lab.Node) bool { return !hasSlotClaim(n) })
			return len(out) == slots && out[0].Cordoned() && out[1].Cordoned()
		})
		for _, node := range out {
			node.SetCondition(deadlock, corev1.ConditionFalse)
			awaitRestore(t, node)
			awaitNoSlotClaim(t, node)
		}
		waiting = slices.DeleteFunc(waiting, func(n *lab.Node) bool { return slices.Contains(out, n) })
	}
	if most := mostOutAtOnce(fleet); most != slots {
		t.Errorf("%d nodes were out at once, with %d slots", most, slots)
	}
	lab.Wait(t, "the Lease to go", func() bool {
		return !strings.Contains(s.Kubectl(t, "get", "leases", "--namespace=kube-system"), "racer-")
	})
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

func TestAClaimSurvivesLostAnswersAndALateOneIsFreed(t *testing.T) {
	s := shared.Scene(t)
	letKubeletsSeeNodes(t, s, s.Node)
	proxy, writes := s.Proxy(), atomic.Int32{}
	// The answers to the claim and to its admission are lost.
	proxy.Answer(func(r *http.Request) bool { return writesSlotClaim(r) && writes.Add(1) <= 2 }, func(w http.ResponseWriter, r *http.Request) {
		proxy.Forward(httptest.NewRecorder(), r)
		lab.Failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "no answer")(w, r)
	})
	settings := onKubeletsCredentials(s.Node, 1)
	settings["api-server"] = proxy.URL
	agent := s.Node.StartAgent(settings)

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	cordon := s.Node.First("the cordon", func(n lab.NodeState) bool { return n.Spec.Unschedulable })
	mustSay(t, cordon.Annotations[slotClaimKey], `"admitted":true`)
	agent.WaitOutput("slot-failed", "no answer")
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitNoSlotClaim(t, s.Node)

	leaveSlotClaim(s.Node, "condition", 1, false)
	awaitNoSlotClaim(t, s.Node)
}

func TestWithNoLeaseAConditionWaitsForTheGrantAndThenForTheFirstReleaseToGo(t *testing.T) {
	s := shared.Scene(t)
	settings := onKubeletsCredentials(s.Node, 1)
	check := func() string { return s.Node.Command(settings, "check").Wait().Stdout }
	s.Spare.SetCondition("ShutdownProtected", corev1.ConditionTrue) // with no stamp, as the first release writes it

	agent := s.Node.StartAgent(settings)
	agent.WaitOutput("slot-forbidden", "bowout manifest")
	mustSay(t, check(), "list/watch all nodes")
	letKubeletsSeeNodes(t, s, s.Node)
	mustSay(t, check(), "first release")

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	agent.WaitOutput("slot-forbidden", s.Spare.Name, "first release")
	lab.Wait(t, "another try", func() bool {
		return slices.ContainsFunc(s.Node.Requests(), func(r lab.Request) bool { return r.Verb == "get" && r.Name == s.Spare.Name })
	})
	if lists := listsOfAllNodes(s.Node); lists != 1 || hasSlotClaim(s.Node) || s.Node.Cordoned() {
		t.Errorf("want one list of all Nodes, no claim and no cordon; got %d, %t and %t", lists, hasSlotClaim(s.Node), s.Node.Cordoned())
	}
	s.Spare.StartAgent(nil)
	lab.Wait(t, "the cordon", s.Node.Cordoned)
}

func TestAnAgentWithALeaseDrainsThoughItCannotCountOrWriteClaims(t *testing.T) {
	s := shared.Scene(t)
	s.Spare.SetCondition("ShutdownProtected", corev1.ConditionTrue)
	proxy := s.Proxy()
	proxy.Answer(func(r *http.Request) bool { return r.URL.Query().Get("labelSelector") == slotClaimLabel },
		lab.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, `nodes is forbidden: User "u" cannot list resource "nodes"`))
	agent := s.Node.StartAgent(lab.Settings{"conditions": deadlock, "api-server": proxy.URL})
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the cordon, and a claim for reboots to count", func() bool { return s.Node.Cordoned() && hasSlotClaim(s.Node) })
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitNoSlotClaim(t, s.Node)
	agent.Kill()

	// The first release's policy does not know the label.
	proxy = s.Proxy()
	proxy.Answer(writesSlotClaim, lab.Failure(http.StatusForbidden, metav1.StatusReasonForbidden,
		"ValidatingAdmissionPolicy 'bowout-confine' with binding 'bowout-confine' denied request: bowout may change only its own labels"))
	s.Node.StartAgent(lab.Settings{"conditions": deadlock, "api-server": proxy.URL})
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the cordon", s.Node.Cordoned)

	// Its drain has no claim, so one that cannot see its Lease must wait.
	letKubeletsSeeNodes(t, s, s.Spare)
	s.Spare.SetCondition(deadlock, corev1.ConditionTrue)
	s.Spare.StartAgent(onKubeletsCredentials(s.Spare, 1)).WaitOutput("slot-forbidden", s.Node.Name, "no claim")
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	lab.Wait(t, "the other's cordon", s.Spare.Cordoned)
	lab.Wait(t, "the Lease to go", func() bool {
		return !strings.Contains(s.Kubectl(t, "get", "leases", "--namespace=kube-system"), s.Node.Name)
	})
}

func TestAHealthyNodeMakesOneRequestForSlots(t *testing.T) {
	s := shared.Scene(t)
	letKubeletsSeeNodes(t, s, s.Node)
	s.Node.StartAgent(onKubeletsCredentials(s.Node, 1))
	s.Spare.StartAgent(lab.Settings{"conditions": deadlock})
	justOne := func(node *lab.Node) bool {
		var lists, reads int
		for _, r := range node.Requests() {
			if strings.Contains(r.URI, "labelSelector=bowout.dev") {
				lists++
			} else if r.Verb == "get" && r.Resource == "nodes" {
				reads++
			}
		}
		// Every agent reads its Node once, before it first writes its conditions.
		return lists == 1 && reads == 1
	}
	both := func() bool { return justOne(s.Node) && justOne(s.Spare) }
	lab.Wait(t, "one request each", both)
	lab.Consistently(t, quietPeriod, "there is no other", both)
}
