package compat

import (
	"encoding/json"
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/agent/trigger/condition"
)

func readNode(t *testing.T, path string) machine.Node {
	t.Helper()
	var node machine.Node
	must(t, json.Unmarshal(read(t, path), &node))
	return node
}

// dayAfter is later than every deadline in a sample.
func dayAfter(node machine.Node) time.Time {
	return node.Condition("Ready").Heartbeat.Add(24 * time.Hour)
}

// marksAfterBoot runs an agent for an hour on a node that has booted and is
// Ready. The Node has the given conditions too, and the feed lists the given notices.
func marksAfterBoot(t *testing.T, node machine.Node, conditions []machine.NodeCondition, notices []trigger.Notice) machine.Marks {
	t.Helper()
	now := dayAfter(node)
	end := now.Add(time.Hour)
	node.BootID = "new-boot"
	node.Conditions = append([]machine.NodeCondition{{Type: "Ready", Status: "True", Heartbeat: now, Since: now}}, conditions...)
	m := machine.New(machine.Options{
		BootID: node.BootID, Window: time.Minute, Policy: plan.Policy{Budgets: plan.UntilDeadline},
		Conditions: []condition.Rule{{Type: "KernelDeadlock", Status: "True"}},
	}, now)
	events := []machine.Event{
		machine.HostSeen{Host: trigger.Host{Locked: true, Known: true}},
		machine.FeedsChosen{Names: []string{"spot"}},
		machine.FeedSeen{Feed: trigger.Feed{Name: "spot", Notices: notices}},
		machine.Identified{Node: node.Name},
		machine.NodeSeen{Node: new(node), Listed: true},
		machine.PodsListed{},
	}
	for range 1000 {
		for _, event := range events {
			m.Apply(event, now)
		}
		decision := m.Decide(now)
		events = nil
		for _, effect := range decision.Effects {
			switch e := effect.(type) {
			case machine.Mark:
				node.Marks = e.To
				events = append(events, machine.Marked{Mark: e, Node: new(node), Answer: machine.Answer{Kind: machine.Accepted}})
			case machine.Hurry:
				events = append(events, machine.PodsListed{})
			case machine.TakeSlot:
				events = append(events, machine.SlotAnswered{Held: true})
			case machine.FreeSlot:
				events = append(events, machine.SlotAnswered{})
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
	return machine.Marks{}
}

func TestTheAgentRestoresANodeThatTheFirstReleaseDrained(t *testing.T) {
	cleared := []machine.NodeCondition{{Type: "KernelDeadlock", Status: "False"}}
	for name, want := range map[string]machine.Marks{
		"mid-shutdown": {}, "sealed": {}, "drained-and-off": {}, "waiting-for-ready": {}, "manual-abandoned": {},
		"condition": {}, "condition-handled": {}, "notice": {}, "notice-handled": {}, "advice": {},
		"operators-marks": {Cordoned: true, Excluded: true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := marksAfterBoot(t, readNode(t, samples+"/nodes/"+name+".json"), cleared, nil); got != want {
				t.Errorf("the marks are %+v, want %+v", got, want)
			}
		})
	}
}

func TestTheAgentKeepsMarksThatStillApply(t *testing.T) {
	deadlock := []machine.NodeCondition{{Type: "KernelDeadlock", Status: "True"}}
	for name, world := range map[string]struct {
		conditions []machine.NodeCondition
		notices    []trigger.Notice
	}{
		"held":              {},
		"manual-done":       {},
		"condition":         {conditions: deadlock},
		"condition-handled": {conditions: deadlock},
		"notice-handled":    {notices: []trigger.Notice{{ID: "terminate"}}},
	} {
		t.Run(name, func(t *testing.T) {
			node := readNode(t, samples+"/nodes/"+name+".json")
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
	for _, path := range glob(t, samples+"/nodes/*.json") {
		node := readNode(t, path)
		node.Held = false
		got, err := machine.Restore(&node, false, dayAfter(node))
		must(t, err)
		theirs := path == samples+"/nodes/operators-marks.json"
		if want := (machine.Marks{Cordoned: theirs, Excluded: theirs, Handled: got.Handled}); got != want {
			t.Errorf("%s: the marks are %+v, want %+v", path, got, want)
		}
	}
}
