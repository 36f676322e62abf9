package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/test/golden"
)

// Users' scripts depend on every command and flag in this file.
func TestTheCommandsAndTheirFlags(t *testing.T) {
	var all, errs strings.Builder
	execute(t.Context(), []string{"bowout", "--help"}, &all, &errs)
	for _, command := range newRoot("bowout").Commands() {
		all.WriteString("\n$ bowout " + command.Name() + " --help\n")
		if code := execute(t.Context(), []string{"bowout", command.Name(), "--help"}, &all, &errs); code != 0 || command.Example == "" {
			t.Errorf("%s: exit %d, example %q", command.Name(), code, command.Example)
		}
	}
	golden.Equal(t, "help.txt", all.String())
}

func TestWhatDrainAndRestorePrint(t *testing.T) {
	var out strings.Builder
	cmd := &cobra.Command{}
	cmd.SetOut(&out)
	timedOut := problem.Wrap(problem.DrainTimedOut, errors.New("the drain timed out after 10m0s"), "")
	blocked := agent.DrainError{Cause: timedOut, Blockers: []string{"shop/db-0: disruption budget db allows no disruption"}}
	undone := blocked
	undone.Undone = true
	for _, c := range []struct {
		outcome string
		err     error
	}{{"drained", nil}, {"removed", nil}, {"drained", &undone}, {"drained", &blocked}, {"refused", errors.New("it would destroy emptyDir data")}} {
		result := drainResult{Node: "worker-1", Outcome: c.outcome, Asked: []string{"shop/web-1"}, Left: []string{"logs/shipper-1"}}
		if err := result.finish(cmd, c.err, false); err != nil {
			out.WriteString(err.Error() + "\n")
		}
		if err := result.finish(cmd, c.err, true); !errors.Is(err, c.err) {
			t.Errorf("with JSON the error is %v, want %v", err, c.err)
		}
	}
	restored := restoreResult{Node: "worker-1", Changed: true}
	restored.warn(problem.SlotFailed, "its slot is still taken")
	if err := view.JSON(&out, restored); err != nil {
		t.Fatal(err)
	}
	golden.Equal(t, "drain.txt", out.String())
}

func TestACommandLineThatCannotBeUnderstoodExitsWithTwo(t *testing.T) {
	t.Setenv("BOWOUT_CONFIG", os.DevNull)
	for line, want := range map[string]string{
		"drian":                        `did you mean "drain"`,
		"restore a b":                  `unexpected argument "b"`,
		"drain a --timeout 5":          "missing unit",
		"drain a --timeout -1s":        "cannot be negative",
		"drain a --node-name b":        `both "a" and "b"`,
		"restore a -o yaml":            "use text or json",
		"drain a --emptydir-pods save": "evict",
	} {
		var out strings.Builder
		if code := execute(t.Context(), strings.Fields("bowout "+line), &out, &out); code != exitUsage || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit %d, printed %q; want %q", line, code, out.String(), want)
		}
	}
}
