package model_test

import (
	"encoding/json"
	"testing"

	"bowout/agent/model"
)

// Someone may remove one of a slot's two marks, and the other must still be cleared.
func TestEitherMarkOfASlotCountsAndARebootsTurnDoesNot(t *testing.T) {
	for marks, want := range map[model.TurnMarks]bool{{Slot: "{}"}: true, {Turn: model.SlotToken}: true, {Turn: "token"}: false, {}: false} {
		if got := marks.HasSlot(); got != want {
			t.Errorf("%+v: got %t", marks, got)
		}
	}
}

func TestARebootThatWasStoredAsManualIsReadAsARebootAndStoredAsItWas(t *testing.T) {
	const stored = `{"kind":"manual","id":"reboot","detail":"reboot: requested","since":"2026-01-01T00:00:00Z","goingDown":true}`
	var cause model.Cause
	if err := json.Unmarshal([]byte(stored), &cause); err != nil {
		t.Fatal(err)
	}
	if got := cause.String(); got != "reboot (requested)" {
		t.Errorf("it reads %q", got)
	}
	if got, err := json.Marshal(cause); err != nil || string(got) != stored {
		t.Errorf("it is stored as %s, with the error %v", got, err)
	}
}
