package fleet

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func clockTime(clock string) time.Time {
	t, _ := time.Parse(time.RFC3339, "2026-03-04T"+clock+":00Z") // A mistake gives the zero time, which fails the test.
	return t
}

// protectedNode had its kubelet's report at 02:50 and its agent's at 02:58, both in the boot aaaaaaaa.
func protectedNode(edits ...func(*model.Node)) *model.Node {
	n := &model.Node{Name: "n", BootID: "aaaaaaaa-1", Conditions: []model.StatusCondition{
		{Type: "Ready", Status: "True", Heartbeat: clockTime("02:50")},
		{Type: "ShutdownProtected", Status: "True", Heartbeat: clockTime("02:58")},
	}}
	n.Published.Boot = "aaaaaaaa"
	for _, edit := range edits {
		edit(n)
	}
	return n
}

func recorded(fields string) func(*model.Node) {
	return func(n *model.Node) {
		n.Marks = model.Marks{Cordoned: true, Record: `{"version":1,"bootID":"aaaaaaaa-1","marks":{"cordon":true},` + fields + `}`}
	}
}

func says(reason string) func(*model.Node) {
	return func(n *model.Node) { n.Conditions[1].Status, n.Conditions[1].Reason = "False", reason }
}

func rebooted(n *model.Node) { n.BootID, n.Conditions[0].Heartbeat = "bbbbbbbb-1", clockTime("02:59") }

const (
	shutdownCause = `"causes":[{"kind":"shutdown","goingDown":true,"since":"2026-03-04T02:55:00Z","deadline":"2026-03-04T02:57:00Z"}],"deadline":"2026-03-04T02:57:00Z"`
	fault         = `"causes":[{"kind":"condition","since":"2026-03-04T02:55:00Z"}]`
	ended         = `,"ended":"2026-03-04T02:56:00Z"`
)

func TestOnlyTheOutcomeDrainedShowsAsDrained(t *testing.T) {
	drainedCondition := func(n *model.Node) {
		n.Conditions = append(n.Conditions, model.StatusCondition{Type: "Drained", Status: "True"})
	}
	clean := recorded(shutdownCause + ended + `,"outcome":"drained"`)
	for name, c := range map[string]struct {
		node  *model.Node
		state pass.Phase
		why   string
	}{
		"clean":                       {protectedNode(clean), pass.PhaseDrained, "For shutdown"},
		"out of time":                 {protectedNode(recorded(shutdownCause+ended+`,"outcome":"deadline"`), drainedCondition), pass.PhaseCordoned, "Time ran out"},
		"no API server":               {protectedNode(recorded(shutdownCause + ended + `,"outcome":"unreachable"`)), pass.PhaseCordoned, "API server"},
		"unconfirmed":                 {protectedNode(recorded(fault + ended + `,"outcome":"unconfirmed"`)), pass.PhaseCordoned, "not seen to exit"},
		"a newer agent's outcome":     {protectedNode(recorded(fault + ended + `,"outcome":"other"`)), pass.PhaseCordoned, "not known"},
		"no outcome":                  {protectedNode(recorded(shutdownCause + ended)), pass.PhaseCordoned, "not known"},
		"no outcome, and a condition": {protectedNode(recorded(shutdownCause+ended), drainedCondition), pass.PhaseCordoned, "not known"},
		"past its deadline":           {protectedNode(recorded(shutdownCause)), pass.PhaseCordoned, "not seen to end"},
		"under way":                   {protectedNode(recorded(fault)), pass.PhaseDraining, "For condition"},
		"its agent was stopped":       {protectedNode(recorded(fault), says("AgentStopped")), pass.PhaseCordoned, "not seen to end"},
		"its unprotected agent died":  {protectedNode(recorded(fault), says("NoLock"), rebooted), pass.PhaseCordoned, "not seen to end"},
		"back from its shutdown":      {protectedNode(clean, rebooted), pass.PhaseCordoned, "is back"},
		"back in the same boot":       {protectedNode(clean, func(n *model.Node) { n.Conditions[0].Heartbeat = clockTime("02:59") }), pass.PhaseCordoned, "is back"},
		"uncordoned with no agent":    {protectedNode(clean, func(n *model.Node) { n.Marks.Cordoned = false }), pass.PhaseInService, "Uncordoned"},
		"by hand, and booted since":   {protectedNode(recorded(`"causes":[{"kind":"manual","done":true}]`), rebooted), pass.PhaseDrained, "For manual"},
		"by hand, unconfirmed":        {protectedNode(recorded(`"causes":[{"kind":"manual","done":true,"unconfirmed":true}]`)), pass.PhaseCordoned, "not seen to exit"},
		"by a command that died":      {protectedNode(recorded(`"causes":[{"kind":"manual","deadline":"2026-03-04T02:57:00Z"}]`)), pass.PhaseCordoned, "not seen to end"},
	} {
		if got := Describe("", []*model.Node{c.node}, clockTime("03:00"))[0]; got.State != c.state || !strings.Contains(got.StateWhy, c.why) {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got.State, got.StateWhy, c.state, c.why)
		}
	}
}

func TestAnAgentsWordLapsesWithItsBoot(t *testing.T) {
	older := func(n *model.Node) { n.Published.Boot = "" }
	lost := func(n *model.Node) { n.Conditions[0].Status, n.Conditions[0].Since = "Unknown", clockTime("02:59") }
	for name, c := range map[string]struct {
		node *model.Node
		want Protection
	}{
		"the same boot":                  {protectedNode(), Protected},
		"a boot with no agent":           {protectedNode(rebooted), Stale},
		"a boot with no dry-run agent":   {protectedNode(says("DryRun"), rebooted), Stale},
		"an agent ahead of its kubelet":  {protectedNode(func(n *model.Node) { n.Published.Boot = "bbbbbbbb" }), Protected},
		"going down":                     {protectedNode(says("HostGoingDown"), lost), Unprotected},
		"back":                           {protectedNode(says("HostGoingDown"), rebooted), Stale},
		"back, after an older agent":     {protectedNode(says("HostGoingDown"), older, recorded(shutdownCause), rebooted), Stale},
		"stopped, and booted since":      {protectedNode(says("AgentStopped"), rebooted), Unprotected},
		"a host that has lost its power": {protectedNode(lost), Stale},
	} {
		if got := Describe("", []*model.Node{c.node}, clockTime("03:00"))[0]; got.Protection != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got.Protection, got.ProtectionWhy, c.want)
		}
	}
}
