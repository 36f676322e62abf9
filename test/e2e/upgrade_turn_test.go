//go:build lab

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

// turnTimeout is also how long the first release leaves a turn's drain in place, so these tests wait it out.
const turnTimeout = 30 * time.Second

func hasTurn(node *lab.Node) bool { return node.State().Labels["bowout.dev/turn"] != "" }

// upgradeIntoATurn boots the first release, gives the host a need, and upgrades it.
// The swap that it returns rolls back.
func upgradeIntoATurn(t *testing.T, s *lab.Scene) swap {
	t.Helper()
	first := firstRelease(t)
	// Other tests' nodes are out at the same time.
	h := hostFor(s.Node, lab.Settings{
		"reboots": "when-needed", "reboot-timeout": turnTimeout.String(), "reboot-soak": "1s",
		"max-unavailable": "50", "parked-nodes": "lab/scene!=" + s.Namespace,
	})
	h.UseCredentials(s.Node.Operator())
	first.install(h)
	h.Boot()
	h.Must("touch", "/run/reboot-required")
	swap{s, h, thisRelease()}.change(t)
	lab.Wait(t, "the node's turn", func() bool { return hasTurn(s.Node) })
	return swap{s, h, first}
}

// awaitRestoreByFirstRelease also checks that the turn stays, since that release does not know of it.
func (s swap) awaitRestoreByFirstRelease(t *testing.T) {
	t.Helper()
	lab.WaitUpTo(t, turnTimeout+lab.Patience, "the first release to restore the node", s.Node.Restored)
	waitHostProtected(t, s.host)
	if !hasTurn(s.Node) {
		t.Error("the turn is gone, so the first release did not end this drain")
	}
	mustOpenRecordsWhole(t, s.Node)
	if len(mustOpenReportsWhole(t, s.Scene, s.host)) == 0 {
		t.Error("there is no report")
	}
}

func TestAnotherVersionUndoesTheDrainOfARebootsTurn(t *testing.T) {
	cluster := scene(t)
	db := deployDBWithClosedBudget(cluster)
	s := upgradeIntoATurn(t, cluster)
	awaitRefusal(t, s.Node, db[0])

	s.change(t)
	s.awaitRestoreByFirstRelease(t)
	lab.AssertUntouched(t, db)

	// An operator's own binary frees the rest of the fleet.
	s.Node.Command(nil, "restore").Succeed()
	lab.Wait(t, "the turn to end", func() bool { return !hasTurn(s.Node) })
}

func TestAnotherVersionRestoresANodeThatRebootedInItsTurn(t *testing.T) {
	cluster := scene(t)
	web := cluster.Deploy(webApp(1))
	s := upgradeIntoATurn(t, cluster)
	s.host.WaitDown()
	mustBeEvicted(t, web)

	s.change(t)
	s.host.Boot()
	s.awaitRestoreByFirstRelease(t)

	s.to = thisRelease()
	s.change(t)
	lab.Wait(t, "this release to end the turn", func() bool { return !hasTurn(s.Node) })
	if !s.Node.Restored() || !s.host.Up() {
		t.Error("the node left service again")
	}
}
