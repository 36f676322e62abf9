package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"bowout/agent/config"
	"bowout/agent/engine/plan"
	"bowout/agent/host/inplace"
	"bowout/agent/host/shutdown"
	"bowout/agent/problem"
)

// InPlace is whether pods could be stopped in place.
type InPlace struct {
	inplace.Probed
	Off bool
	// AgentApart is true if the agent runs in a pod and this command does not, so that each sees other sockets.
	AgentApart bool
}

func readInPlace(ctx context.Context, cfg config.Config, h Host, api API) *InPlace {
	return &InPlace{
		Probed:     inplace.New(inplace.Options{RunDir: cfg.RunDir, Socket: cfg.RuntimeSocket, APIOnLoopback: api.OnLoopback}).Probe(ctx),
		Off:        cfg.Policy.InPlace == plan.InPlaceNever,
		AgentApart: agentApart(h),
	}
}

// agentApart reports whether the agent runs in a pod and this command does not.
func agentApart(h Host) bool {
	return strings.HasPrefix(h.Holder, shutdown.PodKind) && os.Getenv("KUBERNETES_SERVICE_HOST") == ""
}

// inPlace never fails a check: with no way, a shutdown still evicts.
func (j *judge) inPlace(in *InPlace) {
	const name = "in-place"
	if in == nil {
		return
	}
	if in.Off {
		j.add(name, Note, problem.InPlaceOff, "stop-in-place is never, so with no API server only bowout poweroff stops pods in order", "set stop-in-place to auto")
	}
	switch failure := in.Failure; {
	case failure.Code != "":
		level := Warning
		// A node may be new, or empty.
		if in.Off || failure.Code == problem.KubeletInactive || failure.Code == problem.ContainersNotFound && in.Pods == 0 {
			level = Note
		}
		j.add(name, level, failure.Code, "pods could not be stopped in place, so a shutdown needs the API server, and leaves pods with no controller to systemd: "+failure.Text, failure.Fix)
	case in.AgentApart:
		j.add(name, Note, problem.NotAUnit, "this command reaches "+in.Socket+", but the agent's pod does only if the chart's runtimeSocket is set",
			"run bowout check in that pod")
	case in.Warning.Code != "":
		j.add(name, Note, in.Warning.Code, "pods could be stopped in place, but "+in.Warning.Text,
			cmp.Or(in.Warning.Fix, "see that pods stop cleanly on SIGTERM alone"))
	default:
		j.ok(name, fmt.Sprintf("pods could be stopped with no API server: %s can be stopped, and %s at %s runs %d of them",
			in.Unit, cmp.Or(in.Runtime, "the runtime"), in.Socket, in.Pods))
	}
}
