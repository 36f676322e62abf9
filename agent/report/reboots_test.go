package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func needing(step model.RebootStep, waiting string, halted bool) pass.Status {
	s := protected()
	s.Reboot = pass.RebootStatus{Step: step, Need: "/run/reboot-required", Since: time.Unix(1700000000, 0), Waiting: waiting, Halted: halted}
	return s
}

func TestARebootShowsInTheMetricsAndTheStatusLine(t *testing.T) {
	g := &rig{Reporter: New(Options{Window: time.Minute})}
	for want, status := range map[string]pass.Status{
		"waiting for its window":               needing(model.StepWaiting, "its window", false),
		"claimed":                              needing(model.StepClaimed, "", false),
		"queued, HALTED, waiting for the halt": needing(model.StepQueued, "the halt", true),
	} {
		g.Status(status)
		if got := g.statusLine(); !strings.HasPrefix(got, "Protected") || !strings.HasSuffix(got, ". Reboot (/run/reboot-required): "+want) {
			t.Errorf("got %q, want it to end with %q", got, want)
		}
	}
	failed := needing(model.StepFailed, "", true)
	failed.Reboot.Tries, failed.Reboot.MissedWindow, failed.Reboot.Finished = 3, time.Unix(20, 0), time.Unix(10, 0)
	g.Status(failed)
	for _, kind := range []pass.NoteKind{pass.NoteHalt, pass.NoteReboot} {
		g.Note(pass.Note{Kind: kind, Warning: true})
		g.Note(pass.Note{Kind: kind})
	}
	mustContain(t, g.scrape(), `step{step="failed"} 1`, `step{step="queued"} 0`, "\nbowout_reboot_needed_since_timestamp_seconds 1700000000\n",
		"\nbowout_reboot_halted 1\n", "\nbowout_reboot_halts_total 1\n", "\nbowout_reboots_undone_total 1\n",
		"\nbowout_reboot_undone_turns 3\n", "\nbowout_reboot_missed_window_timestamp_seconds 20\n", "\nbowout_reboot_finished_timestamp_seconds 10\n")
}

func TestWhatARebootWaitsForIsLoggedOnceForEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{})
		for _, waiting := range []string{"its window", "its window", "", "its window", "the hook a: at 1", "the hook a: at 2"} {
			g.Status(needing(model.StepWaiting, waiting, false))
		}
		g.Status(protected())
		g.Status(needing(model.StepWaiting, "the hook a: at 3", false))
		synctest.Wait()
		if got := strings.Count(g.log.String(), "the reboot waits for "); got != 3 {
			t.Errorf("%d lines, want 3:\n%s", got, g.log)
		}
		mustContain(t, g.log.String(), "its window", "at 1", "at 3")
	})
}
