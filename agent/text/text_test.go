package text_test

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/text"
)

func TestListsCountsAndDurationsAreShort(t *testing.T) {
	for want, got := range map[string]string{
		"a, b, c, d, e":            text.Few(strings.Fields("a b c d e")),
		"a, b, c, d, e and 1 more": text.Few(strings.Fields("a b c d e f")),
		"1 pod":                    text.Count(1, "pod"),
		"0 pods":                   text.Count(0, "pod"),
		"1.23s":                    text.Brief(1234 * time.Millisecond).String(),
		"12s":                      text.Brief(12345 * time.Millisecond).String(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
