package compat

import (
	"encoding/json"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func readNode(t *testing.T, path string) model.Node {
	t.Helper()
	var node model.Node
	must(t, json.Unmarshal(read(t, path), &node))
	return node
}

// dayAfter is later than every deadline in a sample.
func dayAfter(node model.Node) time.Time {
	return node.Condition("Ready").Heartbeat.Add(24 * time.Hour)
}

// marksAfterBoot runs an agent for an hour on a node that has booted and is
// Ready. The Node has the given conditions too, and the feed lists the given notices.
func marksAfterBoot(t *testing.T, node model.Node, conditions []model.StatusCondition, notices []pass.Notice) model.Marks {
	t.Helper()
	now := dayAfter(node)
	end := now.Add(time.Hour)
	node.BootID = "new-boot"
	node.Conditions = append([]model.StatusCondition{{Type: "Ready", Status: "True", Heartbeat: now, Since: now}}, conditions...)
	m := engine.New(engine.Options{
		BootID: node.BootID, Window: time.Minute, Policy: plan.Policy{Budgets: model.UntilDeadline},
		Conditions: []cause.ConditionRule{{Type: "KernelDeadlock", Status: "True"}},
	}, now)
	events := []pass.Event{
		pass.HostSeen{Host: pass.Host{Locked: true, Known: true}},
		pass.FeedsChosen{Names: []string{"spot"}},
		pass.FeedSeen{Feed: pass.Feed{Name: "spot", Notices: notices}},
		pass.Identified{Node: node.Name},
		pass.NodeSeen{Node: new(node), Listed: true},
		pass.PodsListed{},
	}
	for range 1000 {
		for _, event := range events {
			m.Apply(event, now)
		}
		decision := m.Decide(now)
		events = nil
		for _, effect := range decision.Effects {
			switch e := effect.(type) {
			case pass.Mark:
				node.Marks = e.To
				events = append(events, pass.Marked{Mark: e, Node: new(node), Answer: pass.Answer{Kind: pass.Accepted}})
			case pass.Reconnect:
				events = append(events, pass.PodsListed{})
			case pass.WriteTurn:
				node.Turn = e.To
				events = append(events, pass.TurnWritten{For: e.For, Node: new(node)})
			case pass.FollowQueue:
				events = append(events, pass.QueueSeen{For: e.For})
			case pass.ListPeers:
				events = append(events, pass.PeersListed{For: e.For, Peers: []model.Peer{model.NewPeer(model.PeerFacts{Name: node.Name}, node.Turn)}})
			}
		}
		if len(events) > 0 {
			continue
		}
		if decision.Wake.IsZero() || decision.Wake.After(end) {
			return node.Marks
		}
		now = decision.Wake
	}
	t.Fatal("the machine never came to rest")
	return model.Marks{}
}

func TestTheAgentRestoresANodeThatTheFirstReleaseDrained(t *testing.T) {
	cleared := []model.StatusCondition{{Type: "KernelDeadlock", Status: "False"}}
	for name, want := range map[string]model.Marks{
		"mid-shutdown": {}, "sealed": {}, "drained-and-off": {}, "waiting-for-ready": {}, "manual-abandoned": {},
		"condition": {}, "condition-handled": {}, "notice": {}, "notice-handled": {}, "advice": {},
		"operators-marks": {Cordoned: true, Excluded: true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := marksAfterBoot(t, readNode(t, first+"/nodes/"+name+".json"), cleared, nil); got != want {
				t.Errorf("the marks are %+v, want %+v", got, want)
			}
		})
	}
}

func TestTheAgentKeepsMarksThatStillApply(t *testing.T) {
	deadlock := []model.StatusCondition{{Type: "KernelDeadlock", Status: "True"}}
	for name, world := range map[string]struct {
		conditions []model.StatusCondition
		notices    []pass.Notice
	}{
		"held":              {},
		"manual-done":       {},
		"condition":         {conditions: deadlock},
		"condition-handled": {conditions: deadlock},
		"notice-handled":    {notices: []pass.Notice{{ID: "terminate"}}},
	} {
		t.Run(name, func(t *testing.T) {
			node := readNode(t, first+"/nodes/"+name+".json")
			got, want := marksAfterBoot(t, node, world.conditions, world.notices), node.Marks
			if got.Record != "" && want.Record != "" {
				got.Record = want.Record // its times and boot ID may be updated
			}
			if got != want {
				t.Errorf("the marks are %+v, want %+v", got, want)
			}
		})
	}
}

func TestAnOperatorCanRestoreEveryNode(t *testing.T) {
	for _, path := range glob(t, first+"/nodes/*.json") {
		node := readNode(t, path)
		node.Held = false
		got, err := model.Restore(&node, false, dayAfter(node))
		must(t, err)
		theirs := path == first+"/nodes/operators-marks.json"
		if want := (model.Marks{Cordoned: theirs, Excluded: theirs, Handled: got.Handled}); got != want {
			t.Errorf("%s: the marks are %+v, want %+v", path, got, want)
		}
	}
}
