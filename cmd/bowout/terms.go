package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"bowout/agent/model"
	"bowout/agent/text"
)

// reason is the value of --reason.
type reason string

func (r *reason) addTo(flags *pflag.FlagSet) {
	flags.Var(r, "reason", "why, for bowout status to show")
}
func (r *reason) String() string { return string(*r) }
func (*reason) Type() string     { return "text" }

func (r *reason) Set(value string) error {
	const longest = 256 // the fleet's pause is copied to every Node
	if utf8.RuneCountInString(value) > longest {
		return fmt.Errorf("keep it to %d characters", longest)
	}
	*r = reason(strings.TrimSpace(value))
	return nil
}

// termFlags say why a node is paused or parked, and for how long.
type termFlags struct {
	flags         *pflag.FlagSet
	reason        reason
	length, until string
}

func addTermFlags(flags *pflag.FlagSet) *termFlags {
	f := &termFlags{flags: flags}
	f.reason.addTo(flags)
	flags.StringVar(&f.length, "for", "", "end by itself after this `duration`, such as 2h or 3d")
	flags.StringVar(&f.until, "until", "", "end by itself at this `time`, such as '2027-01-04 09:00'; local unless in RFC 3339")
	return f
}

func (f *termFlags) given() bool {
	return f.flags.Changed("reason") || f.flags.Changed("for") || f.flags.Changed("until")
}

func (f *termFlags) terms(now time.Time) (terms model.PauseTerms, err error) {
	terms.Reason = string(f.reason)
	switch {
	case f.flags.Changed("for") && f.flags.Changed("until"):
		return terms, errors.New("give --for or --until, not both")
	case f.flags.Changed("for"):
		length, ok := parseLength(f.length)
		if terms.Until = now.Add(length); !ok {
			return terms, fmt.Errorf("--for %.40q is not a duration: write it as 90m, 2h or 3d", f.length)
		}
	case f.flags.Changed("until"):
		if terms.Until, err = parseEnd(f.until, now); err != nil {
			return terms, err
		}
	default:
		return terms, nil
	}
	if !terms.Until.After(now) {
		return terms, errors.New("it would end at " + text.Clock(terms.Until) + ", which is not in the future")
	}
	if terms.Until.After(now.AddDate(10, 0, 0)) {
		return terms, errors.New("its end is over 10 years away: leave it out for no end")
	}
	terms.Until = terms.Until.Round(time.Second)
	return terms, nil
}

// parseLength reads a Go duration, or a number of days.
func parseLength(value string) (time.Duration, bool) {
	if number, ok := strings.CutSuffix(value, "d"); ok {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	length, err := time.ParseDuration(value)
	return length, err == nil
}

func parseEnd(value string, now time.Time) (time.Time, error) {
	// The last is how bowout prints a time.
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, time.DateTime + " UTC"} {
		zone := now.Location()
		if strings.HasSuffix(layout, "UTC") {
			zone = time.UTC
		}
		if end, err := time.ParseInLocation(layout, value, zone); err == nil {
			return end, nil
		}
	}
	if length, ok := parseLength(value); ok {
		return now.Add(length), nil
	}
	return time.Time{}, fmt.Errorf("--until %.40q is not a time: write it as 2027-01-04, '2027-01-04 09:00' or 2027-01-04T09:00:00Z", value)
}
