package turn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/when"
)

const (
	shortestWindow = time.Minute
	longestWindow  = 7 * 24 * time.Hour
)

// Window opens at a time of day on some days of the week. It belongs to the day on
// which it opens, and its length is elapsed time, whatever the clocks do meanwhile.
type Window struct {
	days         [7]bool
	hour, minute int
	length       time.Duration
}

// Schedule is some windows in a time zone. With no windows it is always open.
type Schedule struct {
	Windows []Window
	// Zone is nil for UTC.
	Zone *time.Location
}

// Next returns the window that is open now, or else the next to open. Both times are zero if it is always open.
func (s Schedule) Next(now time.Time) (opens, closes time.Time) {
	local := now.UTC()
	if s.Zone != nil {
		local = now.In(s.Zone)
	}
	for _, w := range s.Windows {
		for offset := -8; offset <= 7; offset++ {
			day := time.Date(local.Year(), local.Month(), local.Day()+offset, 0, 0, 0, 0, time.UTC)
			if !w.days[day.Weekday()] {
				continue
			}
			start := w.start(day, local.Location())
			end := start.Add(w.length)
			better := opens.IsZero() || start.Before(opens) || start.Equal(opens) && end.After(closes)
			if end.After(now) && better {
				opens, closes = start, end
			}
		}
	}
	return opens, closes
}

// LastWhole returns the start of the last window that lay wholly between two times, or zero.
// With no windows, each quarter of a day counts as one.
func (s Schedule) LastWhole(from, to time.Time) (last time.Time) {
	const quarter = 6 * time.Hour
	if len(s.Windows) == 0 {
		if start := to.Truncate(quarter).Add(-quarter); !start.Before(from) {
			return start
		}
		return time.Time{}
	}
	for opens, closes := s.Next(when.Later(from, to.Add(-longestWindow))); !closes.After(to); opens, closes = s.Next(closes) {
		if !opens.Before(from) {
			last = opens
		}
	}
	return last
}

// start is the opening on a day. A time that daylight saving skips is moved on by the skipped
// amount, and one that it repeats is the first of the two. time.Date promises neither.
func (w Window) start(day time.Time, zone *time.Location) time.Time {
	wall := time.Date(day.Year(), day.Month(), day.Day(), w.hour, w.minute, 0, 0, time.UTC)
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	start := wall.Add(-offsetAt(wall.AddDate(0, 0, -1)))
	// The clocks may have changed since the day before.
	if changed := wall.Add(-offsetAt(start)); offsetAt(changed) == offsetAt(start) {
		start = changed
	}
	return start.In(zone)
}

// ParseWindows reads windows of the form [DAYS] HH:MM+LENGTH. Semicolons or lines separate
// them, and so does a comma after a length.
func ParseWindows(text string) ([]Window, error) {
	var windows []Window
	for _, item := range splitWindows(text) {
		w, err := parseWindow(item)
		if err != nil {
			return nil, fmt.Errorf("window %.60q: %w", item, err)
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func splitWindows(text string) []string {
	var items []string
	start, inLength := 0, false
	for i, r := range text + ";" {
		inLength = inLength || r == '+'
		if r == ';' || r == '\n' || r == ',' && inLength {
			items, start, inLength = append(items, strings.TrimSpace(text[start:i])), i+1, false
		}
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

func parseWindow(text string) (w Window, err error) {
	if _, err := parseDays(text); err == nil {
		return w, errors.New(`it has days and no time: in a YAML list in brackets, quote each window, as ["Sat,Sun 02:00+2h"]`)
	}
	opening, length, found := strings.Cut(text, "+")
	fields := strings.Fields(opening)
	if !found || len(fields) == 0 {
		return w, errors.New("write the days, a start and a length, as Sat 23:00+3h or Mon-Fri 02:00+2h")
	}
	clock, days := fields[len(fields)-1], strings.Join(fields[:len(fields)-1], " ")
	start, err := time.Parse("15:04", clock)
	if err != nil {
		return w, fmt.Errorf("%.20q is not a time of day: use 00:00 to 23:59", clock)
	}
	w.hour, w.minute = start.Hour(), start.Minute()
	length = strings.TrimSpace(length)
	if w.length, err = time.ParseDuration(length); err != nil || w.length < shortestWindow || w.length > longestWindow {
		return w, fmt.Errorf("%.20q is not a length: use 1m to 168h, as 3h or 1h30m", length)
	}
	w.days, err = parseDays(days)
	return w, err
}

func parseDays(text string) (days [7]bool, err error) {
	if text == "" {
		text = "Mon-Sun"
	}
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err := parseDay(from)
		if err != nil {
			return days, err
		}
		last, err := parseDay(to)
		if err != nil {
			return days, err
		}
		for days[first] = true; first != last; days[first] = true {
			first = (first + 1) % 7
		}
	}
	return days, nil
}

// parseDay takes a day's name, or two or more of its first letters.
func parseDay(text string) (time.Weekday, error) {
	text = strings.TrimSpace(text)
	for day := range time.Weekday(7) {
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(text)) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%.20q is not a day: use Mon, Tue, Wed, Thu, Fri, Sat or Sun, or none for every day", text)
}
