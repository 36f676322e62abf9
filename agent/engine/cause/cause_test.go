package cause_test

import (
	"slices"
	"testing"
	"time"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func newPass() *pass.Pass { return pass.New(1, time.Unix(1e9, 0)) }

// recorded is the view of a Node whose record has causes.
func recorded(cordoned bool, causes ...model.Cause) pass.View {
	view := pass.View{Heard: true, Listed: true, Node: &model.Node{Marks: model.Marks{Cordoned: cordoned}}}
	if len(causes) > 0 {
		view.Record = &model.Record{BootID: "old", Causes: causes}
	}
	return view
}

// desired makes a pass, and names the causes that the record should have.
func desired(p *pass.Pass, set cause.Set, progress pass.Progress, view pass.View) string {
	set.Demand(p, view)
	if d := set.Desired(p, progress, view); d != nil {
		return model.DescribeCauses(d.Causes)
	}
	return "left alone"
}

func shutdownAt(now time.Time) pass.Event {
	return pass.HostSeen{Host: pass.Host{Known: true, Shutdown: &pass.Shutdown{Since: now, Deadline: now.Add(time.Minute)}}}
}

func TestAnUnknownKindOfCauseIsSomeoneElses(t *testing.T) {
	other := model.Cause{Kind: "firmware", Deadline: time.Unix(1, 0)}
	for _, c := range []struct {
		name, boot         string
		cordoned, shutdown bool
		want               string
	}{
		{"it is kept", "old", true, false, "firmware"},
		{"through a shutdown", "old", true, true, "shutdown, firmware"},
		{"and a boot", "new", true, false, "firmware"},
		{"an uncordon ends it", "old", false, false, ""},
		{"unless the host is going down", "old", false, true, "shutdown, firmware"},
	} {
		p, agent, view := newPass(), cause.NewAgent(cause.Options{BootID: c.boot}), recorded(c.cordoned, other)
		agent.Apply(p, pass.RecordInherited{Record: view.Record})
		if c.shutdown {
			agent.Apply(p, shutdownAt(p.Now))
		}
		if got := desired(p, agent, pass.Progress{}, view); got != c.want || model.HasCause(agent.Demand(p, view).Active, other) {
			t.Errorf("%s: got %q, want %q and no drain for it", c.name, got, c.want)
		}
	}
}

func TestAShutdownDemandsItsDeadlineAndIsReleasedOnceDrained(t *testing.T) {
	p, agent, view := newPass(), cause.NewAgent(cause.Options{}), recorded(true)
	agent.Apply(p, shutdownAt(p.Now))
	demand := agent.Demand(p, view)
	if !demand.Deadline.Equal(p.Now.Add(time.Minute)) || !demand.Signal.Equal(p.Now) || !demand.Daemons {
		t.Fatalf("the demand is %+v", demand)
	}
	for _, c := range []struct {
		outcome pass.Outcome
		writing bool
		in      time.Duration
	}{{"", false, 59 * time.Second}, {pass.OutcomeDrained, true, time.Second}, {pass.OutcomeDrained, false, 0}} {
		released := agent.Finish(p, pass.Results{Progress: pass.Progress{HasDrain: true, Deadline: demand.Deadline, Outcome: c.outcome}, Marks: pass.Marks{Writing: c.writing}}, view)
		if got := p.End("").Effects; !slices.Equal(got, []pass.Effect{pass.Release{At: p.Now.Add(c.in)}}) || released.IsZero() != (c.in > 0) {
			t.Errorf("%+v: got %+v, released at %v", c, got, released)
		}
	}
}

func TestAConditionDrainsOnlyWithASlotAndUntilItIsDismissed(t *testing.T) {
	p, view := newPass(), recorded(true)
	agent := cause.NewAgent(cause.Options{Conditions: []cause.ConditionRule{{Type: "Bad", Status: "True"}}})
	agent.Finish(p, pass.Results{}, pass.View{})
	if got := p.End("").Effects; len(got) > 0 {
		t.Errorf("with no Node: %+v", got)
	}
	view.Node.Conditions = []model.StatusCondition{{Type: "Bad", Status: "True"}}
	if demand := agent.Demand(p, view); len(demand.Active) > 0 {
		t.Errorf("with no slot: %+v", demand)
	}
	for phase, want := range map[pass.Phase]pass.Phase{pass.PhaseInService: pass.PhaseQueued, pass.PhaseCordoned: pass.PhaseCordoned} {
		status := pass.Status{Phase: phase}
		if agent.Describe(&status, view); status.Phase != want {
			t.Errorf("%s became %s", phase, status.Phase)
		}
	}
	// The agent takes over a claim that was admitted, by writing it anew.
	view.Node.Turn = view.Node.Turn.WithSlot(model.SlotClaim{Token: "left", Limit: 1, Admitted: true})
	agent.Finish(p, pass.Results{}, view)
	view.Node.Turn = p.End("").Effects[0].(pass.WriteTurn).To
	demand := agent.Demand(p, view)
	if len(demand.Active) != 1 || !demand.Deadline.IsZero() {
		t.Fatalf("with a slot: %+v", demand)
	}
	view.Record, view.Node.Marks.Handled = &model.Record{Causes: demand.Active}, `["condition/Bad"]`
	if got := desired(p, agent, pass.Progress{}, view); got != "" {
		t.Errorf("once dismissed: %q", got)
	}
}

func TestACommandBeginsWithTheNodeAndItsPodsAndEndsWithTheNode(t *testing.T) {
	p, command := newPass(), cause.NewCommand(cause.ManualDrain{Remove: true})
	unlisted := recorded(true, model.Cause{Kind: model.Shutdown})
	unlisted.Listed = false
	for _, view := range []pass.View{{Listed: true}, unlisted} {
		if got := desired(p, command, pass.Progress{}, view); got != "left alone" {
			t.Errorf("%+v: got %q", view, got)
		}
	}
	demand := command.Demand(p, recorded(false))
	if len(demand.Active) != 1 || !demand.Unrecorded || !demand.DownSince.Equal(p.Now) || !command.Desired(p, pass.Progress{}, recorded(false)).Uncordon {
		t.Errorf("once begun: %+v", demand)
	}
	if demand := command.Demand(p, pass.View{}); len(demand.Active) > 0 {
		t.Errorf("with no Node: %+v", demand)
	}
}

func TestWhichOtherCausesACommandKeeps(t *testing.T) {
	const own = "manual (bowout drain)"
	advice, shutdown := model.Cause{Kind: model.Advice}, model.Cause{Kind: model.Shutdown, GoingDown: true}
	for _, c := range []struct {
		name      string
		view      pass.View
		withdrawn bool
		want      string
	}{
		{"a finished drain is superseded", recorded(true, model.Cause{Kind: model.Manual, Done: true}), false, own},
		{"one under way is not", recorded(true, model.Cause{Kind: model.Manual}), false, "manual, " + own},
		{"nor is an unknown kind", recorded(true, model.Cause{Kind: "firmware", Done: true}), false, "firmware, " + own},
		{"an uncordon has ended the agent's", recorded(false, advice), false, own},
		{"but not a shutdown", recorded(false, shutdown), false, "shutdown, " + own},
		{"an undoing leaves the uncordon for the agent to see", recorded(false, advice), true, "advice"},
	} {
		p, command := newPass(), cause.NewCommand(cause.ManualDrain{})
		command.Demand(p, c.view)
		if c.withdrawn {
			command.Apply(p, pass.Withdrawn{})
		}
		if got := desired(p, command, pass.Progress{Outcome: pass.OutcomeDrained}, c.view); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEmptyDirsAreDestroyedOnlyWithTheOperatorsConsent(t *testing.T) {
	for drain, want := range map[cause.ManualDrain]bool{
		{}: false, {Force: true}: true, {DeleteEmptyDirs: true}: true, {Force: true, KeepEmptyDirs: true}: false,
	} {
		if got := drain.DestroysEmptyDirs(); got != want {
			t.Errorf("%+v: got %t", drain, got)
		}
	}
}
