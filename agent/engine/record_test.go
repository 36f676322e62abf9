package engine_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func storedRecord(tb testing.TB) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// The sample has every field. It is never edited: nodes carry such records across an upgrade.
func TestARecordOfVersion1OpensWhole(t *testing.T) {
	record, err := model.ParseRecord(storedRecord(t))
	if err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(record); err != nil || string(again) != storedRecord(t) {
		t.Errorf("it reads as %s (%v)", again, err)
	}
}

func TestARecordThatCannotBeReadIsReportedAndKept(t *testing.T) {
	for text, why := range map[string]string{
		`{"version":1,"cau`:        "corrupt",
		`{}`:                       "no version",
		`{"version":2,"causes":7}`: "version 2",
		`{"version":1,"causes":7}`: "corrupt",
	} {
		r := newRig(t, engine.Options{}, app("web"))
		marks := model.Marks{Cordoned: true, Record: text}
		r.changeNode(func(n *model.Node) { n.Marks = marks })
		r.want(r.told(why), "a report of "+why+", and no write")
		wantEqual(r, "a report of "+why+", and no write", r.node.Marks, marks)
		if _, err := model.Restore(&r.node, false, r.now); err == nil {
			t.Errorf("%s: restored without force", text)
		}
		r.shutDown(time.Minute)
		r.wantStops("web")
		wantEqual(r, "the old record kept", r.node.Marks.Unreadable, text)
		r.send(host(nil))
		r.shutDown(time.Minute)
		wantEqual(r, "it to outlast the drain", r.node.Marks.Unreadable, text)
		wantEqual(r, "it to outlast the drain", r.said("moved the old record"), 1)
	}
}

func TestAnOperatorCannotRestoreANodeThatIsGoingDownWithoutForce(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	if _, err := model.Restore(&r.node, false, r.now); err == nil || !strings.Contains(err.Error(), "going down") {
		t.Errorf("got %v", err)
	}
	r.node.BootID = "boot-2"
	if marks, err := model.Restore(&r.node, false, r.now); err != nil || marks != (model.Marks{}) {
		t.Errorf("after the boot, got %+v, %v", marks, err)
	}
}

// Whatever the annotation holds, the agent comes to rest, and then writes a record that it can read.
func FuzzRecord(f *testing.F) {
	f.Add(storedRecord(f))
	f.Add(`{"version":1,"causes":[{"kind":"manual","since":"0000-01-01T00:00:00+23:00"},{"kind":"manual"}]}`)
	f.Add(`{"version":1,"bootID":"boot-1","causes":[{"kind":"notice","id":"spot/x"},{"kind":"shutdown"}],"marks":{"cordon":true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := newRig(t, watching(0), app("web"))
		r.node.Marks = model.Marks{Cordoned: true, Record: text, Handled: text}
		r.restart(nil)
		r.shutDown(time.Minute)
		if record, err := model.ParseRecord(r.node.Marks.Record); err != nil || record == nil || !r.node.Marks.Cordoned {
			t.Errorf("got %+v, %v", r.node.Marks, err)
		}
	})
}

func TestTheRecordIsWrittenInUTCAndToTheMillisecond(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.now = r.now.Add(1234567 * time.Nanosecond).In(time.FixedZone("", 3600))
	r.shutDown(time.Minute)
	wantEqual(r, "five such times", strings.Count(r.node.Marks.Record, `.001Z"`), 5)
}

func TestWhateverACloudSaysTheRecordCanBeRead(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "spot", Detail: "\xff"})
	wantEqual(r, "valid text", r.record().Causes[0].Detail, "?")
	r.shutDown(time.Minute)
	r.send(host(&pass.Shutdown{Since: r.now.Add(s), Deadline: r.now.AddDate(9000, 0, 0)}))
	wantEqual(r, "both causes, although one has a year that cannot be written", len(r.record().Causes), 2)
}

func TestTheRecordKeepsTheGravestCauseWhileNoneIsLeft(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.changeNode(func(n *model.Node) { n.Held = true })
	advice := pass.Notice{ID: "rebalance", Advice: true}
	r.list(advice)
	r.shutDown(time.Minute)
	r.send(host(nil), pass.FeedSeen{Feed: pass.Feed{Name: "spot"}})
	wantEqual(r, "the shutdown remembered", r.record().After, model.Shutdown)
	r.wantPhrase("the shutdown remembered", r.node.Marks.Record, `"causes":[]`)
	r.list(advice)
	wantEqual(r, "it forgotten once there is a cause", r.record().After, "")
}

func TestCausesAreDescribedByKindAndDetail(t *testing.T) {
	if got := model.DescribeCauses([]model.Cause{{Kind: model.Shutdown}, {Kind: model.Condition, Detail: "A=True"}}); got != "shutdown, condition (A=True)" {
		t.Errorf("got %q", got)
	}
}

func TestWhatANewerBowoutAddedToACauseOutlastsARewrite(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.changeNode(func(n *model.Node) {
		n.Marks.Record = strings.Replace(n.Marks.Record, `"kind":`, `"reason":"kernel","kind":`, 1)
	})
	r.exit(r.wantStops("web"))
	r.want(!r.record().Ended.IsZero(), "the field kept")
	r.wantPhrase("the field kept", r.node.Marks.Record, `"reason":"kernel"`)
}
