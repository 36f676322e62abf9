package model

import (
	"testing"
	"time"
)

func TestAfterABootOnlyTheCausesThatItEndedAreUndone(t *testing.T) {
	for name, c := range map[string]struct {
		kinds              []CauseKind
		recorded, reported string
		cordoned, wait     bool
	}{
		"a shutdown":                 {[]CauseKind{Shutdown}, "old", "new", false, false},
		"a soft reboot":              {[]CauseKind{Shutdown}, "new", "new", false, false},
		"a notice before the boot":   {[]CauseKind{Notice}, "old", "new", false, false},
		"a notice of this boot":      {[]CauseKind{Notice}, "new", "new", true, false},
		"a manual drain too":         {[]CauseKind{Shutdown, Manual}, "old", "new", true, false},
		"a condition":                {[]CauseKind{Condition}, "old", "old", true, false},
		"the Ready of the last boot": {[]CauseKind{Shutdown}, "old", "old", true, true},
	} {
		now := time.Now()
		record := Record{Since: now, BootID: c.recorded, Marks: OwnedMarks{Cordon: true}}
		for _, kind := range c.kinds {
			record.Causes = append(record.Causes, Cause{Kind: kind, Since: now})
		}
		n := &Node{
			BootID: c.reported, Marks: Marks{Cordoned: true, Record: record.encode()},
			Conditions: []StatusCondition{{Type: "Ready", Status: "True"}},
		}
		if marks, wait := AfterBoot(n, "new", now); marks.Cordoned != c.cordoned || (marks.Record != "") != c.cordoned || wait != c.wait {
			t.Errorf("%s: got %+v and wait %t", name, marks, wait)
		}
	}
}

func TestAfterABootTheCauseThatStandsIsAllThatIsRecorded(t *testing.T) {
	now := time.Now()
	record := Record{Since: now, BootID: "old", Marks: OwnedMarks{Cordon: true}, Causes: []Cause{{Kind: Shutdown, Since: now}, {Kind: Manual, Since: now}}}
	n := &Node{BootID: "new", Marks: Marks{Cordoned: true, Record: record.encode()}, Conditions: []StatusCondition{{Type: "Ready", Status: "True"}}}
	marks, _ := AfterBoot(n, "new", now)
	if got, err := ParseRecord(marks.Record); err != nil || len(got.Causes) != 1 || got.Causes[0].Kind != Manual {
		t.Errorf("got %s, %v", marks.Record, err)
	}
}

func TestAfterABootANodeWhoseUpdateFailedStaysCordoned(t *testing.T) {
	now := time.Now()
	record := Record{Since: now, BootID: "old", Marks: OwnedMarks{Cordon: true}, Causes: []Cause{RebootCause("requested", now)}}
	n := &Node{BootID: "new", Marks: Marks{Cordoned: true, Record: record.encode()}, Conditions: []StatusCondition{{Type: "Ready", Status: "True"}}}
	n.Turn = TurnMarks{Turn: "token", State: RebootState{Step: StepFailed, HookFailed: "the hook"}.Encode()}
	if marks, _ := AfterBoot(n, "new", now); marks != n.Marks {
		t.Errorf("got %+v", marks)
	}
}
