//go:build lab && slow

package e2e

import (
	"fmt"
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

func TestAgentsThatAllClaimAtOnceKeepTheLimitAndAllGetTheirTurn(t *testing.T) {
	const size, slots = 10, 2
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
	for _, node := range fleet {
		settings := onKubeletsCredentials(node, slots)
		settings["api-server"] = proxy.URL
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
	s.Node.StartAgent(settings)

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	cordon := s.Node.First("the cordon", func(n lab.NodeState) bool { return n.Spec.Unschedulable })
	mustSay(t, cordon.Annotations[slotClaimKey], `"admitted":true`)
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitNoSlotClaim(t, s.Node)

	leaveSlotClaim(s.Node, "condition", 1, false)
	awaitNoSlotClaim(t, s.Node)
}

func TestAConditionWaitsForTheGrant(t *testing.T) {
	s := shared.Scene(t)
	settings := onKubeletsCredentials(s.Node, 1)
	agent := s.Node.StartAgent(settings)
	agent.WaitOutput("slot-forbidden", "bowout manifest")
	mustSay(t, s.Node.Command(settings, "check").Wait().Stdout, "list/watch all nodes")

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Consistently(t, quietPeriod, "there is no claim and no cordon", func() bool { return !hasSlotClaim(s.Node) && !s.Node.Cordoned() })
	letKubeletsSeeNodes(t, s, s.Node)
	lab.Wait(t, "the cordon", s.Node.Cordoned)
}

func TestAHealthyNodeMakesOneRequestForSlots(t *testing.T) {
	s := shared.Scene(t)
	letKubeletsSeeNodes(t, s, s.Node)
	s.Node.StartAgent(onKubeletsCredentials(s.Node, 1))
	s.Spare.StartAgent(lab.Settings{"conditions": deadlock})
	justOne := func(node *lab.Node) bool {
		var lists, reads, reports int
		for _, r := range node.Requests() {
			switch {
			case strings.Contains(r.URI, "labelSelector=bowout.dev"):
				lists++
			case r.Verb == "get" && r.Resource == "nodes":
				reads++
			case r.IsWrite() && r.Resource == "nodes" && r.Subresource == "status":
				reports++
			}
		}
		// Every agent reads its Node before it writes its conditions.
		return lists == 1 && reads <= reports+1
	}
	both := func() bool { return justOne(s.Node) && justOne(s.Spare) }
	lab.Wait(t, "one request each", both)
	lab.Consistently(t, quietPeriod, "there is no other", both)
}
