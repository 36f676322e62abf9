package inplace

import (
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/cri"
	"bowout/agent/task"
)

const stoppedPoll = 50 * time.Millisecond

// AwaitStopped goes by the containers' scopes too, since a runtime that has many exits to record is a second behind them.
// A runtime that has none of the pods may not be the kubelet's, and proves nothing.
func (r *Runtime) AwaitStopped(ctx context.Context, await pass.AwaitStopped) pass.PodsStopped {
	ctx, cancel := context.WithDeadline(ctx, await.Until)
	defer cancel()
	client, err := cri.Find(ctx, r.sockets)
	if err != nil {
		return pass.PodsStopped{}
	}
	defer client.Close()
	scoped := map[string]bool{}
	// A list costs the runtime and systemd some time, so a long grace is polled more slowly.
	for began := time.Now(); ; {
		containers, _ := client.Containers(ctx, "")
		containers = slices.DeleteFunc(containers, func(c cri.Container) bool { return !slices.Contains(await.UIDs, c.PodUID) })
		if len(containers) > 0 && !r.anyRuns(ctx, containers, scoped) {
			return pass.PodsStopped{UIDs: await.UIDs}
		}
		if !task.Sleep(ctx, stoppedPoll+time.Since(began)/50) {
			return pass.PodsStopped{}
		}
	}
}

// anyRuns adds to scoped the containers that it sees with a scope, which under cgroupfs none has.
func (r *Runtime) anyRuns(ctx context.Context, containers []cri.Container, scoped map[string]bool) (runs bool) {
	scopes, err := r.scopes.running(ctx)
	for _, c := range containers {
		hasScope := scopeOf(c.ID, scopes) != ""
		scopeEnded := err == nil && scoped[c.ID] && !hasScope
		scoped[c.ID], runs = scoped[c.ID] || hasScope, runs || c.Running && !scopeEnded
	}
	return runs
}
