package inplace

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/kubelet"
	"bowout/agent/task"
	"bowout/systemd"
)

const (
	guardName = "start-kubelet"
	// guardMargin lets a shutdown that was held to its deadline get under way.
	guardMargin = 10 * time.Second
	// kubeletTimeout is the wait after SIGTERM, after SIGKILL, and after a start. A sound kubelet needs milliseconds.
	kubeletTimeout = 2 * time.Second
)

func (r *Runtime) stopKubelet(ctx context.Context, unit kubelet.Unit, take pass.TakeOver) error {
	err := r.system.Arm(ctx, systemd.Guard{
		Name:        guardName,
		Description: "Start " + unit.Name + " again if the host stays up",
		After:       time.Until(take.Deadline) + guardMargin,
		// In this mode a start cannot displace a shutdown's jobs.
		Command: []string{"systemctl", "start", "--job-mode=fail", "--", unit.Name},
	})
	// On the bypass path systemd has already queued the kubelet's stop, and may refuse any new unit.
	if err != nil && !take.Bypass {
		return fmt.Errorf("nothing would start it again: %w", err)
	}
	if take.Bypass {
		// That stop waits for bowout's, and keeps Restart= from acting. SIGCONT is for a paused kubelet.
		err = errors.Join(
			r.system.Kill(ctx, unit.Name, systemd.MainProcess, syscall.SIGTERM),
			r.system.Kill(ctx, unit.Name, systemd.MainProcess, syscall.SIGCONT))
	} else {
		err = r.system.StopAlone(ctx, unit.Name)
	}
	if err != nil {
		return err
	}
	service, err := r.awaitService(ctx, unit, systemd.Service.Stopped)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return r.killKubelet(ctx, unit, service)
}

// killKubelet kills no more than systemd would at the end of its own time-out.
func (r *Runtime) killKubelet(ctx context.Context, unit kubelet.Unit, service systemd.Service) error {
	victims := []systemd.Processes{systemd.MainProcess, systemd.ControlProcess}
	if service.KillsAll {
		victims = []systemd.Processes{systemd.AllProcesses}
	}
	for _, whom := range victims {
		_ = r.system.Kill(ctx, unit.Name, whom, syscall.SIGKILL) // The wait tells whether it worked.
	}
	// A unit can linger over ExecStopPost=, with no kubelet left to restart a container.
	_, err := r.awaitService(ctx, unit, func(s systemd.Service) bool { return s.MainPID == 0 })
	return err
}

func (r *Runtime) startKubelet(ctx context.Context, unit kubelet.Unit) error {
	if err := r.system.Start(ctx, unit.Name); err != nil {
		return err
	}
	_, err := r.awaitService(ctx, unit, systemd.Service.Running)
	return err
}

func (r *Runtime) isStopped(ctx context.Context, unit kubelet.Unit) bool {
	service, err := r.system.Service(ctx, unit.Name)
	return err == nil && !service.Running()
}

// awaitService returns the last state that it saw.
func (r *Runtime) awaitService(ctx context.Context, unit kubelet.Unit, reached func(systemd.Service) bool) (last systemd.Service, err error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	for {
		service, failure := r.system.Service(ctx, unit.Name)
		switch {
		case failure == nil && reached(service):
			return service, nil
		case failure == nil:
			last, err = service, fmt.Errorf("%s is still %s", unit.Name, service.State)
		case err == nil:
			err = failure
		}
		if !task.Sleep(ctx, 20*time.Millisecond) {
			return last, err
		}
	}
}
