package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestWhenAPauseEnds(t *testing.T) {
	now := time.Date(2026, 3, 4, 3, 0, 0, 0, time.FixedZone("east", 3600))
	for args, want := range map[string]string{
		"--reason=x":                      "0001-01-01 00:00",
		"--for=90m":                       "2026-03-04 03:30",
		"--for=3d":                        "2026-03-07 02:00",
		"--until=2026-03-06":              "2026-03-05 23:00",
		"--until=2026-03-06 09:00":        "2026-03-06 08:00",
		"--until=2026-03-06T09:00:00Z":    "2026-03-06 09:00",
		"--until=2026-03-06 09:00:00 UTC": "2026-03-06 09:00",
		"--until=2h":                      "2026-03-04 04:00",
		"--until=2026-03-04":              "not in the future",
		"--until=2062-03-04":              "over 10 years",
		"--until=Monday":                  "not a time",
		"--until=":                        "not a time",
		"--for=2":                         "not a duration",
		"--for=99999999d":                 "not a duration",
		"--for=-1h":                       "not in the future",
		"--for=1h|--until=2026-03-06":     "not both",
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		given := addTermFlags(flags)
		if err := flags.Parse(strings.Split(args, "|")); err != nil {
			t.Fatal(err)
		}
		terms, err := given.terms(now)
		got := fmt.Sprint(err)
		if err == nil {
			got = terms.Until.UTC().String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
