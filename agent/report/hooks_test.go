package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/machine"
	"bowout/agent/report/history"
	engine "bowout/internal/pass"
	"bowout/internal/problem"
)

func TestAReportGathersItsHooksAcrossABootAndTheNodeSaysWhichItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		drain := draining(time.Now())
		drain.Hooks = []engine.Hook{{Point: engine.PointBefore, Name: "a", Result: engine.HookRan}}
		first := start(t, Options{StateDir: dir})
		first.Status(drain)
		pass(time.Second)
		first.stop()

		second := start(t, Options{StateDir: dir})
		restoring := protected()
		restoring.Phase, restoring.Waiting = machine.PhaseRestoring, "the after hook z"
		for _, result := range []engine.HookResult{engine.HookTimedOut, engine.HookFailed} {
			restoring.Hooks = []engine.Hook{{Point: engine.PointAfter, Name: "z", Result: result}}
			second.Status(restoring)
			pass(10 * time.Second)
		}
		if got := second.cluster.condition(DrainInProgress); got.Reason != ReasonAfterHook || !strings.Contains(got.Message, "hook z") {
			t.Errorf("the condition is %+v", got)
		}
		second.Note(machine.Note{Kind: engine.NoteHook, Text: "a line of output"})
		second.Note(machine.Note{Kind: engine.NoteHook, Warning: true, Code: problem.HostHookFailed})
		pass(time.Second)
		if got := strings.Join(second.cluster.reasons(), " "); got != "HookFailed" {
			t.Errorf("the Events are %q", got)
		}
		saved, err := history.Store{Dir: dir}.Recent(1)
		if err != nil || len(saved.Hooks) != 2 || saved.Hooks[0].Name != "a" || saved.Hooks[1].Result != engine.HookFailed {
			t.Errorf("the report is %+v, with the error %v", saved, err)
		}
	})
}
