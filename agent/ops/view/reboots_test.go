package view

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"bowout/agent/config"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/ops/fleet"
)

func rebootingNode(name, window string, marks model.TurnMarks, state model.RebootState) model.LabelledNode {
	return model.LabelledNode{Node: node(name, "True", "A shutdown is held for up to 2m", time.Minute, func(n *model.Node) {
		state.BootID = n.BootID
		if state.Step == model.StepQueued {
			state.Expires, marks.Queue = now().Add(time.Minute), strconv.FormatInt(model.QueueRank(state.Since, name), 10)
		}
		marks.Turn, marks.State = state.Token, state.Encode()
		n.Turn, n.Peer = marks, model.PeerFacts{Name: name, Ready: true}
		n.Published = model.Publish(model.Agent{Version: "1.1.0", Settings: map[string]string{"window": window}})
	})}
}

func TestStatusSaysWhoNeedsARebootAndWhatEachWaitsFor(t *testing.T) {
	const file = "/run/reboot-required"
	since := now().Add(-3 * time.Hour)
	nodes := fleet.DescribeCluster("", []model.LabelledNode{
		rebootingNode("worker-1", "2m0s", model.TurnMarks{}, model.RebootState{Step: model.StepRebooting, Need: file, Since: since, Token: "t", Due: now().Add(-time.Minute)}),
		rebootingNode("worker-2", "2m0s", model.TurnMarks{}, model.RebootState{Step: model.StepQueued, Need: file, Since: since}),
		rebootingNode("worker-3", "5m0s", model.TurnMarks{Paused: "true"}, model.RebootState{Step: model.StepWaiting, Need: file, Since: since, Waiting: "this node to be resumed"}),
		rebootingNode("worker-4", "2m0s", model.TurnMarks{Request: model.RebootRequest{Since: now().Add(-5 * time.Second), Now: true}.Encode()}, model.RebootState{}),
		rebootingNode("worker-5", "2m0s", model.TurnMarks{}, model.RebootState{}),
	}, now())
	expect(t, "status-reboots", nodes, func(p *Page, nodes []fleet.Node) { p.Fleet(whole(nodes), now()) })
	expect(t, "status-halt", nodes[0], func(p *Page, n fleet.Node) { p.Status(n, now()) })
}

func whole(nodes []fleet.Node) fleet.Overview {
	return fleet.Overview{All: nodes, Selected: nodes, Shown: nodes}
}

func TestStatusSaysWhoHasStoppedANodeAndWhenATurnGivesUp(t *testing.T) {
	const file = "/run/reboot-required"
	since := now().Add(-3 * time.Hour)
	terms := func(reason string, left time.Duration) model.Pause {
		return model.PauseTerms{Reason: reason, By: "ana@laptop as admin", Since: since, Until: now().Add(left)}.Encode()
	}
	objects := []model.LabelledNode{
		rebootingNode("worker-1", "2m0s", model.TurnMarks{FleetPaused: terms("an older freeze", time.Hour)}, model.RebootState{
			Step: model.StepDraining, Need: file, Since: since, Token: "t", Due: now().Add(time.Minute), Waiting: "shop/db-0", Tries: 2, Undone: "its hook failed",
		}),
		rebootingNode("worker-2", "2m0s", model.TurnMarks{Parking: terms("new disks "+hostile, time.Hour), FleetPaused: terms("year's end", 72*time.Hour)}, model.RebootState{}),
		rebootingNode("worker-3", "2m0s", model.TurnMarks{Parking: terms("over", 0), Paused: terms("over", 0)}, model.RebootState{}),
	}
	objects[1].Marks = model.Marks{Cordoned: true, Record: `{"version":1,"since":"2026-03-04T00:00:00Z","causes":[{"kind":"manual","since":"2026-03-04T00:00:00Z","done":true,"operatorReason":"new disks","operator":"bo@laptop"}]}`}
	nodes := fleet.DescribeCluster("", objects, now())
	expect(t, "status-stopped", nodes, func(p *Page, nodes []fleet.Node) {
		p.Fleet(whole(nodes), now())
		p.Status(nodes[1], now())
	})

	text := render(false, func(p *Page) { p.Fleet(fleet.Overview{All: nodes, Selected: nodes[2:]}, now()) })
	for _, want := range []string{"No node needs attention", "1 of 1 node protected", "\nPAUSED "} {
		if !strings.Contains(text, want) {
			t.Errorf("a view of one healthy node lacks %q:\n%s", want, text)
		}
	}
}

func TestADryRunShowsTheOrderAndWhatWouldStallIt(t *testing.T) {
	expect(t, "reboot-dry-run", fleet.Rollout{
		Order: []fleet.Round{{Nodes: []string{"worker-1", "worker-2"}}, {Nodes: []string{"worker-3"}, Opens: now().Add(20 * time.Hour)}},
		Stalled: []fleet.Stall{
			{Node: "master-1", Waiting: "worker-4 (NotReady), since a control-plane node goes alone", Rule: "control-plane"},
			{Node: "worker-4", Waiting: "the node to be Ready"},
		},
		Delayed: []fleet.Stall{{Node: "worker-2", Waiting: "the check hook 10-alerts"}},
		Workloads: []forecast.Workload{{Kind: "Deployment", Namespace: "shop", Name: "api", Findings: []forecast.Finding{{
			Harm: forecast.BlocksDrain, Code: "budget-never-opens", Text: "The budget shop/api can never open: it needs 2 of 2 pods",
			Fix: "add a replica, lower minAvailable or raise maxUnavailable", Pods: []string{"api-1"}, Nodes: []string{"worker-1"},
		}}}},
	}, (*Page).Rollout)
}

func FuzzAnyRebootMarksCanBeShown(f *testing.F) {
	f.Add(`{"step":"\u001b[2J","need":"\u009b","waiting":"\n"}`, `{"since":"9999-01-01T00:00:00Z"}`, "t")
	f.Add(`{"step":"queued","parked":"(","limit":"-1"}`, "{", "")
	f.Add("{", "", "t")
	f.Fuzz(func(t *testing.T, state, request, claim string) {
		object := &model.Node{Name: "n", Peer: model.PeerFacts{Name: "n"}, Turn: model.TurnMarks{State: state, Request: request, Turn: claim}}
		nodes := fleet.DescribeCluster("", []model.LabelledNode{{Node: object}}, now())
		if text := render(false, func(p *Page) { p.Status(nodes[0], now()); p.Fleet(whole(nodes), now()) }); !printable(text) {
			t.Errorf("wrote %q", text)
		}
	})
}

func TestConfigSaysWhenTheNextRebootWindowOpens(t *testing.T) {
	for windows, want := range map[string][2]string{
		"Sat 23:00+3h": {"opens Sat 2026-03-07 23:00 CET, in 3d, and closes Sun 2026-03-08 02:00 CET.", `"nextRebootWindow": { "open": false, "opens": "2026-03-07T23:00:00+01:00"`},
		"03:30+1h":     {"is open now, until Wed 2026-03-04 04:30 CET.", `"open": true`},
		"":             {"The file is /dev/null", `"source": "default" } ] }`},
	} {
		cfg, err := config.Load(pflag.NewFlagSet("test", pflag.ContinueOnError), []string{"BOWOUT_CONFIG=/dev/null", "BOWOUT_TIME_ZONE=Europe/Berlin", "BOWOUT_REBOOT_WINDOWS=" + windows})
		if err != nil {
			t.Fatal(err)
		}
		var encoded strings.Builder
		settings := SettingsAt(cfg, now())
		if err := JSON(&encoded, settings); err != nil {
			t.Fatal(err)
		}
		text := strings.Join(strings.Fields(render(false, func(p *Page) { p.Settings(settings, now()) })), " ")
		if !strings.HasSuffix(text, want[0]) || !strings.Contains(strings.Join(strings.Fields(encoded.String()), " "), want[1]) {
			t.Errorf("%q: want %q in\n%s\n%s", windows, want, text, &encoded)
		}
	}
}

func TestANodeWhoseRebootHasDrainedItIsShownAsDrained(t *testing.T) {
	drained := node("n", "", "", 0, record(`"causes":[{"kind":"manual","id":"reboot","since":"2026-03-04T02:59:20Z"}],"ended":"2026-03-04T02:59:30Z","outcome":"drained"`))
	if got := fleet.Describe("", []*model.Node{drained}, now())[0].State; got != pass.PhaseDrained {
		t.Errorf("got %s", got)
	}
}
