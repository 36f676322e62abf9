//go:build lab

package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

// swap is a host, switched off, that has one version of bowout and is to get the other.
type swap struct {
	*lab.Scene

	host *lab.Host
	to   release
}

// change installs the other version, and restarts the agent as a package does.
func (s swap) change(t *testing.T) {
	t.Helper()
	s.changeBy(t, "try-restart")
}

// changeBy is change with other arguments for systemctl.
func (s swap) changeBy(t *testing.T, restart ...string) {
	t.Helper()
	mustOpenReportsWhole(t, s.Scene, s.host)
	s.to.install(s.host)
	if s.host.Up() {
		start := time.Now()
		s.host.Must(slices.Concat([]string{"systemctl"}, restart, []string{"bowout"})...)
		s.Node.WaitWatched(start)
	}
}

// inBothDirections runs a story as an upgrade from the first release, and as a rollback to it. Each
// must end with the node in service, and leave that many reports, which this release must open whole.
func inBothDirections(t *testing.T, reports int, story func(*testing.T, swap)) {
	t.Helper()
	t.Parallel()
	first, this := firstRelease(t), thisRelease()
	for name, c := range map[string]struct{ from, to release }{"upgrade": {first, this}, "rollback": {this, first}} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			h := hostFor(s.Node, nil)
			c.from.install(h)
			story(t, swap{s, h, c.to})
			awaitRestore(t, s.Node)
			waitHostProtected(t, h)
			mustOpenRecordsWhole(t, s.Node)
			if got := mustOpenReportsWhole(t, s, h); len(got) != reports {
				t.Errorf("want %d reports, and there are %q", reports, got)
			}
		})
	}
}

// mustReport waits for the latest report to say that its drain finished, that these pods exited in it, and that the node came back.
func (s swap) mustReport(t *testing.T, pods ...*lab.Pod) {
	t.Helper()
	var report string
	lab.Wait(t, "the report to tell of the restore", func() bool {
		report = s.host.Run("bowout", "report").Stdout
		return lab.HasLine(report, "Restored", "after")
	})
	mustSay(t, report, "Outcome", "drained")
	mustSay(t, report, "Pods", strconv.Itoa(len(pods))+" exited")
	for _, pod := range pods {
		mustSay(t, report, pod.Name)
	}
}

func TestAnotherVersionTakesOverANodeInService(t *testing.T) {
	inBothDirections(t, 1, func(t *testing.T, s swap) {
		web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
		s.host.Boot()

		s.change(t)
		waitHostProtected(t, s.host)
		neverCordoned(t, s.Node.States(), "by a change of version")
		lab.AssertUntouched(t, web, shipper)

		rebootNode(s.host)
		mustBeEvicted(t, web, shipper)
		s.host.Boot()
		s.mustReport(t, web[0], shipper[0])
	})
}

func TestAnotherVersionFinishesAShutdownsDrain(t *testing.T) {
	inBothDirections(t, 1, func(t *testing.T, s swap) {
		web, db, shipper := s.Deploy(webApp(1)), deployDBWithClosedBudget(s.Scene), s.Deploy(logShipper())
		s.host.Boot()
		s.host.Reboot()
		awaitRefusal(t, s.Node, db[0])
		lab.Wait(t, "the first pod to be in the report", func() bool {
			return lab.HasLine(s.host.Run("bowout", "report").Stdout, "Pods", "1 exited")
		})
		before := recordOf(t, s.Node)

		// An agent that is told to stop finishes this drain itself, so only a crash brings the other one in.
		s.changeBy(t, "kill", "--signal=KILL")
		lab.AssertUntouched(t, db, shipper)
		s.Unprotect("db-budget")
		s.host.WaitDown()
		mustBeEvicted(t, web, db, shipper)
		lab.AssertOrder(t, db, shipper)
		if after := recordOf(t, s.Node); after.Deadline.Sub(before.Deadline).Abs() > time.Second || !after.Since.Equal(before.Since) {
			t.Errorf("the drain %+v became another: %+v", before, after)
		}
		s.host.Boot()
		s.mustReport(t, web[0], db[0], shipper[0])
	})
}

func TestAnotherVersionFinishesAConditionsDrain(t *testing.T) {
	inBothDirections(t, 1, func(t *testing.T, s swap) {
		db := deployDBWithClosedBudget(s.Scene)
		s.host.UseCredentials(s.Node.Operator())
		s.host.Configure(lab.Settings{"conditions": deadlock, "condition-slots": "50"})
		s.host.Boot()
		s.Node.SetCondition(deadlock, corev1.ConditionTrue)
		awaitRefusal(t, s.Node, db[0])

		s.change(t)
		lab.AssertUntouched(t, db)
		s.Unprotect("db-budget")
		lab.Wait(t, "the drain to finish", func() bool { return s.Node.State().Condition("Drained").Status == corev1.ConditionTrue })
		mustBeEvicted(t, db)
		s.Node.SetCondition(deadlock, corev1.ConditionFalse)
		s.mustReport(t, db[0])
	})
}

func TestAnotherVersionRestoresANodeThatWasDrainedAndOff(t *testing.T) {
	inBothDirections(t, 1, func(t *testing.T, s swap) {
		web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
		// These credentials may set every mark.
		s.host.UseCredentials(s.Node.Operator())
		s.host.Boot()
		rebootNode(s.host)
		if marks := s.Node.State().Marks(); len(marks) != 4 {
			t.Errorf("the node went down with only %v", marks)
		}

		s.change(t)
		s.host.Boot()
		s.mustReport(t, web[0], shipper[0])
	})
}

func TestAnotherVersionKeepsAHeldNodeOutOfServiceUntilItIsReleased(t *testing.T) {
	inBothDirections(t, 1, func(t *testing.T, s swap) {
		web := s.Deploy(webApp(1))
		s.host.Boot()
		rebootNode(s.host)
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":"bad disk"}}}`)
		s.host.Boot()
		waitsForHold := func() bool { return lab.HasLine(unitProperty(s.host, "StatusText"), "bowout.dev/hold") }
		lab.Wait(t, "the agent to wait for the hold", waitsForHold)

		s.change(t)
		lab.Wait(t, "the next agent to wait for the hold", waitsForHold)
		if !s.Node.Cordoned() {
			t.Error("the held node was uncordoned")
		}
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":null}}}`)
		s.mustReport(t, web[0])
	})
}

func TestAnotherVersionRestoresANodeThatWasDrainedByHand(t *testing.T) {
	inBothDirections(t, 0, func(t *testing.T, s swap) {
		web := s.Deploy(webApp(1))
		s.host.Boot()
		s.host.Must("bowout", "drain")
		mustBeEvicted(t, web)

		s.change(t)
		mustSay(t, s.host.Run("bowout", "status").Stdout, "State", "drained")
		s.host.Must("bowout", "restore")
	})
}
