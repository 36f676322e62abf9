//go:build lab

package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

const deadlock = "KernelDeadlock"

// watchConditions starts an agent with slots to spare, since every test shares them.
func watchConditions(node *lab.Node, rules string) *lab.Process {
	return node.StartAgent(lab.Settings{"conditions": rules, "condition-slots": "50"})
}

func TestBadConditionsDrainTheWorkloadsUntilAllHaveCleared(t *testing.T) {
	s := scene(t)
	web, detector, bare := s.Deploy(webApp(2)), s.Deploy(logShipper()), s.Deploy(barePod())
	watchConditions(s.Node, deadlock+",DiskOK=False")

	s.Node.SetCondition("DiskOK", corev1.ConditionTrue)
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the drain", web.Gone)
	s.Node.SetCondition("DiskOK", corev1.ConditionFalse)
	s.Node.First("the record to name both", func(n lab.NodeState) bool {
		return lab.HasLine(n.Annotations[lab.RecordAnnotation], deadlock, "DiskOK")
	})
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	lab.Consistently(t, quietPeriod, "the other condition keeps the cordon", s.Node.Cordoned)
	if marks := s.Node.State().Marks(); len(marks) != 1 {
		t.Errorf("a node that stays up needs only the record, and has %v", marks)
	}
	s.Node.SetCondition("DiskOK", corev1.ConditionTrue)
	awaitRestore(t, s.Node)
	mustBeEvicted(t, web)
	lab.AssertUntouched(t, detector, bare)
}

func TestAConditionsDurationIsTimedWithNoFurtherUpdate(t *testing.T) {
	s := scene(t)
	watchConditions(s.Node, deadlock+"=True,3s Blip=True,1h")

	s.Node.SetCondition("Blip", corev1.ConditionTrue)
	start := time.Now()
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	cordon := s.Node.First("the cordon", func(n lab.NodeState) bool { return n.Spec.Unschedulable })
	if waited := cordon.At.Sub(start); waited < 3*time.Second {
		t.Errorf("cordoned after %s of 3s", waited)
	}
	mustNotSay(t, cordon.Annotations[lab.RecordAnnotation], "Blip")
}

func TestAConditionNeverOverridesABudgetAndItsDrainStopsWhenItClears(t *testing.T) {
	s := scene(t)
	db := deployDBWithClosedBudget(s)
	s.Node.StartAgent(lab.Settings{"conditions": deadlock, "condition-slots": "50", "window": "5s", "budgets": "ignore"})

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	awaitRefusal(t, s.Node, db[0])
	lab.Consistently(t, 5*time.Second, "the budget holds", db.Untouched)
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	awaitRestore(t, s.Node)
	s.Unprotect("db-budget")
	lab.Consistently(t, quietPeriod, "the drain has stopped", db.Untouched)
}

func TestAConditionThatRelapsesKeepsTheCordonForLonger(t *testing.T) {
	s := scene(t)
	agent := watchConditions(s.Node, deadlock)
	flap := func() {
		s.Node.SetCondition(deadlock, corev1.ConditionTrue)
		lab.Wait(t, "the cordon", s.Node.Cordoned)
		s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	}

	flap()
	awaitRestore(t, s.Node)
	flap()
	agent.WaitOutput("the cordon stays for")
	lab.Consistently(t, quietPeriod, "the node is cordoned", s.Node.Cordoned)
}

func TestACordonFromBeforeTheConditionStays(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	s.Node.SetCordon(true)
	watchConditions(s.Node, deadlock)

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the drain", web.Gone)
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	lab.Wait(t, "the record to go", func() bool { return len(s.Node.State().Marks()) == 0 })
	if !s.Node.Cordoned() {
		t.Error("someone else's cordon was lifted")
	}
}

func TestLiftingTheCordonDismissesAConditionUntilItNextArises(t *testing.T) {
	s := scene(t)
	agent := watchConditions(s.Node, deadlock)
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "the cordon", s.Node.Cordoned)

	s.Node.SetCordon(false)
	awaitRestore(t, s.Node)
	agent.Kill()
	watchConditions(s.Node, deadlock)
	lab.Consistently(t, quietPeriod, "the decision outlives the agent", s.Node.Restored)
	s.Node.SetCondition(deadlock, corev1.ConditionFalse)
	lab.Wait(t, "the agent to see it clear", func() bool { return s.Node.State().Annotations["bowout.dev/handled"] == "" })
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	lab.Wait(t, "a second cordon", s.Node.Cordoned)
}

func TestCredentialsThatCannotTakeASlotDrainForAShutdownButNotForACondition(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	h := bootNode(s, lab.Settings{"conditions": deadlock})

	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	h.WaitJournal("slot-forbidden", "credentials")
	lab.Consistently(t, quietPeriod, "the node is in service", func() bool { return s.Node.Restored() && web.Untouched() })
	rebootNode(h)
	mustBeEvicted(t, web)
}

func isOut(state lab.NodeState) bool { return state.Spec.Unschedulable && !state.Deleted }

// mostOutAtOnce replays every version of the nodes in the order in which they were written.
func mostOutAtOnce(nodes []*lab.Node) (most int) {
	var states []lab.NodeState
	for _, node := range nodes {
		states = append(states, node.States()...)
	}
	slices.SortFunc(states, func(a, b lab.NodeState) int { return int(a.Version - b.Version) })
	out := map[string]bool{}
	for _, state := range states {
		if delete(out, state.Name); isOut(state) {
			out[state.Name] = true
		}
		most = max(most, len(out))
	}
	return most
}
