// Command bowout drains a Kubernetes node when its host shuts down, and brings
// it back after the boot. This package is the wiring: it alone reads flags and
// the environment, and it alone exits.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/systemd"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	// exitMarksLeft is a failed drain that could not be undone.
	exitMarksLeft = 3
	// exitBadSettings is the agent's alone. It tells systemd that a restart would not help.
	exitBadSettings = 78
)

// exitError gives an error an exit code other than exitFailed. With no error, nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

func main() {
	ctx := withPowerSwitch(context.Background(), systemd.System{}.ShutDown)
	os.Exit(execute(ctx, os.Args, os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot(args[0])
	addCompletions(root)
	root.SetArgs(args[1:])
	if filepath.Base(args[0]) == completionProgram {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	var err error
	if needsHost(root, args[1:]) {
		err = runOnHost(ctx, args[1:], stdout, stderr)
	} else {
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		return 0
	}
	prefix := "bowout: "
	for line := range strings.Lines(err.Error()) {
		_, _ = fmt.Fprintln(stderr, prefix+text.Clean(strings.TrimSuffix(line, "\n")))
		prefix = ""
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitFailed
}

// interruptible ends a context on the first signal, and leaves a second one to kill the process.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that goes away must not leave the node half drained.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		select {
		case <-signals:
			cancel(problem.Wrap(problem.DrainInterrupted, errors.New("interrupted"), ""))
		case <-ctx.Done():
		}
		signal.Reset(os.Interrupt, syscall.SIGTERM)
	}()
	return ctx, func() { cancel(nil) }
}
