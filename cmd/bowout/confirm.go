package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bowout/agent/problem"
	"bowout/agent/text"
)

// confirmation returns a question for whoever sits at the terminal, or nil if nobody does.
func confirmation(cmd *cobra.Command) func(context.Context, int) error {
	in, _ := cmd.InOrStdin().(*os.File)
	for _, out := range []io.Writer{cmd.ErrOrStderr(), cmd.OutOrStdout()} {
		if screen, _ := out.(*os.File); isTerminal(in) && isTerminal(screen) {
			return func(ctx context.Context, nodes int) error { return confirm(ctx, in, screen, nodes) }
		}
	}
	return nil
}

func isTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }

func confirm(ctx context.Context, in io.Reader, out io.Writer, nodes int) error {
	_, _ = fmt.Fprintf(out, "Reboot %s, in turn? [y/N] ", text.Count(nodes, "node"))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // the end of the input is a no
		answer <- line
	}()
	select {
	case line := <-answer:
		if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line))) {
			return nil
		}
	case <-ctx.Done():
	}
	return problem.Wrap(problem.RolloutIncomplete, errors.New("no node was asked to reboot"), "bowout reboot --all --dry-run shows what would happen")
}
