package model

import (
	"reflect"
	"strings"
	"testing"
)

func nodeWith(name string, settings map[string]string) *Node {
	return &Node{
		Name: name, Published: Publish(Agent{Version: "v2", Settings: settings}),
		Conditions: []StatusCondition{{Type: StampedCondition, Status: "True", Reason: "LockHeld"}},
	}
}

func TestOnlyTheAgentThatLastWroteTheConditionIsBelieved(t *testing.T) {
	newer := `{"version":"v9","settings":{"window":"5m0s","novel":"x"},"more":[1]}`
	for name, c := range map[string]struct {
		change   func(*Node)
		believed bool
	}{
		"as published":          {func(*Node) {}, true},
		"by a newer release":    {func(n *Node) { n.Published = Published{Text: newer, Stamp: stampOf(newer)} }, true},
		"with no stamp":         {func(n *Node) { n.Published.Stamp = "" }, false},
		"edited by hand":        {func(n *Node) { n.Published.Text = newer }, false},
		"annotation forbidden":  {func(n *Node) { n.Published.Text = "" }, false},
		"not JSON":              {func(n *Node) { n.Published = Published{Text: "{", Stamp: stampOf("{")} }, false},
		"no agent has ever run": {func(n *Node) { *n = Node{} }, false},
	} {
		n := nodeWith("a", map[string]string{"window": "5m0s"})
		c.change(n)
		agent, believed := AgentOf(n)
		if believed != c.believed || believed != (agent.Settings["window"] == "5m0s") {
			t.Errorf("%s: %+v, believed %t", name, agent, believed)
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
	agent, _ := AgentOf(n)
	if len(n.Published.Text) > maxPublishedValue || agent.TooLong["tier-rules"] == "" || agent.Settings["window"] != "2m0s" {
		t.Errorf("published %.200s", n.Published.Text)
	}
}

func TestDifferencesNameTheNodesThatAreNotLikeTheRest(t *testing.T) {
	stale := nodeWith("stale", map[string]string{"window": "9m0s"})
	stale.Published.Stamp = ""
	got := Differences([]*Node{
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
