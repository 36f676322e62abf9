package task

import (
	"net/http"
	"testing"
	"time"
)

func TestBothFormsAreReadAndCapped(t *testing.T) {
	now := time.Date(2031, time.March, 4, 12, 0, 0, 0, time.UTC)
	for text, seconds := range map[string]int{
		"": 0, "soon": 0, "-5": 0, "7": 7, "3600": 30, "99999999999999999999999": 30,
		"Tue, 04 Mar 2031 12:00:09 GMT": 9, "Tue, 04 Mar 2031 11:00:00 GMT": 0, "Tue, 04 Mar 2031 13:00:00 GMT": 30,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {text}}, now); got != time.Duration(seconds)*time.Second {
			t.Errorf("%q: got %s, want %d s", text, got, seconds)
		}
	}
}
