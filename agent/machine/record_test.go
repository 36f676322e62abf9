package machine_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"bowout/agent/machine"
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
	record, err := machine.ParseRecord(storedRecord(t))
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
		r := newRig(t, machine.Options{}, app("web"))
		marks := machine.Marks{Cordoned: true, Record: text}
		r.changeNode(func(n *machine.Node) { n.Marks = marks })
		r.want(r.told(why) && r.node.Marks == marks, "a report of "+why+", and no write")
		if _, err := machine.Restore(&r.node, false, r.now); err == nil {
			t.Errorf("%s: restored without force", text)
		}
		r.shutDown(time.Minute)
		r.wantStops("web")
		r.want(r.node.Marks.Unreadable == text, "the old record kept")
	}
}

func TestAnOperatorCannotRestoreANodeThatIsGoingDownWithoutForce(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"))
	r.shutDown(time.Minute)
	if _, err := machine.Restore(&r.node, false, r.now); err == nil || !strings.Contains(err.Error(), "going down") {
		t.Errorf("got %v", err)
	}
	r.node.BootID = "boot-2"
	if marks, err := machine.Restore(&r.node, false, r.now); err != nil || marks != (machine.Marks{}) {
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
		r.node.Marks = machine.Marks{Cordoned: true, Record: text, Handled: text}
		r.restart(nil)
		r.shutDown(time.Minute)
		if record, err := machine.ParseRecord(r.node.Marks.Record); err != nil || record == nil || !r.node.Marks.Cordoned {
			t.Errorf("got %+v, %v", r.node.Marks, err)
		}
	})
}
