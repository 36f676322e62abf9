package words_test

import (
	"strings"
	"testing"
	"time"

	"bowout/internal/words"
)

func TestListsCountsAndDurationsAreShort(t *testing.T) {
	for want, got := range map[string]string{
		"a, b, c, d, e":            words.Few(strings.Fields("a b c d e")),
		"a, b, c, d, e and 1 more": words.Few(strings.Fields("a b c d e f")),
		"1 pod":                    words.Count(1, "pod"),
		"0 pods":                   words.Count(0, "pod"),
		"1.23s":                    words.Brief(1234 * time.Millisecond).String(),
		"12s":                      words.Brief(12345 * time.Millisecond).String(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
