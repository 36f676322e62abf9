package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/problem"
	"bowout/systemd"
)

const (
	guardName = "resume-kubelet"
	// guardMargin leaves the end of a pause to the agent, if that is alive.
	guardMargin = time.Second / 2
	// signalTimeout bounds each of Pause and Resume, since pods wait for both.
	signalTimeout = 2 * time.Second

	useSleep = "give the pods that serve requests a preStop sleep"
)

// System is what this package asks of a [systemd.System].
type System interface {
	Systemd
	Service(ctx context.Context, unit string) (systemd.Service, error)
	Kill(ctx context.Context, unit string, whom systemd.Processes, signal syscall.Signal) error
	Run(ctx context.Context, script systemd.Script) error
	Arm(ctx context.Context, guard systemd.Guard) error
	Disarm(ctx context.Context, name string) error
}

// Pauser implements agent.Pauser.
type Pauser struct {
	system System
	proc   fs.FS
	// notePath names the kubelet's unit while that may be paused, for a later process.
	notePath string
	// mu keeps a Resume that is being cancelled from undoing the Pause that replaced it.
	mu sync.Mutex
	// unit is set while this process may have it paused.
	unit string
}

// NewPauser touches nothing. proc is the host's /proc.
func NewPauser(system System, proc fs.FS, runDir string) *Pauser {
	return &Pauser{system: system, proc: proc, notePath: filepath.Join(runDir, "paused")}
}

// target is the kubelet's process.
type target struct {
	unit string
	pid  uint32
	// main is false where a supervisor runs the kubelet, as on RKE2 and k0s.
	main bool
}

// Probe says why the kubelet could not be paused for so long, if it could not. It changes nothing.
func (k *Pauser) Probe(ctx context.Context, longest time.Duration) problem.Problem {
	_, failure := k.find(ctx, longest)
	return failure
}

func (k *Pauser) find(ctx context.Context, longest time.Duration) (target, problem.Problem) {
	impossible := func(text, fix string) (target, problem.Problem) {
		return target{}, problem.Warn(problem.HandoverImpossible, text, fix)
	}
	unit, err := FindUnit(ctx, k.system, k.proc)
	if err != nil {
		return impossible("cannot find the kubelet: "+err.Error(), useSleep)
	}
	if !unit.OwnProcess {
		return impossible("the kubelet is not a process of its own in "+unit.Name+", so it cannot be paused alone", useSleep)
	}
	pid := PID(ctx, k.system, k.proc, unit)
	if pid == 0 {
		return impossible("no kubelet's process was found in "+unit.Name, "see that it runs, and that a DaemonSet's pod has hostPID")
	}
	service, err := k.system.Service(ctx, unit.Name)
	if err != nil {
		return impossible(err.Error(), useSleep)
	}
	// The kubelet feeds its watchdog at half the interval, so a pause can begin with half of it used.
	if service.Watchdog > 0 && service.Watchdog/2 <= longest+guardMargin {
		return impossible(fmt.Sprintf("%s has a watchdog of %s, which a pause of %s could trip", unit.Name, service.Watchdog, longest.Round(time.Second)),
			"make WatchdogSec more than twice handover")
	}
	return target{unit.Name, pid, pid == service.MainPID}, problem.Problem{}
}

// Pause stops the kubelet's process.
func (k *Pauser) Pause(ctx context.Context, pause pass.PauseKubelet) pass.KubeletPaused {
	k.mu.Lock()
	defer k.mu.Unlock()
	// A signal that came after the limit could come after the guard's.
	timed, cancel := context.WithTimeout(ctx, min(signalTimeout, time.Until(pause.Until)))
	defer cancel()
	found, failure := k.find(timed, time.Until(pause.Until))
	if failure.Code != "" {
		return pass.KubeletPaused{Failure: failure}
	}
	if err := k.stop(timed, found, pause.Until); err != nil {
		// The signal may have arrived although its answer did not. If this fails too, the guard is left.
		_ = k.resume(context.WithoutCancel(ctx))
		return pass.KubeletPaused{Failure: problem.Warn(problem.HandoverImpossible, "cannot pause the kubelet: "+err.Error(), "")}
	}
	return pass.KubeletPaused{}
}

func (k *Pauser) stop(ctx context.Context, found target, until time.Time) error {
	k.unit = found.unit
	err := k.system.Arm(ctx, systemd.Guard{
		Name: guardName, Description: "Resume the paused " + found.unit, After: time.Until(until) + guardMargin,
		Command: []string{"systemctl", "kill", "--signal=CONT", "--", found.unit},
	})
	if err != nil {
		return fmt.Errorf("nothing would resume it: %w", err)
	}
	// With no note, a later process leaves the end of the pause to the guard.
	_ = state.Write(k.notePath, []byte(found.unit))
	if found.main {
		return k.system.Kill(ctx, found.unit, systemd.MainProcess, syscall.SIGSTOP)
	}
	// systemd signals only a main process or all of them, and the agent's own unit may signal none.
	return k.system.Run(ctx, systemd.Script{
		Name: "pause-kubelet", Description: "Pause the kubelet in " + found.unit, Limit: signalTimeout,
		Text: `kill -STOP "$1"`, Args: []string{strconv.FormatUint(uint64(found.pid), 10)},
	})
}

// Resume continues the kubelet's process, if this process or an earlier one may have stopped it.
func (k *Pauser) Resume(ctx context.Context) pass.KubeletResumed {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.resume(ctx); err != nil {
		return pass.KubeletResumed{Failure: problem.Warn(problem.KubeletNotResumed, "cannot resume the kubelet, and will try again: "+err.Error(),
			"systemd resumes it at the end of the handover's time")}
	}
	return pass.KubeletResumed{}
}

func (k *Pauser) resume(ctx context.Context) error {
	if noted, err := state.Read(k.notePath); err == nil && k.unit == "" {
		k.unit = string(noted)
	}
	if k.unit == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, signalTimeout)
	defer cancel()
	if err := k.system.Kill(ctx, k.unit, systemd.AllProcesses, syscall.SIGCONT); err != nil {
		return err
	}
	k.unit = ""
	// Neither a guard nor a note that stays does any harm.
	_ = errors.Join(k.system.Disarm(ctx, guardName), state.Remove(k.notePath))
	return nil
}

// PauserOfThisHost returns the Pauser for the real systemd and /proc.
func PauserOfThisHost(runDir string) *Pauser {
	return NewPauser(systemd.System{UnitDir: state.Overflow(runDir)}, os.DirFS("/proc"), runDir)
}
