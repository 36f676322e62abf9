package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"bowout/test/lab/provision"
)

const exitInterrupted = 130

// supervise is process 1 of the lab. It runs the main program as its child, reaps
// orphans, and at the end kills whatever is left in the PID namespace.
func supervise() (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	// An empty /run also hides the real machine's system bus from everything in the lab.
	if err := syscall.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"); err != nil {
		return 0, fmt.Errorf("mount a private /run: %w", err)
	}
	if err := os.Mkdir("/run/lab", 0o755); err != nil {
		return 0, err
	}
	if err := provision.Run(exec.CommandContext(ctx, "ip", "link", "set", "lo", "up")); err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	child, err := os.StartProcess(self, os.Args, &os.ProcAttr{Files: []*os.File{nil, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	context.AfterFunc(ctx, func() { _ = child.Kill() })

	code := reap(child.Pid)
	removeCgroups()
	return code, nil
}

// reap waits for every process in the namespace, and returns the exit code of the main one.
func reap(main int) int {
	code := exitInterrupted
	for over := false; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return code
		}
		if pid == main && status.Exited() {
			code = status.ExitStatus()
		}
		if over = over || pid == main; over {
			// From process 1 this reaches the lab's own PID namespace and nothing else.
			_ = syscall.Kill(-1, syscall.SIGKILL)
		}
	}
}
