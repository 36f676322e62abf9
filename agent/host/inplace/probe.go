package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bowout/agent/host/cri"
	"bowout/agent/host/kubelet"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// Mechanism is how containers are stopped.
type Mechanism string

// The mechanisms.
const (
	ByRuntime Mechanism = "runtime"
	// BySignals goes through the containers' systemd scopes, and runs no preStop hook.
	BySignals Mechanism = "signals"
)

// Probed says whether pods could be stopped in place.
type Probed struct {
	// Mechanism is empty if there is none, and Failure then says why.
	Mechanism Mechanism
	Failure   problem.Problem
	// Warning says what the mechanism lacks.
	Warning problem.Problem
	Costs   model.KubeletCosts
	// These are set as far as the probe got. Runtime is a name and a version.
	Unit, Socket, Runtime string
	// Pods counts those that have a running container.
	Pods int
}

// Probe looks for the kubelet and the containers as TakeOver would, and changes nothing.
func (r *Runtime) Probe(ctx context.Context) Probed {
	left := r.current()
	if left != nil {
		left = &takeover{record: left.record} // The probe closes its client, so it must have its own.
	}
	found, failure := r.discover(ctx, left, false)
	probed := Probed{Failure: failure, Costs: r.costsOf(found.Unit), Unit: found.Unit.Name, Socket: found.Socket}
	if found.client != nil {
		defer found.client.Close()
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if version, err := found.client.Version(ctx); err == nil {
			probed.Runtime = version
		}
	}
	for i := range found.Pods {
		if len(found.Pods[i].Running) > 0 {
			probed.Pods++
		}
	}
	switch {
	case failure.Code != "":
	case len(found.Pods) == 0:
		probed.Failure = found.noContainers("any pod")
	case found.Unit.HasRuntime || found.client == nil:
		probed.Mechanism, probed.Warning = BySignals, found.hooksSkipped()
	default:
		probed.Mechanism = ByRuntime
	}
	return probed
}

const socketFix = "see that the runtime runs, and set runtime-socket to the kubelet's containerRuntimeEndpoint; a pod needs that socket mounted"

// discover finds the kubelet's unit and the containers. It goes on from an earlier takeover,
// which may be nil. The result may hold a client even with a failure.
func (r *Runtime) discover(ctx context.Context, earlier *takeover, all bool) (found takeover, failure problem.Problem) {
	if earlier != nil {
		found = *earlier
	} else if found.Unit, failure = r.findKubelet(ctx); failure.Code != "" {
		return found, failure
	}
	found.All = found.All || all
	pods, err := r.connectAndSurvey(ctx, &found)
	switch {
	case err == nil:
		found.Pods = pods
	case earlier != nil && r.isStopped(ctx, found.Unit):
		// Nothing has started a container since the earlier list.
	default:
		return found, problem.Warn(problem.RuntimeUnreachable, "cannot reach the container runtime: "+err.Error(), socketFix)
	}
	if found.Unit.HasRuntime && slices.ContainsFunc(found.Pods, isRunningPod) && !slices.ContainsFunc(found.Pods, hasScope) {
		return found, problem.Warn(problem.ContainersNotFound,
			"the container runtime stops with "+found.Unit.Name+", and with the cgroupfs driver systemd has no scope through which to signal a container",
			"this needs the systemd cgroup driver: set cgroupDriver: systemd for the kubelet, and SystemdCgroup = true for containerd")
	}
	return found, problem.Problem{}
}

func isRunningPod(p pod) bool { return len(p.Running) > 0 }

func hasScope(p pod) bool {
	return slices.ContainsFunc(p.Running, func(c container) bool { return c.Scope != "" })
}

func (r *Runtime) connectAndSurvey(ctx context.Context, t *takeover) (pods []pod, err error) {
	if t.client == nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		sockets := r.sockets
		if t.Socket != "" {
			sockets = []string{t.Socket}
		}
		if t.client, err = cri.Find(ctx, sockets); err != nil {
			return nil, err
		}
		t.Socket = t.client.Socket()
	}
	if pods, err = r.survey(ctx, t.client, t.All || t.Unit.HasRuntime); err != nil {
		return nil, fmt.Errorf("%s: %w", t.Socket, err)
	}
	return pods, nil
}

// findKubelet fails unless the unit is active, and can stop without harm.
func (r *Runtime) findKubelet(ctx context.Context) (kubelet.Unit, problem.Problem) {
	unit, err := kubelet.FindUnit(ctx, r.system, r.proc)
	switch {
	case errors.Is(err, kubelet.ErrNoUnit):
		return unit, problem.Warn(problem.KubeletInactive, err.Error(), "run the kubelet as a systemd service")
	case err != nil:
		return unit, problem.Warn(problem.KubeletInactive, "cannot find the kubelet's unit: "+err.Error(), "run as root, on a host that systemd runs")
	case !unit.Active:
		return unit, problem.Warn(problem.KubeletInactive, unit.Name+" is not active", "see systemctl status "+unit.Name)
	}
	switch service, err := r.system.Service(ctx, unit.Name); {
	case err != nil:
		return unit, problem.Warn(problem.KubeletInactive, err.Error(), "see systemctl status "+unit.Name)
	case service.BindsAgent:
		return unit, problem.Warn(problem.KubeletNotStopped, "stopping "+unit.Name+" would stop bowout too", "remove BindsTo= from bowout.service")
	case unit.HasRuntime && service.KillsAll:
		return unit, problem.Warn(problem.KubeletNotStopped,
			"stopping "+unit.Name+" would kill the container runtime's shims, which hold the containers' output", "set KillMode=process in that unit")
	}
	return unit, problem.Problem{}
}

func (t *takeover) noContainers(whose string) problem.Problem {
	return problem.Warn(problem.ContainersNotFound, "the container runtime at "+t.Socket+" has no container of "+whose,
		"if the kubelet uses another runtime, set runtime-socket to that one's")
}

func (t *takeover) hooksSkipped() problem.Problem {
	why := "the container runtime does not answer"
	if t.Unit.HasRuntime {
		why = "the container runtime stops with " + t.Unit.Name
	}
	return problem.Warn(problem.HooksSkipped, why+", so containers get SIGTERM through systemd, and no preStop hook runs", "")
}
