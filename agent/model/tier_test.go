package model_test

import (
	"testing"

	"bowout/agent/model"
)

func TestATierIsStoredByItsName(t *testing.T) {
	for want := range model.TierCount {
		var got model.Tier
		text, _ := want.MarshalText()
		if err := got.UnmarshalText(text); err != nil || got != want {
			t.Errorf("%s came back as %s, %v", want, got, err)
		}
	}
	if new(model.Tier).UnmarshalText([]byte("skip")) == nil {
		t.Error("an unknown name was read")
	}
}
