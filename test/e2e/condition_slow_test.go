//go:build lab && slow

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

func TestAConditionKeepsOnlyTheCordonAcrossAReboot(t *testing.T) {
	s := scene(t)
	web, detector := s.Deploy(webApp(1)), s.Deploy(logShipper())
	h := bootNodeAsOperator(s, lab.Settings{"conditions": deadlock, "condition-slots": "50"})
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the drain", web.Gone)

	rebootNode(h)
	mustBeEvicted(t, detector)
	h.Boot()
	awaitReturn(t, s, "shipper")
	if state := s.Node.State(); !state.Spec.Unschedulable || len(state.Marks()) != 1 {
		t.Errorf("want the cordon and its record, got cordoned=%t and %v", state.Spec.Unschedulable, state.Marks())
	}
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitRestore(t, s.Node)
}

// It runs alone, because slots belong to the whole cluster.
func TestAFaultOnFiftyNodesTakesOutOnlyAsManyAsThereAreSlots(t *testing.T) {
	const slots = 2
	s := shared.EmptyScene(t)
	agents := map[*lab.Node]*lab.Process{}
	start := time.Now()
	for i := range 50 {
		node := s.AddNode(fmt.Sprintf("fleet-%02d", i))
		agents[node] = node.Command(lab.Settings{"conditions": deadlock, "condition-slots": fmt.Sprint(slots)}, "run")
	}
	fleet := slices.Collect(maps.Keys(agents))
	for _, node := range fleet {
		node.WaitWatched(start)
	}
	awaitOut := func() (out []*lab.Node) {
		lab.Wait(t, "every slot to be used", func() bool {
			out = slices.DeleteFunc(slices.Clone(fleet), func(n *lab.Node) bool { return !isOut(n.State()) })
			return len(out) >= slots
		})
		return out
	}

	for _, node := range fleet {
		node.SetCondition(deadlock, corev1.ConditionTrue)
	}
	out := awaitOut()
	for node, agent := range agents {
		if !slices.Contains(out, node) {
			agent.WaitOutput("waits for a slot held by", "fleet-")
		}
	}
	// A slot stays taken when its holder stops responding. Only a restore or the Node's deletion frees it.
	agents[out[0]].Kill()
	out[1].SetCondition(deadlock, corev1.ConditionFalse)
	awaitRestore(t, out[1])
	awaitOut()
	out[0].Delete()
	awaitOut()
	lab.Consistently(t, quietPeriod, "no more nodes go out", func() bool { return mostOutAtOnce(fleet) == slots })
}
