package model_test

import (
	"testing"

	"bowout/agent/model"
)

type known struct {
	Name string `json:"name,omitempty"`
}

func TestUnknownFieldsSurviveARewrite(t *testing.T) {
	for text, want := range map[string]string{
		`{"name":"a"}`: `{"name":"a"}`,
		`{"NAME":"a"}`: `{"name":"a"}`,
		`{"z": [1, 2], "name":"a", "b":{"c":12345678901234567890}}`: `{"name":"a","b":{"c":12345678901234567890},"z":[1,2]}`,
		`{"name":"","b":null}`: `{"b":null}`,
		`null`:                 `{}`,
	} {
		var value known
		fields, err := model.DecodeKeeping([]byte(text), &value)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := model.EncodeKeeping(value, fields); err != nil || string(got) != want {
			t.Errorf("%s is rewritten as %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestAKnownFieldOfTheWrongTypeIsAnError(t *testing.T) {
	if _, err := model.DecodeKeeping([]byte(`{"name":7}`), new(known)); err == nil {
		t.Error("it was read")
	}
}
