package model_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/model"
)

// newer has an unknown field at every level, and an unknown kind of cause.
const newer = `{"version":1,"inRecord":{"a":[1]},"since":"2001-01-01T00:00:00Z",
	"causes":[{"kind":"advice","id":"x","inCause":2},{"kind":"firmware","inOther":3}],
	"marks":{"cordon":true,"inMarks":4},"perNode":[{"kind":"DaemonSet","namespace":"ns","name":"cni","inWorkload":5}]}`

func TestARewriteKeepsWhatANewerBowoutWrote(t *testing.T) {
	old, err := model.ParseRecord(newer)
	if err != nil {
		t.Fatal(err)
	}
	desired := model.DesiredMarks{
		Causes:  []model.Cause{{Kind: model.Shutdown}, {Kind: model.Advice, ID: "x"}, old.Causes[1]},
		Owned:   old.Marks,
		PerNode: []model.Workload{{Kind: "DaemonSet", Namespace: "ns", Name: "cni"}},
	}
	n := &model.Node{Marks: model.Marks{Cordoned: true, Record: newer}}
	n.Marks = desired.Marks(n, old, time.Unix(1e9, 0))
	for _, want := range []string{`"inRecord":{"a":[1]}`, `"inCause":2`, `"firmware"`, `"inOther":3`, `"inMarks":4`, `"inWorkload":5`, `"cni"`, `"shutdown"`} {
		if strings.Count(n.Marks.Record, want) != 1 {
			t.Errorf("want %s once in %s", want, n.Marks.Record)
		}
	}
	rewritten, _ := model.ParseRecord(n.Marks.Record)
	if again := desired.Marks(n, rewritten, time.Unix(2e9, 0)); again != n.Marks {
		t.Errorf("a second rewrite gives %+v", again)
	}
}

func TestARestoreRemovesAnUnknownCauseAndDismissesOnlyKnownOnes(t *testing.T) {
	got, err := model.Restore(&model.Node{Marks: model.Marks{Cordoned: true, Record: newer}}, false, time.Unix(1e9, 0))
	if want := (model.Marks{Handled: `["advice/x"]`}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyMarksThatBowoutSetAreRemoved(t *testing.T) {
	for _, before := range []model.Marks{{}, {Cordoned: true}, {Excluded: true}} {
		n, now := &model.Node{BootID: "boot", Marks: before}, time.Unix(1e9, 0)
		n.Marks = model.DesiredMarks{Causes: []model.Cause{{Kind: model.Shutdown, GoingDown: true, Sealed: now}}}.Marks(n, nil, now)
		if m := n.Marks; !m.Cordoned || !m.Excluded || !m.Tainted || m.Seal != "boot" {
			t.Errorf("going down gives %+v", m)
		}
		restored, _ := model.Restore(n, false, now)
		abandoned, _ := model.Abandon(n, false, now)
		if restored != before || abandoned != before {
			t.Errorf("%+v came back as %+v and %+v", before, restored, abandoned)
		}
	}
}

func TestARecordIsCanonicalText(t *testing.T) {
	now := time.Date(2001, 1, 1, 1, 0, 0, 1234567, time.FixedZone("", 3600))
	causes := []model.Cause{{Kind: model.Manual, ID: "\xff", Since: now, Deadline: now.AddDate(9000, 0, 0)}}
	const stamp = `"since":"2001-01-01T00:00:00.001Z"`
	want := `{"version":1,"causes":[{"kind":"manual","id":"?",` + stamp + `}],` + stamp + `,"marks":{"cordon":true}}`
	if got := (model.DesiredMarks{Causes: causes}).Marks(&model.Node{}, &model.Record{Since: now, After: model.Notice}, now).Record; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
