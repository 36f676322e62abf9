package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/turn"
)

func TestRebootSettingsAreReadAsPeopleWriteThem(t *testing.T) {
	const rest = "reboots: When-Needed\ntime-zone: Europe/Berlin\nmax-unavailable: 10%\nparked-nodes: pool in (spare, old),!keep\n"
	const lists = "reboot-windows:\n  - Sat 23:00+3h\n  - Mon,Tue 02:00+2h # early\nreboot-sentinel:\n  - /run/a\n  - /run/b/\n"
	for name, in := range map[string]input{
		"block lists": {file: rest + lists},
		"CRLF":        {file: strings.ReplaceAll(rest+lists, "\n", "\r\n")},
		"flow lists":  {file: rest + `reboot-windows: [Sat 23:00+3h, "Mon,Tue 02:00+2h"]` + "\nreboot-sentinel: [/run/a, /run/b]\n"},
		"one line":    {file: rest + "reboot-windows: Sat 23:00+3h, Mon,Tue 02:00+2h\nreboot-sentinel: /run/a, /run/b\n"},
		"literal":     {file: rest + "reboot-windows: |\n  Sat 23:00+3h\n  Mon-Tue 02:00+2h\nreboot-sentinel: |\n  /run/a\n  /run/b\n"},
		"variables":   {file: rest, env: []string{"BOWOUT_REBOOT_WINDOWS=Sat 23:00+3h; Mon-Tue 2:00+2h", "BOWOUT_REBOOT_SENTINEL=/run/a;/run/b"}},
		"flags": {file: rest, flags: []string{
			"--reboot-windows=Sat 23:00+3h", "--reboot-windows=Mon,Tue 02:00+2h", "--reboot-sentinel=/run/a", "--reboot-sentinel=/run/b",
		}},
	} {
		got := in.mustLoad(t).Reboots
		opens, _ := got.Schedule.Next(time.Date(2026, 3, 8, 12, 0, 0, 0, time.UTC))
		if got.Mode != turn.WhenNeeded || got.Limit.Of(50) != 5 || got.Parked != "pool in (spare, old),!keep" || len(got.Schedule.Windows) != 2 ||
			!slices.Equal(got.Sentinels, []string{"/run/a", "/run/b"}) || opens.Format(time.RFC3339) != "2026-03-09T02:00:00+01:00" {
			t.Errorf("%s: got %+v, which opens %s", name, got, opens)
		}
	}
}

func TestOffAndUTCHaveOtherSpellings(t *testing.T) {
	for _, off := range []string{"off", `"off"`, "false", "False", "no"} {
		got := input{file: "time-zone: utc\nreboots: " + off}.mustLoad(t).Reboots
		if got.Mode != turn.Off || got.Schedule.Zone != time.UTC {
			t.Errorf("%s: got %+v", off, got)
		}
	}
}

func TestABadRebootSettingIsRefusedWithItsCause(t *testing.T) {
	for file, want := range map[string]string{
		"reboots: true":                         "use off, on-request or when-needed",
		"reboot-windows: [Sat,Sun 02:00+2h]":    "quote",
		"reboot-windows: Sat 25:00+1h":          `"25:00" is not a time of day`,
		"reboot-sentinel: reboot-required":      "not an absolute path",
		"reboot-sentinel: /run/a /run/b":        "separate them with commas",
		"reboot-sentinel: /run/reboot-*":        "patterns are not expanded",
		"time-zone: CEST":                       `"CEST" is not a time zone`,
		"time-zone: +02:00":                     `"+02:00" is not a time zone`,
		"time-zone: ../../etc/passwd":           "is not a time zone",
		"max-unavailable: 0":                    "a whole number from 1",
		"max-unavailable: 101%":                 "1% to 100%",
		"max-unavailable: 2.5%":                 `"2.5%" is not allowed`,
		"max-unavailable: 99999999999999999999": "is not allowed",
		"parked-nodes: pool in spare":           "is not a label selector",
		"reboot-timeout: 0s":                    "at least 1s",
		"reboot-soak: 60":                       "60 has no unit",
	} {
		key, _, _ := strings.Cut(file, ":")
		if _, err := (input{file: file}).load(t); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ":1: "+key) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestASelectorThatYAMLTakesForATagIsKeptAndOffIsPublishedOneWay(t *testing.T) {
	cfg := input{file: "parked-nodes: !in-use\nreboots: false\n"}.mustLoad(t)
	if cfg.Reboots.Parked != "!in-use" || cfg.Published()["reboots"] != "off" {
		t.Errorf("parked-nodes is %q, and reboots is published as %q", cfg.Reboots.Parked, cfg.Published()["reboots"])
	}
}
