package view

import (
	"testing"
	"time"

	"bowout/agent/model"
	"bowout/agent/ops/fleet"
)

func node(name, protected, message string, silent time.Duration, edit func(*model.Node)) *model.Node {
	n := &model.Node{Name: name, BootID: "b1", Conditions: []model.StatusCondition{{Type: "Ready", Status: "True"}}}
	if protected != "" {
		n.Conditions = append(n.Conditions, model.StatusCondition{
			Type: "ShutdownProtected", Status: protected, Message: message, Heartbeat: now().Add(-silent), Since: now().Add(-72 * time.Hour),
		})
	}
	if edit != nil {
		edit(n)
	}
	return n
}

func record(fields string) func(*model.Node) {
	return func(n *model.Node) {
		n.Marks = model.Marks{Cordoned: true, Record: `{"version":1,"since":"2026-03-04T02:59:20Z","bootID":"b1","marks":{"cordon":true,"excludeFromLoadBalancers":true},` + fields + `}`}
	}
}

func TestStatusSaysWhichNodesNeedAttentionWhyAndSinceWhen(t *testing.T) {
	const held = "A shutdown is held for up to 2m"
	nodes := fleet.Describe("", []*model.Node{
		node("fine", "True", held, time.Minute, nil),
		node("bare", "", "", 0, nil),
		node("ip-10-120-130-140.ap-southeast-2.compute.internal", "True", held, 3*time.Hour, nil),
		node("no-bus", "False", "the system bus is not there: "+hostile, time.Minute, func(n *model.Node) { n.Conditions[1].Reason = "NoLock" }),
		node("a-rebooting", "False", "The host is going down", time.Second, func(n *model.Node) {
			record(`"causes":[{"kind":"shutdown","detail":"reboot","since":"2026-03-04T02:59:20Z"}],"deadline":"2026-03-04T03:01:20Z"`)(n)
			n.Conditions[1].Reason = "HostGoingDown"
		}),
		node("sick", "True", held, time.Minute,
			record(`"causes":[{"kind":"condition","detail":"KernelDeadlock","since":"2026-03-04T02:59:20Z"}],"ended":"2026-03-04T02:59:30Z","outcome":"drained"`)),
		node("sick-too", "True", held, time.Minute, func(n *model.Node) {
			n.Conditions = append(n.Conditions, model.StatusCondition{Type: "DrainInProgress", Reason: "Queued", Message: "Waits for a slot, which sick holds"})
		}),
		node("booting", "True", held, time.Second, record(`"after":"shutdown"`)),
		node("held", "True", held, time.Second, func(n *model.Node) { record(`"after":"shutdown"`)(n); n.Held = true }),
		node("by-hand", "True", held, time.Second, func(n *model.Node) { n.Marks.Cordoned = true }),
		node("newer", "True", held, time.Second, func(n *model.Node) { n.Marks = model.Marks{Cordoned: true, Record: `{"version":9}`} }),
	}, now())
	expect(t, "status-all", nodes, func(p *Page, nodes []fleet.Node) { p.Fleet(whole(nodes), now()) })
	expect(t, "status", nodes[0], func(p *Page, n fleet.Node) { p.Status(n, now()) })
}

func FuzzAnyRecordOnANodeCanBeShown(f *testing.F) {
	f.Add(`{"version":1,"causes":[{"kind":"manual","detail":"\u001b[2J"}],"deadline":"9999-01-01T00:00:00Z","marks":{"seal":true}}`)
	f.Add(`{"version":1,"causes":[{"kind":"\u009b"}]}`)
	f.Fuzz(func(t *testing.T, record string) {
		nodes := fleet.Describe("", []*model.Node{{Name: "n", Marks: model.Marks{Record: record}}}, now())
		if text := render(false, func(p *Page) { p.Status(nodes[0], now()); p.Fleet(whole(nodes), now()) }); !printable(text) {
			t.Errorf("wrote %q", text)
		}
	})
}
