package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func withAgent(n model.LabelledNode) {
	n.Conditions = append(n.Conditions, model.StatusCondition{Type: model.StampedCondition, Status: "True", Heartbeat: now()})
}

func zone(name string) func(model.LabelledNode) {
	return func(n model.LabelledNode) { n.Peer.Zone = name }
}

func parkedFor(d time.Duration) func(model.LabelledNode) {
	return func(n model.LabelledNode) { n.Turn.Parking = model.PauseTerms{Until: now().Add(d)}.Encode() }
}

// orderOf asks the named nodes, in that order. Those whose names begin with "night" have a window at 23:00, and "busy" has a pod to wait for.
func orderOf(tb testing.TB, limit string, nodes []model.LabelledNode, order RebootOrder) Rollout {
	tb.Helper()
	windows, err := turn.ParseWindows("23:00+1h")
	if err != nil {
		tb.Fatal(err)
	}
	r := &rebootRun{RebootOrder: order, mirror: Mirror{}}
	r.mirror.Apply(model.NodeChange{List: nodes})
	asked, err := r.pick()
	if err != nil {
		tb.Fatal(err)
	}
	return forecastOrder(nodes, order.requests(asked, now()), map[string]bool{"busy": true}, func(n *model.Node) turn.Settings {
		settings := turn.Settings{Mode: turn.OnRequest}
		if settings.Limit, _ = model.ParseLimit(limit); strings.HasPrefix(n.Name, "night") {
			settings.Schedule.Windows = windows
		}
		return settings
	}, now())
}

func TestTheForecastOfARollout(t *testing.T) {
	type nodes = []model.LabelledNode
	well := func(name string, edits ...func(model.LabelledNode)) model.LabelledNode {
		n := worker(name, edits...)
		withAgent(n)
		return n
	}
	late := func(s *model.RebootState) { s.HookFailed = "50-apt" }
	for name, c := range map[string]struct {
		limit, asked string
		nodes        nodes
		want         string
	}{
		"in the order given, the control plane last":  {"1", "m b a", nodes{well("a"), well("b"), well("m", controlPlane)}, "[b] [a] [m]"},
		"one zone at a time":                          {"2", "a b c d e", nodes{well("a"), well("b", zone("z")), well("c"), well("d"), well("e", zone("z"))}, "[a c] [b e] [d]"},
		"a turn under way and an older need go first": {"1", "a", nodes{well("a"), well("b", at(model.StepQueued, age(time.Hour))), well("c", at(model.StepRebooting), down), well("idle")}, "[c] [b] [a]"},
		"a pod to wait for":                           {"1", "busy a", nodes{well("a"), well("busy")}, "[a] [busy]"},
		"a window":                                    {"1", "night a m", nodes{well("a"), well("m", controlPlane), well("night")}, "[a] [m] 23:00 [night]"},
		"a node that is down":                         {"1", "a b c", nodes{well("a"), well("b"), well("c", down)}, "a:limit b:limit c:the node to be Ready"},
		"which is parked":                             {"1", "a", nodes{well("a"), well("c", down, parkedFor(time.Hour))}, "[a]"},
		"but not until the window":                    {"1", "night", nodes{well("night"), well("c", down, parkedFor(time.Hour))}, "night:limit"},
		"a parked node is not next":                   {"1", "a b", nodes{well("a", parkedFor(time.Hour)), well("b")}, "[b] a:this node to be unparked"},
		"a halt":                                      {"3", "a", nodes{well("a"), well("b", at(model.StepFailed, late))}, "a:halt b:its halt"},
		"no agent":                                    {"1", "a b", nodes{worker("a"), well("b")}, "[b] a:an agent"},
	} {
		t.Run(name, func(t *testing.T) {
			rollout := orderOf(t, c.limit, c.nodes, RebootOrder{Names: strings.Fields(c.asked)})
			var words []string
			for _, round := range rollout.Order {
				if !round.Opens.IsZero() {
					words = append(words, round.Opens.Format("15:04"))
				}
				words = append(words, fmt.Sprint(round.Nodes))
			}
			for _, stall := range rollout.Stalled {
				if stall.Rule != "" {
					stall.Waiting = string(stall.Rule)
				}
				words = append(words, stall.Node+":"+stall.Waiting)
			}
			if got := strings.Join(words, " "); !strings.HasPrefix(got, c.want) || len(rollout.Stalled) == 0 && got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALongRoundEndsAtTheLimitOrWithItsZone(t *testing.T) {
	nodes := []model.LabelledNode{worker("m", withAgent, controlPlane)}
	names := []string{"m"}
	for i := range 100 {
		nodes = append(nodes, worker(fmt.Sprint("node-", i), withAgent, zone(fmt.Sprint(i/50))))
		names = append(names, nodes[i+1].Name)
	}
	var sizes []int
	var order []string
	for _, round := range orderOf(t, "30", nodes, RebootOrder{Names: names}).Order {
		sizes, order = append(sizes, len(round.Nodes)), append(order, round.Nodes...)
	}
	if want := []int{30, 20, 30, 20, 1}; !slices.Equal(sizes, want) {
		t.Errorf("got rounds of %v, want %v", sizes, want)
	}
	if want := slices.Concat(names[1:], names[:1]); !slices.Equal(order, want) {
		t.Errorf("got the order %v, want %v", order, want)
	}
}

func BenchmarkTheForecastOfARollout(b *testing.B) {
	nodes := make([]model.LabelledNode, 5000)
	for i := range nodes {
		nodes[i] = worker(fmt.Sprint("node-", i), withAgent, zone(fmt.Sprint(i%3)))
	}
	for b.Loop() {
		if rollout := orderOf(b, "1", nodes, RebootOrder{}); len(rollout.Order) != len(nodes) {
			b.Fatalf("%d rounds", len(rollout.Order))
		}
	}
}

func TestWhichNodesNeedAttention(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*Node)
		want bool
	}{
		"well":               {func(*Node) {}, false},
		"outside its window": {func(n *Node) { n.Reboot = &Need{Step: model.StepWaiting, Opens: now()} }, false},
		"behind others":      {func(n *Node) { n.Reboot = &Need{Step: model.StepQueued, Rule: turn.RuleLimit, Waiting: "b"} }, false},
		"in a paused fleet":  {func(n *Node) { n.Reboot, n.FleetPaused = &Need{Step: model.StepWaiting}, true }, false},
		"not Ready":          {func(n *Node) { n.Ready = false }, true},
		"stale":              {func(n *Node) { n.Protection = Stale }, true},
		"cordoned":           {func(n *Node) { n.State = pass.PhaseCordoned }, true},
		"parked":             {func(n *Node) { n.Parked = &model.PauseTerms{} }, true},
		"held up by a hook":  {func(n *Node) { n.Reboot = &Need{Step: model.StepWaiting} }, true},
		"undone before":      {func(n *Node) { n.Reboot = &Need{Step: model.StepQueued, Tries: 1} }, true},
		"failed":             {func(n *Node) { n.Reboot = &Need{Step: model.StepFailed} }, true},
	} {
		n := Node{Ready: true, Protection: Protected, State: pass.PhaseInService}
		if c.edit(&n); n.NeedsAttention() != c.want {
			t.Errorf("%s: got %t", name, !c.want)
		}
	}
}
