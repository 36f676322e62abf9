package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// checker is a rig, or a type that embeds one.
type checker interface {
	Helper()
	fail(message string)
}

// fail ends the test, with all that the engine has said and what it has left to the test.
func (r *rig) fail(message string) {
	r.Helper()
	for _, note := range r.notes {
		r.Log(note.At.Format(time.TimeOnly), note.Text)
	}
	r.Logf("at %s, the Node has %+v and %+v, and the effects not taken are %+v", r.now.Format(time.TimeOnly), r.node.Marks, r.node.Turn, r.effects)
	r.Fatal(message)
}

func (r *rig) want(holds bool, what string) {
	r.Helper()
	if !holds {
		r.fail("want " + what)
	}
}

func wantEqual[T comparable](r checker, what string, got, want T) {
	r.Helper()
	if got != want {
		r.fail(fmt.Sprintf("%s: got %+v, want %+v", what, got, want))
	}
}

func wantList[T comparable](r checker, what string, got, want []T) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.fail(fmt.Sprintf("%s: got %+v, want %+v", what, got, want))
	}
}

// wantOrder takes one of the operators <, <=, > and >=.
func wantOrder[T cmp.Ordered](r checker, what string, got T, operator string, bound T) {
	r.Helper()
	if !map[string]bool{"<": got < bound, "<=": got <= bound, ">": got > bound, ">=": got >= bound}[operator] {
		r.fail(fmt.Sprintf("%s: got %v, want %s %v", what, got, operator, bound))
	}
}

func (r *rig) wantTime(what string, got, want time.Time) {
	r.Helper()
	wantEqual(r, what, got.UTC(), want.UTC())
}

func (r *rig) wantPhrase(what, got, phrase string) {
	r.Helper()
	if !strings.Contains(got, phrase) {
		r.fail(fmt.Sprintf("%s: got %q, want %q in it", what, got, phrase))
	}
}
