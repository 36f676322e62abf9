package manual

import (
	"errors"
	"strings"
	"testing"

	"bowout/agent/ops/drive"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/test/golden"
)

func TestWhatDrainAndRestorePrint(t *testing.T) {
	var out strings.Builder
	timedOut := problem.Wrap(problem.DrainTimedOut, errors.New("the drain timed out after 10m0s"), "")
	blocked := drive.DrainError{Cause: timedOut, Blockers: []string{"shop/db-0: disruption budget db allows no disruption"}}
	undone := blocked
	undone.Undone = true
	for _, c := range []struct {
		outcome string
		err     error
	}{{"drained", nil}, {"removed", nil}, {"drained", &undone}, {"drained", &blocked}, {"refused", errors.New("it would destroy emptyDir data")}} {
		result := Result{Node: "worker-1", Outcome: c.outcome, Asked: []string{"shop/web-1"}, Left: []string{"logs/shipper-1"}}
		if err := result.Finish(&out, c.err, false); err != nil {
			out.WriteString(err.Error() + "\n")
		}
		if err := result.Finish(&out, c.err, true); !errors.Is(err, c.err) {
			t.Errorf("with JSON the error is %v, want %v", err, c.err)
		}
	}
	restored := RestoreResult{Node: "worker-1", Changed: true}
	restored.warn(problem.SlotFailed, "its slot is still taken")
	if err := view.JSON(&out, restored); err != nil {
		t.Fatal(err)
	}
	golden.Equal(t, "drain.txt", out.String())
}

func TestDryRunIsOffOnlyForNoneAndFalse(t *testing.T) {
	for text, want := range map[string]DryRun{"none": DryRunNone, "false": DryRunNone, "true": DryRunClient, "server": DryRunServer} {
		var got DryRun
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%s is %q, with the error %v", text, got, err)
		}
	}
}
