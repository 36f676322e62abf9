package published

import (
	"reflect"
	"strings"
	"testing"

	"bowout/internal/node"
)

func nodeWith(name string, settings map[string]string) *node.Node {
	return &node.Node{
		Name: name, Published: Encode(Agent{Version: "v2", Settings: settings}),
		Conditions: []node.StatusCondition{{Type: StampedCondition, Status: "True", Reason: "LockHeld"}},
	}
}

func TestOnlyTheAgentThatLastWroteTheConditionIsBelieved(t *testing.T) {
	newer := `{"version":"v9","settings":{"window":"5m0s","novel":"x"},"more":[1]}`
	for name, c := range map[string]struct {
		change                 func(*node.Node)
		believed, firstRelease bool
	}{
		"as published":          {func(*node.Node) {}, true, false},
		"by a newer release":    {func(n *node.Node) { n.Published = node.Published{Text: newer, Stamp: stampOf(newer)} }, true, false},
		"rolled back":           {func(n *node.Node) { n.Published.Stamp = "" }, false, true},
		"rolled back, stopped":  {func(n *node.Node) { n.Published.Stamp, n.Conditions[0].Reason = "", "AgentStopped" }, false, false},
		"edited by hand":        {func(n *node.Node) { n.Published.Text = newer }, false, false},
		"annotation forbidden":  {func(n *node.Node) { n.Published.Text = "" }, false, false},
		"not JSON":              {func(n *node.Node) { n.Published = node.Published{Text: "{", Stamp: stampOf("{")} }, false, false},
		"no agent has ever run": {func(n *node.Node) { *n = node.Node{} }, false, false},
	} {
		n := nodeWith("a", map[string]string{"window": "5m0s"})
		c.change(n)
		agent, believed := Of(n)
		if believed != c.believed || believed != (agent.Settings["window"] == "5m0s") || RunsFirstRelease(n) != c.firstRelease {
			t.Errorf("%s: %+v, believed %t, first release %t", name, agent, believed, RunsFirstRelease(n))
		}
	}
}

func TestAStampComesOffAMessageAsItWentOn(t *testing.T) {
	for _, message := range []string{"", "A shutdown is held for up to 2m", "a; agent settings are wrong in some way"} {
		for _, stamp := range []string{"", stampOf("x")} {
			if gotMessage, gotStamp := CutStamp(AddStamp(message, stamp)); gotMessage != message || gotStamp != stamp {
				t.Errorf("%q and %q came back as %q and %q", message, stamp, gotMessage, gotStamp)
			}
		}
	}
}

func TestAHugeSettingLeavesRoomForTheRecord(t *testing.T) {
	n := nodeWith("a", map[string]string{"tier-rules": strings.Repeat("skip:x; ", 1<<16), "window": "2m0s"})
	agent, _ := Of(n)
	if len(n.Published.Text) > maxValue || agent.TooLong["tier-rules"] == "" || agent.Settings["window"] != "2m0s" {
		t.Errorf("published %.200s", n.Published.Text)
	}
}

func TestDifferencesNameTheNodesThatAreNotLikeTheRest(t *testing.T) {
	stale := nodeWith("stale", map[string]string{"window": "9m0s"})
	stale.Published.Stamp = ""
	got := Differences([]*node.Node{
		nodeWith("odd", map[string]string{"window": "5m0s", "budgets": "ignore"}),
		nodeWith("a", map[string]string{"window": "2m0s", "budgets": "always"}),
		nodeWith("newer", map[string]string{"window": "2m0s", "budgets": "always", "novel": "x"}),
		stale, {Name: "bare"},
	})
	want := map[string][]Difference{"odd": {{"budgets", "ignore", "always"}, {"window", "5m0s", "2m0s"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
