package shutdown

import (
	"context"
	"time"

	"bowout/internal/problem"
)

const orderRetry = 30 * time.Second

// Unordered begins the warning that the pods' units could not be ordered.
// To recognise that warning, use its code, units-unordered.
const Unordered = "a shutdown that skips logind would stop containers before the drain: "

// podUnits names the units that pods need while they stop. They come and go
// with the pods, so the agent's unit file cannot list them.
func podUnits() []string {
	return []string{
		"cri-containerd-.scope", "crio-.scope", "docker-.scope",
		// Not each pod's own slice: its scopes hold it up, and the kubelet reports a
		// pod gone only once it has stopped that slice, which must not wait for the agent.
		"kubepods.slice", "kubepods-burstable.slice", "kubepods-besteffort.slice",
		// Volumes.
		"var-lib-kubelet-.mount", "var-lib-k0s-.mount", "var-snap-microk8s-.mount",
		// Root file systems and network namespaces.
		"run-containerd-.mount", "run-k3s-.mount", "run-k0s-.mount", "run-netns-.mount",
		"var-lib-containers-.mount", "var-lib-docker-.mount",
	}
}

// ensureStopOrder keeps systemd from stopping the containers while Stop is
// still draining them. Only the unit drains at its stop.
func (t *Trigger) ensureStopOrder(ctx context.Context) {
	for {
		var err error
		if t.options.Notifier.Supervised() {
			err = t.system.StopAfterAgent(ctx, podUnits())
		}
		if ctx.Err() != nil {
			return
		}
		var warning problem.Problem
		if err != nil {
			warning = problem.Warn(problem.UnitsUnordered, Unordered+err.Error(), "let the unit write to /run/systemd/system")
		}
		t.locked(func() { t.facts.orderWarning, t.facts.orderTried = warning, true })
		t.publish()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(orderRetry):
		}
	}
}
