package systemd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// execWrapper runs a command with the pipes $2, $3 and $4 of the process $1, if the last is still the pipe $5. On that one it says
// that it has begun, and then the exit code. It outlasts a SIGTERM, so that systemd leaves the command time to act on that.
const execWrapper = `fd=/proc/$1/fd; [ "$(readlink $fd/$4)" = "$5" ] || exit; exec >$fd/$2 2>$fd/$3 3>$fd/$4; shift 5; ` +
	`trap : TERM PIPE; echo >&3; "$@" 3>&-; echo $? >&3 || :`

// execStartTimeout is how long a shell may take to start on a busy host.
const execStartTimeout = 30 * time.Second

// Exec has systemd run a command as root on the host, and returns its exit code. The end of ctx sends it SIGTERM.
// The caller must be in the host's PID namespace. The command's output goes through pipes that it opens
// under /proc, since the bus may refuse to pass a container's descriptors.
func (s System) Exec(ctx context.Context, name string, command []string, stdout, stderr io.Writer) (code int, err error) {
	args := []string{strconv.Itoa(os.Getpid())}
	var readers, writers [3]*os.File
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return 0, err
		}
		defer readers[i].Close()
		defer writers[i].Close()
		args = append(args, strconv.Itoa(int(writers[i].Fd())))
	}
	pipe, err := os.Readlink("/proc/self/fd/" + args[len(args)-1])
	if err != nil {
		return 0, err
	}
	args = append(args, pipe)
	var unit string
	err = s.ask(ctx, "start "+scriptUnits(name), func(ctx context.Context, m manager) (err error) {
		unit, err = m.startScript(ctx, "bowout-"+name+"-", "A command of bowout's pod",
			setting("IgnoreSIGPIPE", false), setting("ExecStart", shell(execWrapper, append(args, command...)...)))
		return err
	})
	if err != nil {
		return 0, err
	}

	status := bufio.NewScanner(readers[2])
	if err := readers[2].SetReadDeadline(time.Now().Add(execStartTimeout)); err != nil || !status.Scan() {
		return 0, fmt.Errorf("%s did not start: the host needs /bin/sh, and the pod hostPID", unit)
	}
	// The pipes now end with the command.
	if err := errors.Join(readers[2].SetReadDeadline(time.Time{}), writers[0].Close(), writers[1].Close(), writers[2].Close()); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = s.Kill(context.WithoutCancel(ctx), unit, AllProcesses, syscall.SIGTERM) })()
	var copying sync.WaitGroup
	for i, to := range []io.Writer{stdout, stderr} {
		copying.Go(func() {
			_, _ = io.Copy(to, readers[i])
			_ = readers[i].Close() // If the output has nowhere to go, the command gets SIGPIPE.
		})
	}
	copying.Wait()
	if !status.Scan() {
		return 0, fmt.Errorf("%s was killed", unit)
	}
	return strconv.Atoi(status.Text())
}
