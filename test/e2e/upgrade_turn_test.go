//go:build lab

package e2e

import (
	"testing"

	"bowout/agent/model"
	"bowout/test/lab"
)

func turnOf(node *lab.Node) string { return node.State().Labels["bowout.dev/turn"] }

// bootWithNeed boots the previous release, and gives the host a need of a reboot.
func (s oldHost) bootWithNeed() {
	// Other tests' nodes are out at the same time.
	s.host.Configure(lab.Settings{
		"reboots": "when-needed", "reboot-soak": "1s", "max-unavailable": "50", "parked-nodes": "lab/scene!=" + s.Namespace,
	})
	s.host.UseCredentials(s.Node.Operator())
	s.host.Boot()
	s.host.Must("touch", "/run/reboot-required")
}

// mustEndItsOnlyTurn boots a host that has rebooted in its turn.
func (s oldHost) mustEndItsOnlyTurn(t *testing.T) {
	t.Helper()
	s.host.Boot()
	lab.Wait(t, "the turn to end", func() bool { return turnOf(s.Node) == "" })
	tokens := map[string]bool{}
	for _, state := range s.Node.States() {
		if token := state.Labels["bowout.dev/turn"]; token != "" {
			tokens[token] = true
		}
	}
	if len(tokens) != 1 {
		t.Errorf("the node had the turns %v, want one", tokens)
	}
}

func TestAnUpgradeKeepsTheNeedOfANodeThatWaitsForItsTurn(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web := s.Deploy(webApp(1))
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/reboot-paused":"true"}}}`)
		s.bootWithNeed()
		lab.Wait(t, "the node to wait", func() bool {
			return model.ParseRebootState(s.Node.State().Annotations["bowout.dev/reboot"]).Step == model.StepWaiting
		})

		s.upgrade(t)
		waitHostProtected(t, s.host)
		lab.AssertUntouched(t, web)
		s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/reboot-paused":null}}}`)
		s.host.WaitDown()
		mustBeEvicted(t, web)
		s.mustEndItsOnlyTurn(t)
	})
}

func TestAnUpgradeFinishesTheDrainOfARebootsTurn(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		db := deployDBWithClosedBudget(s.Scene)
		s.bootWithNeed()
		awaitRefusal(t, s.Node, db[0])
		before, cordoned := recordOf(t, s.Node), len(s.Node.States())

		s.upgrade(t)
		lab.AssertUntouched(t, db)
		s.Unprotect("db-budget")
		s.host.WaitDown()
		mustBeEvicted(t, db)
		for _, state := range s.Node.States()[cordoned:] {
			if !state.Spec.Unschedulable {
				t.Errorf("the node was uncordoned at %s, in its turn", state.At)
			}
		}
		if after := recordOf(t, s.Node); !after.Since.Equal(before.Since) {
			t.Errorf("the drain %+v became another: %+v", before, after)
		}
		s.mustEndItsOnlyTurn(t)
		s.mustReport(t, db[0])
	})
}

func TestAnUpgradeEndsTheTurnOfANodeThatHasRebooted(t *testing.T) {
	upgradeStory(t, 1, func(s oldHost) {
		web := s.Deploy(webApp(1))
		s.bootWithNeed()
		s.host.WaitDown()
		mustBeEvicted(t, web)

		s.upgrade(t)
		s.mustEndItsOnlyTurn(t)
		s.mustReport(t, web[0])
	})
}
