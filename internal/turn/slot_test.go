package turn_test

import (
	"testing"

	"bowout/internal/turn"
)

// Someone may remove one of a slot's two marks, and the other must still be cleared.
func TestEitherMarkOfASlotCountsAndARebootsTurnDoesNot(t *testing.T) {
	for marks, want := range map[turn.Marks]bool{{Slot: "{}"}: true, {Turn: turn.SlotToken}: true, {Turn: "token"}: false, {}: false} {
		if got := marks.HasSlot(); got != want {
			t.Errorf("%+v: got %t", marks, got)
		}
	}
}
