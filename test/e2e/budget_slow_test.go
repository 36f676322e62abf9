//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestABudgetThatTheCordonItselfClosesIsOverriddenAndDoesNotDelayTheRestore(t *testing.T) {
	s := scene(t)
	var osds lab.Pods
	for _, name := range []string{"osd-0", "osd-1"} {
		osds = append(osds, s.Deploy(lab.Workload{
			Name: name, Pinned: true, Stop: stopTime, Grace: 4 * time.Second, Labels: map[string]string{"role": "osd"},
		})...)
	}
	s.Protect(lab.Budget{Name: "osds", Selector: map[string]string{"role": "osd"}, MaxUnavailable: 1})
	h := bootNode(s, lab.Settings{"window": "12s"})

	rebootNode(h)
	lab.AssertClean(t, osds)
	if evicted := osds.Where(func(p *lab.Pod) bool { return p.History().Evicted }); len(evicted) != 1 {
		t.Errorf("%d of the two pods were evicted, under a budget of one", len(evicted))
	}
	h.Boot()
	awaitRestore(t, s.Node)
	if budgets := s.Kubectl(t, "get", "pdb", "osds", "-n", s.Namespace, "-o=jsonpath={.metadata.generation}"); budgets != "1" {
		t.Errorf("the budget was edited: its generation is %s", budgets)
	}
}
