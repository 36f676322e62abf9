package main

import (
	"os"
	"strings"
	"testing"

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
