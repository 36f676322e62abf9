package view

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"bowout/agent/config"
	"bowout/agent/machine"
	"bowout/agent/report/fleet"
	"bowout/internal/published"
	"bowout/internal/rollout"
	"bowout/internal/turn"
)

func rebootingNode(name, window string, marks turn.Marks, state turn.State) rollout.Node {
	return rollout.Node{Node: node(name, "True", "A shutdown is held for up to 2m", time.Minute, func(n *machine.Node) {
		state.BootID = n.BootID
		if state.Step == turn.Queued {
			state.Expires, marks.Queue = now().Add(time.Minute), strconv.FormatInt(turn.Rank(state.Since, name), 10)
		}
		marks.Turn, marks.State = state.Token, state.Encode()
		n.Turn, n.Peer = marks, turn.Facts{Name: name, Ready: true}
		n.Published = published.Encode(published.Agent{Version: "1.1.0", Settings: map[string]string{"window": window}})
	})}
}

func TestStatusSaysWhoNeedsARebootAndWhatEachWaitsFor(t *testing.T) {
	const file = "/run/reboot-required"
	since := now().Add(-3 * time.Hour)
	nodes := fleet.DescribeCluster("", []rollout.Node{
		rebootingNode("worker-1", "2m0s", turn.Marks{}, turn.State{Step: turn.Rebooting, Need: file, Since: since, Token: "t", Due: now().Add(-time.Minute)}),
		rebootingNode("worker-2", "2m0s", turn.Marks{}, turn.State{Step: turn.Queued, Need: file, Since: since}),
		rebootingNode("worker-3", "5m0s", turn.Marks{Paused: true}, turn.State{Step: turn.Waiting, Need: file, Since: since, Waiting: "this node to be resumed"}),
		rebootingNode("worker-4", "2m0s", turn.Marks{Request: turn.Request{Since: now().Add(-5 * time.Second), Now: true}.Encode()}, turn.State{}),
		rebootingNode("worker-5", "2m0s", turn.Marks{}, turn.State{}),
	}, now())
	expect(t, "status-reboots", nodes, func(p *Page, nodes []fleet.Node) { p.Fleet(nodes, now()) })
	expect(t, "status-halt", nodes[0], func(p *Page, n fleet.Node) { p.Status(n, now()) })

	nodes[4].FleetPaused = true
	if text := render(false, func(p *Page) { p.Fleet(nodes, now()) }); !strings.Contains(text, "\nPAUSED ") {
		t.Errorf("the pause is not shown:\n%s", text)
	}
}

func FuzzAnyRebootMarksCanBeShown(f *testing.F) {
	f.Add(`{"step":"\u001b[2J","need":"\u009b","waiting":"\n"}`, `{"since":"9999-01-01T00:00:00Z"}`, "t")
	f.Add(`{"step":"queued","parked":"(","limit":"-1"}`, "{", "")
	f.Add("{", "", "t")
	f.Fuzz(func(t *testing.T, state, request, claim string) {
		object := &machine.Node{Name: "n", Peer: turn.Facts{Name: "n"}, Turn: turn.Marks{State: state, Request: request, Turn: claim}}
		nodes := fleet.DescribeCluster("", []rollout.Node{{Node: object}}, now())
		if text := render(false, func(p *Page) { p.Status(nodes[0], now()); p.Fleet(nodes, now()) }); !printable(text) {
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
	if got := fleet.Describe([]*machine.Node{drained}, now())[0].State; got != fleet.Drained {
		t.Errorf("got %s", got)
	}
}
