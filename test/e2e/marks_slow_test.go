//go:build lab && slow

package e2e

import (
	"fmt"
	"testing"

	"bowout/test/lab"
)

func TestANodeThatIsGoingDownIsCordonedAgain(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(*lab.Node){
		"uncordoned":    func(n *lab.Node) { n.SetCordon(false) },
		"record erased": func(n *lab.Node) { n.Patch(`{"metadata":{"annotations":{"bowout.dev/drain":null}}}`) },
		"re-registered": func(n *lab.Node) { n.Delete(); n.Register() },
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			db := deployDBWithClosedBudget(s)
			h := bootNode(s, nil)
			h.Reboot()
			awaitRefusal(t, s.Node, db[0])
			lab.Wait(t, "the cordon", s.Node.Cordoned)

			meddle(s.Node)
			lab.Wait(t, "the cordon and its record to return", func() bool {
				return s.Node.Cordoned() && s.Node.State().Has(lab.RecordAnnotation)
			})
			s.Unprotect("db-budget")
			h.WaitDown()
			mustBeEvicted(t, db)
			h.Boot()
			awaitRestore(t, s.Node)
		})
	}
}

func TestANodeThatIsRegisteredAfreshWhileItIsOffGetsNoStaleMarks(t *testing.T) {
	s := scene(t)
	h := bootNode(s, nil)
	rebootNode(h)

	s.Node.Delete()
	h.PowerOn()
	h.WaitJournal("no Node named")
	s.Node.Register()
	s.Node.ReportReady(h.BootID)
	lab.Consistently(t, quietPeriod, "the new Node is unmarked", s.Node.Restored)
	web := s.Deploy(webApp(1))
	rebootNode(h)
	mustBeEvicted(t, web)
}

func TestAnUnreadableRecordIsReportedKeptAndNoBarToADrain(t *testing.T) {
	t.Parallel()
	for says, record := range map[string]string{
		"corrupt":    `{"version":1,"causes":[{"ki`,
		"version 99": `{"version":99,"causes":"of a new shape"}`,
	} {
		t.Run(says, func(t *testing.T) {
			s := scene(t)
			web := s.Deploy(webApp(1))
			s.Node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}},"spec":{"unschedulable":true}}`, lab.RecordAnnotation, record))
			h := bootNode(s, nil)
			h.WaitJournal(lab.RecordAnnotation, says)
			if state := s.Node.State(); !state.Spec.Unschedulable || state.Annotations[lab.RecordAnnotation] != record {
				t.Errorf("the marks were changed on a guess: %v", state.Annotations)
			}

			rebootNode(h)
			mustBeEvicted(t, web)
			s.Node.First("the old record to be set aside", func(n lab.NodeState) bool {
				return n.Annotations["bowout.dev/unreadable-drain"] == record
			})
		})
	}
}
