package tier_test

import (
	"testing"

	"bowout/internal/tier"
)

func TestATierIsStoredByItsName(t *testing.T) {
	for want := range tier.Count {
		var got tier.Tier
		text, _ := want.MarshalText()
		if err := got.UnmarshalText(text); err != nil || got != want {
			t.Errorf("%s came back as %s, %v", want, got, err)
		}
	}
	if new(tier.Tier).UnmarshalText([]byte("skip")) == nil {
		t.Error("an unknown name was read")
	}
}
