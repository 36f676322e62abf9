package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/agent/report/history"
)

func TestAReportGathersItsHooksAcrossABootAndTheNodeSaysWhichItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		drain := draining(time.Now())
		drain.Hooks = []pass.Hook{{Point: pass.PointBefore, Name: "a", Result: pass.HookRan}}
		first := start(t, Options{StateDir: dir})
		first.Status(drain)
		elapse(time.Second)
		first.stop()

		second := start(t, Options{StateDir: dir})
		restoring := protected()
		restoring.Phase, restoring.Waiting = pass.PhaseRestoring, "the after hook z"
		for _, result := range []pass.HookResult{pass.HookTimedOut, pass.HookFailed} {
			restoring.Hooks = []pass.Hook{{Point: pass.PointAfter, Name: "z", Result: result}}
			second.Status(restoring)
			elapse(10 * time.Second)
		}
		if got := second.cluster.condition(DrainInProgress); got.Reason != ReasonAfterHook || !strings.Contains(got.Message, "hook z") {
			t.Errorf("the condition is %+v", got)
		}
		second.Note(pass.Note{Kind: pass.NoteHook, Text: "a line of output"})
		second.Note(pass.Note{Kind: pass.NoteHook, Warning: true, Code: problem.HostHookFailed})
		elapse(time.Second)
		if got := strings.Join(second.cluster.reasons(), " "); got != "HookFailed" {
			t.Errorf("the Events are %q", got)
		}
		saved, err := history.Store{Dir: dir}.Recent(1)
		if err != nil || len(saved.Hooks) != 2 || saved.Hooks[0].Name != "a" || saved.Hooks[1].Result != pass.HookFailed {
			t.Errorf("the report is %+v, with the error %v", saved, err)
		}
	})
}
