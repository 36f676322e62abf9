package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/cri"
	"bowout/agent/host/state"
	"bowout/agent/problem"
	"bowout/agent/when"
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
	RunningUnits(ctx context.Context, patterns ...string) ([]string, error)
}

// Pauser implements agent.Pauser.
type Pauser struct {
	system System
	proc   fs.FS
	// sockets are where the container runtime may be.
	sockets []string
	// notePath holds the target while that may be paused, for a later process.
	notePath string
	// mu keeps a Resume that is being cancelled from undoing the Pause that replaced it.
	mu sync.Mutex
	// paused is set while this process may have it paused.
	paused target
}

// NewPauser touches nothing. proc is the host's /proc, and socket is the runtime's or empty.
func NewPauser(system System, proc fs.FS, runDir, socket string) *Pauser {
	return &Pauser{system: system, proc: proc, sockets: cri.Sockets(socket), notePath: filepath.Join(runDir, "paused")}
}

// target is the kubelet's process.
type target struct {
	unit string
	// pid is empty for the unit's main process. It is set where a supervisor runs the kubelet, as on RKE2 and k0s.
	pid string
	// longest is the most that its watchdog allows, or 0.
	longest time.Duration
}

// Probe says why the kubelet could not be paused, or else for how long at most, with 0 for no limit. It changes nothing.
func (k *Pauser) Probe(ctx context.Context) (time.Duration, problem.Problem) {
	found, failure := k.find(ctx)
	return found.longest, failure
}

func (k *Pauser) find(ctx context.Context) (target, problem.Problem) {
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
	found := target{unit: unit.Name}
	if pid != service.MainPID {
		found.pid = strconv.FormatUint(uint64(pid), 10)
	}
	if service.Watchdog > 0 {
		// The kubelet feeds its watchdog at half the interval, so a pause can begin with half of it used. A guard counts in whole seconds.
		if found.longest = service.Watchdog/2 - guardMargin - time.Second; found.longest < pass.ShortestPause {
			return impossible(fmt.Sprintf("%s has a watchdog of %s, which any pause could trip", unit.Name, service.Watchdog), "set its WatchdogSec to 45s")
		}
	}
	return found, problem.Problem{}
}

// Pause stops the kubelet's process.
func (k *Pauser) Pause(ctx context.Context, pause pass.PauseKubelet) pass.KubeletPaused {
	k.mu.Lock()
	defer k.mu.Unlock()
	// A signal that came after the limit could come after the guard's.
	timed, cancel := context.WithTimeout(ctx, min(signalTimeout, time.Until(pause.Until)))
	defer cancel()
	found, failure := k.find(timed)
	if failure.Code != "" {
		return pass.KubeletPaused{Failure: failure}
	}
	paused := pass.KubeletPaused{Supervised: found.pid != ""}
	if found.longest > 0 && found.longest < time.Until(pause.Until) {
		paused.Until = time.Now().Add(found.longest)
	}
	if err := k.stop(timed, found, when.Soonest(pause.Until, paused.Until)); err != nil {
		// The signal may have arrived although its answer did not. If this fails too, the guard is left.
		_ = k.resume(context.WithoutCancel(ctx))
		return pass.KubeletPaused{Failure: problem.Warn(problem.HandoverImpossible, "cannot pause the kubelet: "+err.Error(), "")}
	}
	return paused
}

// continueScript is for a process that may be outside its unit, and may have exited.
const continueScript = `kill -CONT "$1" || true`

func (k *Pauser) stop(ctx context.Context, found target, until time.Time) error {
	k.paused = found
	guard := systemd.Guard{
		Name: guardName, Description: "Resume the paused " + found.unit, After: time.Until(until) + guardMargin,
		Command: []string{"systemctl", "kill", "--signal=CONT", "--", found.unit},
	}
	if found.pid != "" {
		guard.Command = []string{"sh", "-c", continueScript, "-", found.pid}
	}
	if err := k.system.Arm(ctx, guard); err != nil {
		return fmt.Errorf("nothing would resume it: %w", err)
	}
	// With no note, a later process leaves the end of the pause to the guard.
	_ = state.Write(k.notePath, []byte(strings.TrimSpace(found.unit+" "+found.pid)))
	if found.pid == "" {
		return k.system.Kill(ctx, found.unit, systemd.MainProcess, syscall.SIGSTOP)
	}
	return k.signal(ctx, "Pause", `kill -STOP "$1"`)
}

// signal has systemd run a script, since it signals only a main process or all of a unit's, and the agent's own unit may signal none.
func (k *Pauser) signal(ctx context.Context, verb, script string) error {
	return k.system.Run(ctx, systemd.Script{
		Name: strings.ToLower(verb) + "-kubelet", Description: verb + " the kubelet of " + k.paused.unit, Limit: signalTimeout,
		Text: script, Args: []string{k.paused.pid},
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
	if noted, err := state.Read(k.notePath); err == nil && k.paused.unit == "" {
		k.paused.unit, k.paused.pid, _ = strings.Cut(string(noted), " ")
	}
	if k.paused.unit == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, signalTimeout)
	defer cancel()
	// This comes first, since a systemd that is taking the host down starts no script.
	err := k.system.Kill(ctx, k.paused.unit, systemd.AllProcesses, syscall.SIGCONT)
	if k.paused.pid != "" {
		err = k.signal(ctx, "Resume", continueScript)
	}
	if err != nil {
		return err
	}
	k.paused = target{}
	// Neither a guard nor a note that stays does any harm.
	_ = errors.Join(k.system.Disarm(ctx, guardName), state.Remove(k.notePath))
	return nil
}

// PauserOfThisHost returns the Pauser for the real systemd and /proc.
func PauserOfThisHost(runDir, socket string) *Pauser {
	return NewPauser(systemd.System{UnitDir: state.Overflow(runDir)}, os.DirFS("/proc"), runDir, socket)
}
