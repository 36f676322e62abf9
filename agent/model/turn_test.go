package model_test

import (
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
