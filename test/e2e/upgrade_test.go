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

// oldHost is a host, switched off, that has the previous release.
type oldHost struct {
	*lab.Scene

	host *lab.Host
}

// upgrade installs this release, and restarts the agent as a package does.
func (s oldHost) upgrade(t *testing.T) {
	t.Helper()
	s.upgradeBy(t, "try-restart")
}

// upgradeBy is upgrade with other arguments for systemctl.
func (s oldHost) upgradeBy(t *testing.T, restart ...string) {
	t.Helper()
	mustOpenReportsWhole(t, s.Scene, s.host)
	thisRelease().install(s.host)
	if s.host.Up() {
		start := time.Now()
		s.host.Must(slices.Concat([]string{"systemctl"}, restart, []string{"bowout"})...)
		s.Node.WaitWatched(start)
	}
}

// upgradeStory runs a story that begins with the previous release. It must end with the
// node in service, and leave that many reports, which this release must open whole.
func upgradeStory(t *testing.T, reports int, story func(oldHost)) {
	t.Helper()
	s := scene(t)
	h := hostFor(s.Node, nil)
	previousRelease(t).install(h)
	story(oldHost{s, h})
	awaitRestore(t, s.Node)
	waitHostProtected(t, h)
	mustOpenRecordsWhole(t, s.Node)
	if got := mustOpenReportsWhole(t, s, h); len(got) != reports {
		t.Errorf("want %d reports, and there are %q", reports, got)
	}
}

// mustReport waits for the latest report to say that its drain finished, that these pods exited in it, and that the node came back.
func (s oldHost) mustReport(t *testing.T, pods ...*lab.Pod) {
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

func TestAnUpgradeTakesOverANodeInService(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
		s.host.Boot()

		s.upgrade(t)
		waitHostProtected(t, s.host)
		neverCordoned(t, s.Node.States(), "by the upgrade")
		lab.AssertUntouched(t, web, shipper)

		rebootNode(s.host)
		mustBeEvicted(t, web, shipper)
		s.host.Boot()
		s.mustReport(t, web[0], shipper[0])
	})
}

func TestAnUpgradeFinishesAShutdownsDrain(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web, db, shipper := s.Deploy(webApp(1)), deployDBWithClosedBudget(s.Scene), s.Deploy(logShipper())
		s.host.Boot()
		s.host.Reboot()
		awaitRefusal(t, s.Node, db[0])
		lab.Wait(t, "the first pod to be in the report", func() bool {
			return lab.HasLine(s.host.Run("bowout", "report").Stdout, "Pods", "1 exited")
		})
		before := recordOf(t, s.Node)

		// An agent that is told to stop finishes this drain itself, so only a crash brings the new one in.
		s.upgradeBy(t, "kill", "--signal=KILL")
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

func TestAnUpgradeFinishesAConditionsDrain(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		db := deployDBWithClosedBudget(s.Scene)
		s.host.UseCredentials(s.Node.Operator())
		s.host.Configure(lab.Settings{"conditions": deadlock, "condition-slots": "50"})
		s.host.Boot()
		s.Node.SetCondition(deadlock, corev1.ConditionTrue)
		awaitRefusal(t, s.Node, db[0])

		s.upgrade(t)
		lab.AssertUntouched(t, db)
		s.Unprotect("db-budget")
		lab.Wait(t, "the drain to finish", func() bool { return s.Node.State().Condition("Drained").Status == corev1.ConditionTrue })
		mustBeEvicted(t, db)
		s.Node.SetCondition(deadlock, corev1.ConditionFalse)
		s.mustReport(t, db[0])
	})
}

func TestAnUpgradeRestoresANodeThatWasDrainedAndOff(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
		// These credentials may set every mark.
		s.host.UseCredentials(s.Node.Operator())
		s.host.Boot()
		rebootNode(s.host)
		if marks := s.Node.State().Marks(); len(marks) != 4 {
			t.Errorf("the node went down with only %v", marks)
		}

		s.upgrade(t)
		s.host.Boot()
		s.mustReport(t, web[0], shipper[0])
	})
}

func TestAnUpgradeKeepsAHeldNodeOutOfServiceUntilItIsReleased(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web := s.Deploy(webApp(1))
		s.host.Boot()
		rebootNode(s.host)
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":"bad disk"}}}`)
		s.host.Boot()
		waitsForHold := func() bool { return lab.HasLine(unitProperty(s.host, "StatusText"), "bowout.dev/hold") }
		lab.Wait(t, "the agent to wait for the hold", waitsForHold)

		s.upgrade(t)
		lab.Wait(t, "the next agent to wait for the hold", waitsForHold)
		if !s.Node.Cordoned() {
			t.Error("the held node was uncordoned")
		}
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":null}}}`)
		s.mustReport(t, web[0])
	})
}

func TestAnUpgradeRestoresANodeThatWasDrainedByHand(t *testing.T) {
	upgradeStory(t, 0, func(s oldHost) {
		web := s.Deploy(webApp(1))
		s.host.Boot()
		s.host.Must("bowout", "drain")
		mustBeEvicted(t, web)

		s.upgrade(t)
		mustSay(t, s.host.Run("bowout", "status").Stdout, "State", "drained")
		s.host.Must("bowout", "restore")
	})
}
