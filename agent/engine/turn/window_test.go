package turn

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func schedule(tb testing.TB, text, zone string) Schedule {
	tb.Helper()
	windows, err := ParseWindows(text)
	if err != nil {
		tb.Fatal(err)
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		tb.Fatal(err)
	}
	return Schedule{windows, location}
}

func TestTheNextWindow(t *testing.T) {
	const layout = "Mon 2006-01-02 15:04 -0700"
	for name, c := range map[string]struct{ windows, zone, now, opens, closes string }{
		"before it":            {"Sat 23:00+3h", "UTC", "Wed 2026-03-04 03:00 +0000", "Sat 2026-03-07 23:00 +0000", "Sun 2026-03-08 02:00 +0000"},
		"as it opens":          {"Sat 23:00+3h", "UTC", "Sat 2026-03-07 23:00 +0000", "Sat 2026-03-07 23:00 +0000", "Sun 2026-03-08 02:00 +0000"},
		"past midnight":        {"Sat 23:00+3h", "UTC", "Sun 2026-03-08 01:59 +0000", "Sat 2026-03-07 23:00 +0000", "Sun 2026-03-08 02:00 +0000"},
		"as it closes":         {"Sat 23:00+3h", "UTC", "Sun 2026-03-08 02:00 +0000", "Sat 2026-03-14 23:00 +0000", "Sun 2026-03-15 02:00 +0000"},
		"Saturday's own 01:00": {"Sat 23:00+3h", "UTC", "Sat 2026-03-07 01:00 +0000", "Sat 2026-03-07 23:00 +0000", "Sun 2026-03-08 02:00 +0000"},
		"over the new year":    {"23:30+1h", "UTC", "Fri 2027-01-01 00:10 +0000", "Thu 2026-12-31 23:30 +0000", "Fri 2027-01-01 00:30 +0000"},
		"a range that wraps":   {"Fri-Mon 02:00+1h", "UTC", "Sun 2026-03-08 04:00 +0000", "Mon 2026-03-09 02:00 +0000", "Mon 2026-03-09 03:00 +0000"},
		"after that range":     {"Fri-Mon 02:00+1h", "UTC", "Mon 2026-03-09 04:00 +0000", "Fri 2026-03-13 02:00 +0000", "Fri 2026-03-13 03:00 +0000"},
		"the sooner of two":    {"Sat 23:00+3h, tues,Thursday 2:00+1h30m", "UTC", "Wed 2026-03-04 03:00 +0000", "Thu 2026-03-05 02:00 +0000", "Thu 2026-03-05 03:30 +0000"},
		"a whole week":         {"Mon 12:00+168h", "UTC", "Mon 2026-03-09 11:59 +0000", "Mon 2026-03-02 12:00 +0000", "Mon 2026-03-09 12:00 +0000"},
		"the zone's weekday":   {"Mon 01:00+2h", "Pacific/Auckland", "Sun 2026-06-07 13:30 +0000", "Mon 2026-06-08 01:00 +1200", "Mon 2026-06-08 03:00 +1200"},

		"gap in Berlin":        {"Sun 02:30+1h", "Europe/Berlin", "Sat 2026-03-28 12:00 +0000", "Sun 2026-03-29 03:30 +0200", "Sun 2026-03-29 04:30 +0200"},
		"gap in New York":      {"Sun 02:30+1h", "America/New_York", "Sat 2026-03-07 12:00 +0000", "Sun 2026-03-08 03:30 -0400", "Sun 2026-03-08 04:30 -0400"},
		"gap in Sydney":        {"Sun 02:30+1h", "Australia/Sydney", "Fri 2026-10-02 12:00 +0000", "Sun 2026-10-04 03:30 +1100", "Sun 2026-10-04 04:30 +1100"},
		"gap at midnight":      {"Sun 00:00+1h", "America/Santiago", "Fri 2026-09-04 12:00 +0000", "Sun 2026-09-06 01:00 -0300", "Sun 2026-09-06 02:00 -0300"},
		"gap of half an hour":  {"Sun 02:10+1h", "Australia/Lord_Howe", "Fri 2026-10-02 12:00 +0000", "Sun 2026-10-04 02:40 +1100", "Sun 2026-10-04 03:40 +1100"},
		"after a gap":          {"Sun 05:00+1h", "Europe/Berlin", "Sat 2026-03-28 12:00 +0000", "Sun 2026-03-29 05:00 +0200", "Sun 2026-03-29 06:00 +0200"},
		"across a gap":         {"Sat 23:00+4h", "Europe/Berlin", "Sat 2026-03-28 12:00 +0000", "Sat 2026-03-28 23:00 +0100", "Sun 2026-03-29 04:00 +0200"},
		"repeat in Berlin":     {"Sun 02:30+20m", "Europe/Berlin", "Sat 2026-10-24 12:00 +0000", "Sun 2026-10-25 02:30 +0200", "Sun 2026-10-25 02:50 +0200"},
		"repeat in New York":   {"Sun 01:30+20m", "America/New_York", "Sat 2026-10-31 12:00 +0000", "Sun 2026-11-01 01:30 -0400", "Sun 2026-11-01 01:50 -0400"},
		"repeat in Sydney":     {"Sun 02:30+20m", "Australia/Sydney", "Fri 2026-04-03 12:00 +0000", "Sun 2026-04-05 02:30 +1100", "Sun 2026-04-05 02:50 +1100"},
		"repeat in Santiago":   {"Sat 23:30+20m", "America/Santiago", "Fri 2026-04-03 12:00 +0000", "Sat 2026-04-04 23:30 -0300", "Sat 2026-04-04 23:50 -0300"},
		"a repeat opens once":  {"Sun 02:30+20m", "Europe/Berlin", "Sun 2026-10-25 02:35 +0100", "Sun 2026-11-01 02:30 +0100", "Sun 2026-11-01 02:50 +0100"},
		"just after a repeat":  {"Sun 03:00+1h", "Europe/Berlin", "Sat 2026-10-24 12:00 +0000", "Sun 2026-10-25 03:00 +0100", "Sun 2026-10-25 04:00 +0100"},
		"across a repeat":      {"Sat 23:00+5h", "Europe/Berlin", "Sat 2026-10-24 12:00 +0000", "Sat 2026-10-24 23:00 +0200", "Sun 2026-10-25 03:00 +0100"},
		"the longer of twins":  {"Sat 23:00+3h; Sat 23:00+1h", "UTC", "Wed 2026-03-04 03:00 +0000", "Sat 2026-03-07 23:00 +0000", "Sun 2026-03-08 02:00 +0000"},
		"lines ending in CRLF": {"Sat 23:00+3h\r\nThu 01:00 + 1h\r\n", "UTC", "Wed 2026-03-04 03:00 +0000", "Thu 2026-03-05 01:00 +0000", "Thu 2026-03-05 02:00 +0000"},
	} {
		now, err := time.Parse(layout, c.now)
		if err != nil {
			t.Fatal(err)
		}
		if opens, closes := schedule(t, c.windows, c.zone).Next(now); opens.Format(layout) != c.opens || closes.Format(layout) != c.closes {
			t.Errorf("%s: %s to %s, want %s to %s", name, opens.Format(layout), closes.Format(layout), c.opens, c.closes)
		}
	}
}

func TestTheLastWindowThatWasWaitedThrough(t *testing.T) {
	at := func(day, hour int) time.Time { return time.Date(2026, 3, day, hour, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		windows        string
		from, to, want time.Time
	}{
		{"02:00+2h", at(1, 0), at(4, 3), at(3, 2)},
		{"02:00+2h", at(4, 3), at(5, 3), time.Time{}},
		{"Sat 23:00+3h", at(1, 12), at(15, 1), at(7, 23)},
		{"Mon 00:00+168h", at(1, 0), at(15, 0), at(2, 0)},
		{"", at(4, 1), at(4, 11), time.Time{}},
		{"", at(4, 1), at(4, 12), at(4, 6)},
	} {
		if got := schedule(t, c.windows, "UTC").LastWhole(c.from, c.to); !got.Equal(c.want) {
			t.Errorf("%q from %s to %s: got %s, want %s", c.windows, c.from, c.to, got, c.want)
		}
	}
}

func TestNoWindowsIsAlwaysOpen(t *testing.T) {
	if opens, closes := schedule(t, " ;\n", "UTC").Next(time.Now()); !opens.IsZero() || !closes.IsZero() {
		t.Errorf("got %s to %s", opens, closes)
	}
}

func TestABadWindowIsRefusedWithThePartThatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"Sat 23:00-02:00":             "a start and a length",
		"Sat; Sun 02:00+2h":           `window "Sat": it has days and no time`,
		"+3h":                         "a start and a length",
		"Sat +3h":                     `"Sat" is not a time of day`,
		"Sat 24:00+1h":                `"24:00" is not a time of day`,
		"Sat 11pm+1h":                 `"11pm" is not a time of day`,
		"Sat 23:00+3":                 `"3" is not a length`,
		"Sat 23:00+30s":               `"30s" is not a length`,
		"Sat 23:00+169h":              `"169h" is not a length`,
		"Sat 23:00+-1h":               `"-1h" is not a length`,
		"S 23:00+1h":                  `"S" is not a day`,
		"daily 23:00+1h":              "or none for every day",
		"Mon-Fry 02:00+2h":            `"Fry" is not a day`,
		"Sat 23:00+3h, Son 02:00+2h":  `window "Son 02:00+2h": "Son" is not a day`,
		"Sat 23:00+3h Sun 02:00+2h":   `"3h Sun 02:00+2h" is not a length`,
		"Sat 23:00+3h\x1b[2J; Sunday": `\x1b`,
	} {
		if windows, err := ParseWindows(text); err == nil || windows != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzAWindowThatIsAcceptedOpensEveryWeek(f *testing.F) {
	f.Add("Sat 23:00+3h, Mon-Fri 02:30+2h", uint32(1774746000), uint8(1))
	f.Add("Sun 00:00+168h;\n0:00+1m", uint32(1788667200), uint8(2))
	f.Add(",+,\xff-", uint32(0), uint8(0))
	var zones []*time.Location
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"} {
		zones = append(zones, schedule(f, "", name).Zone)
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32, zone uint8) {
		windows, err := ParseWindows(text)
		if err != nil || len(windows) == 0 {
			return
		}
		s, now := Schedule{windows, zones[int(zone)%len(zones)]}, time.Unix(int64(seconds), 0)
		opens, closes := s.Next(now)
		if !closes.After(now) || closes.Sub(opens) < shortestWindow || opens.Sub(now) > 8*24*time.Hour {
			t.Fatalf("at %s: %s to %s", now, opens, closes)
		}
		if then, _ := s.Next(opens); opens.After(now) && !then.Equal(opens) {
			t.Errorf("at %s it opens at %s, and then says %s", now, opens, then)
		}
	})
}
