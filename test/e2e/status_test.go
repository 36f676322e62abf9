//go:build lab

package e2e

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

type nodeStatus struct{ Protection, ProtectionWhy, State, StateWhy, Outcome string }

func statusOf(t *testing.T, node *lab.Node) (status nodeStatus) {
	t.Helper()
	lab.Must(t, json.Unmarshal([]byte(node.Command(nil, "status", "-o", "json").Succeed()), &status))
	return status
}

func TestASkippedPodIsNeverShownAsDrained(t *testing.T) {
	s := scene(t)
	s.Deploy(lab.Workload{Name: "web", Stop: lab.Never})
	s.Node.StartAgent(nil)
	s.Node.SetPower(false)

	drain := s.Node.CLI("drain", "--grace-period=1", "--skip-wait-for-delete-timeout=1", "-o", "json")
	var result struct{ Outcome string }
	lab.Must(t, json.Unmarshal([]byte(drain.Stdout), &result))
	if drain.Code != 0 || result.Outcome != "unconfirmed" {
		t.Errorf("drain exited with %d, and its outcome is %q", drain.Code, result.Outcome)
	}
	if got := statusOf(t, s.Node); got.State != "cordoned" || got.Outcome != "unconfirmed" {
		t.Errorf("status says %+v", got)
	}
	s.Node.First("the reason", func(n lab.NodeState) bool { return n.Condition("Drained").Reason == "PodsUnconfirmed" })
	for _, state := range s.Node.States() {
		if state.Condition("Drained").Status == corev1.ConditionTrue {
			t.Fatal("the Node had Drained=True")
		}
	}
}

func TestANodeWithNoAgentLeftIsNotProtected(t *testing.T) {
	s := scene(t)
	h := bootNode(s, nil)
	s.Node.First("the condition", func(n lab.NodeState) bool { return n.Condition("ShutdownProtected").Status == corev1.ConditionTrue })
	if got := statusOf(t, s.Node); got.Protection != "protected" {
		t.Fatalf("with an agent, status says %+v", got)
	}

	h.Must("sh", "-ec", "systemctl disable bowout; mv /usr/bin/bowout /usr/bin/bowout.moved; systemctl kill --signal=KILL bowout")
	lab.Wait(t, "status on the host to miss the agent", func() bool { return lab.HasLine(h.Must("bowout.moved", "status"), "Protection", "stale") })

	h.CutPower()
	h.PowerOn()
	s.Node.ReportReady(h.BootID)
	lab.Wait(t, "the kubelet's report", func() bool { return s.Node.State().Status.NodeInfo.BootID == h.BootID })
	if got := statusOf(t, s.Node); got.Protection != "stale" {
		t.Errorf("after a boot with no agent, status says %+v", got)
	}
}

func TestARestoreWithNoAgentTakesDrainedBack(t *testing.T) {
	s := scene(t)
	agent := s.Node.StartAgent(nil)
	s.Node.Command(nil, "drain").Succeed()
	s.Node.First("Drained=True", func(n lab.NodeState) bool { return n.Condition("Drained").Status == corev1.ConditionTrue })
	agent.Kill()

	s.Node.Command(nil, "restore").Succeed()
	lab.Wait(t, "Drained=True to go", func() bool { return s.Node.State().Condition("Drained").Status != corev1.ConditionTrue })
}
