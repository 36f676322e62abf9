package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestRestoreAndAbandonRemoveOnlyBowoutsMarks(t *testing.T) {
	const (
		ours   = `{"version":1,"causes":[{"kind":"manual"}],"marks":{"cordon":true,"excludeFromLoadBalancers":true}}`
		theirs = `{"version":1,"causes":[{"kind":"manual"}],"marks":{}}`
	)
	for name, c := range map[string]struct {
		record       string
		controlPlane bool
		want         model.Marks
	}{
		"all are bowout's":               {record: ours},
		"some were there before":         {record: theirs, want: model.Marks{Cordoned: true, Excluded: true}},
		"no record":                      {want: model.Marks{Cordoned: true, Excluded: true}},
		"unreadable":                     {record: "{"},
		"unreadable, on a control plane": {record: "{", controlPlane: true, want: model.Marks{Excluded: true}},
	} {
		for verb, undo := range map[string]func(*model.Node, bool, time.Time) (model.Marks, error){"restore": model.Restore, "abandon": model.Abandon} {
			node := &model.Node{ControlPlane: c.controlPlane,
				Marks: model.Marks{Cordoned: true, Excluded: true, Tainted: true, Seal: "boot-1", Unreadable: "old", Record: c.record}}
			if got, err := undo(node, c.record == "{", time.Unix(1e9, 0)); err != nil || got != c.want {
				t.Errorf("%s, %s: got %+v, %v; want %+v", verb, name, got, err, c.want)
			}
		}
	}
}

func TestRestoreAndAbandonKeepAHeldCordon(t *testing.T) {
	r := wentDown(t)
	r.node.Held = true
	restored, err := model.Restore(&r.node, true, r.now)
	wantEqual(r, "the cordon and its record", err, nil)
	r.want(restored.Cordoned, "the cordon and its record")
	r.want(restored.Record != "", "the cordon and its record")
	r.want(!restored.Excluded, "the cordon and its record")
	abandoned, err := model.Abandon(&r.node, false, r.now)
	wantEqual(r, "the cordon alone", err, nil)
	wantEqual(r, "the cordon alone", abandoned, model.Marks{Cordoned: true})
}

func TestRestoreNeedsNoForceOnceTheNodeIsNotGoingDown(t *testing.T) {
	r := wentDown(t)
	marks, err := model.Restore(&r.node, false, r.now.Add(time.Minute))
	wantEqual(r, "a restore past the deadline", err, nil)
	wantEqual(r, "a restore past the deadline", marks, model.Marks{})

	r = newRig(t, engine.Options{})
	r.command(cause.ManualDrain{Remove: true, Deadline: r.now.Add(time.Minute)})
	marks, err = model.Restore(&r.node, false, r.now)
	wantEqual(r, "a restore of a removal", err, nil)
	wantEqual(r, "a restore of a removal", marks, model.Marks{})
}

func TestTheAgentDoesNotDrainAgainForWhatAnOperatorRestored(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.list(pass.Notice{ID: "rebalance", Advice: true})
	marks, err := model.Restore(&r.node, false, r.now)
	r.changeNode(func(n *model.Node) { n.Marks = marks })
	wantEqual(r, "the node in service", err, nil)
	r.want(r.inService(), "the node in service")
	wantEqual(r, "the node in service", r.noted(pass.NoteRestored), 1)
}
