package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bowout/systemd"
)

func TestOnlyABadCommandLineKeepsPoweroffFromAsking(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("window: [\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		line    string
		refusal error
		asked   systemd.Power
		exit    int
		says    string
	}{
		{line: "", asked: systemd.PowerOff, says: "no agent runs"},
		{line: "--reboot", asked: systemd.Reboot, says: "going down"},
		{line: "--config=" + file, asked: systemd.PowerOff, says: "have a mistake"},
		{line: "--run-dir=" + file, asked: systemd.PowerOff, says: "not a directory"},
		{line: "", refusal: errors.New("access is denied"), asked: systemd.PowerOff, exit: exitFailed, says: "denied"},
		{line: "--rebot", exit: exitUsage, says: "unknown flag"},
		{line: "worker-2", exit: exitUsage, says: "unexpected argument"},
	} {
		var asked systemd.Power
		ctx := withPowerSwitch(t.Context(), func(_ context.Context, power systemd.Power, _ time.Duration, _ func(error)) error {
			asked = power
			return c.refusal
		})
		var out strings.Builder
		args := append([]string{"bowout", "poweroff", "--config=" + os.DevNull, "--run-dir=" + file + ".absent"}, strings.Fields(c.line)...)
		if exit := execute(ctx, args, &out, &out); exit != c.exit || asked != c.asked || !strings.Contains(out.String(), c.says) {
			t.Errorf("%+v: exit %d, asked for %q, printed %q", c, exit, asked, out.String())
		}
	}
}
