package kubelet

import (
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/cri"
	"bowout/agent/task"
)

const (
	exitPoll = 250 * time.Millisecond
	// unnoticedFor is how long a kubelet may take to see that a container has exited, and to start it again.
	unnoticedFor = 2 * time.Second
)

// AwaitExit returns once a container has exited, other than those of the pods that are stopping, or ctx ends.
// With no way to the runtime it goes by systemd's scopes, which do not say whose they are.
func (k *Pauser) AwaitExit(ctx context.Context, await pass.AwaitExit) pass.ContainerExited {
	since := time.Now().Add(-unnoticedFor)
	timed, cancel := context.WithTimeout(ctx, signalTimeout)
	client, err := cri.Find(timed, k.sockets)
	cancel()
	if err != nil {
		k.awaitScopeEnd(ctx)
		return pass.ContainerExited{}
	}
	defer client.Close()
	for old := map[string]bool{}; ; {
		if name := exitedSince(ctx, client, since, await.Stopping, old); name != "" || !task.Sleep(ctx, exitPoll) {
			return pass.ContainerExited{Name: name}
		}
	}
}

// exitedSince names a container that has exited and has not been started again. It adds to old those that exited earlier.
func exitedSince(ctx context.Context, client *cri.Client, since time.Time, stopping []string, old map[string]bool) string {
	containers, _ := client.Containers(ctx, "") // a runtime that restarts is asked again
	for _, c := range containers {
		restarted := func(other cri.Container) bool {
			return other.Running && other.PodUID == c.PodUID && other.Name == c.Name
		}
		if c.Running || old[c.ID] || slices.Contains(stopping, c.PodUID) || slices.ContainsFunc(containers, restarted) {
			continue
		}
		status, _ := client.Status(ctx, c.ID)
		if status.Finished.After(since) {
			return "the container " + c.Name + " of " + c.PodID
		}
		old[c.ID] = !status.Finished.IsZero()
	}
	return ""
}

func (k *Pauser) awaitScopeEnd(ctx context.Context) {
	for most := 0; task.Sleep(ctx, exitPoll); {
		scopes, err := k.system.RunningUnits(ctx, cri.ScopePatterns()...)
		if err == nil && len(scopes) < most {
			return
		}
		most = max(most, len(scopes))
	}
}
