package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/cri"
	"bowout/agent/problem"
	"bowout/agent/when"
)

const (
	// minGrace is what the kubelet gives a container whose hook or turn has used up the pod's grace.
	minGrace = 2 * time.Second
	// killTimeout is the wait for the runtime's SIGKILL before systemd is asked for one.
	killTimeout = 500 * time.Millisecond
	// overtime is how long after the end of the grace a stop is answered at the latest.
	overtime = minGrace + 3*killTimeout
)

// podStop is the stop of one pod.
type podStop struct {
	system system
	scopes *scopes
	// client is nil if the pod is stopped by signals.
	client *cri.Client
	// since is when the kubelet was stopped, and graceEnds when the pod's grace does.
	since, graceEnds time.Time
	// began and rerun are as in pass.StopInPlace.
	began time.Time
	rerun bool
}

// target is a container to stop, with what the runtime says of it if there is one.
type target struct {
	container
	listed cri.Container
}

// StopInPlace stops a pod's containers as the kubelet would. If ctx ends, it kills nothing.
func (r *Runtime) StopInPlace(ctx context.Context, stop pass.StopInPlace) pass.StoppedInPlace {
	held := r.held.Load()
	if held == nil {
		return pass.StoppedInPlace{UID: stop.UID, Failure: notStopped(errors.New("it was not taken over, and would restart the containers"))}
	}
	s := podStop{system: r.system, scopes: r.scopes, since: when.Soonest(held.Since, stop.Began), began: stop.Began, rerun: stop.Rerun, graceEnds: time.Now().Add(max(stop.Grace, 0))}
	ctx, cancel := context.WithDeadline(ctx, s.graceEnds.Add(overtime))
	defer cancel()

	known, found := held.pod(stop.UID)
	targets, err := listTargets(ctx, held, stop.UID, known)
	if err == nil {
		s.client, found = held.client, len(targets) > 0
	} else {
		for _, c := range known.Running {
			targets = append(targets, target{container: c})
		}
	}
	if !found {
		return pass.StoppedInPlace{UID: stop.UID, Failure: problem.Warn(problem.ContainersNotFound,
			"the container runtime at "+held.Socket+" has the node's other pods and no container of this one, so how it ended is not known", "")}
	}
	return summarize(stop.UID, targets, s.stopAll(ctx, targets, stop.Sidecars))
}

func listTargets(ctx context.Context, held *takeover, uid string, known pod) (targets []target, err error) {
	if !held.usesRuntime() {
		return nil, cri.ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	listed, err := held.client.Containers(ctx, uid)
	for _, c := range listed {
		// An empty UID would list every pod's.
		if c.PodUID != uid {
			continue
		}
		t := target{container{ID: c.ID, Name: c.Name, HasPreStop: c.Running && c.HasPreStop()}, c}
		if i := slices.IndexFunc(known.Running, func(k container) bool { return k.ID == c.ID }); i >= 0 {
			t.Scope = known.Running[i].Scope
		}
		targets = append(targets, t)
	}
	return targets, err
}

// stopAll runs every hook at once. A sidecar's signal then waits for the main
// containers and the later sidecars, or for the end of the grace.
func (s podStop) stopAll(ctx context.Context, targets []target, sidecars []string) []outcome {
	turnOf := func(t target) int {
		if i := slices.Index(sidecars, t.Name); i >= 0 {
			return len(sidecars) - i
		}
		return 0
	}
	outcomes, done := make([]outcome, len(targets)), make([]chan struct{}, len(targets))
	for i := range done {
		done[i] = make(chan struct{})
	}
	grace, cancel := context.WithDeadline(ctx, s.graceEnds)
	defer cancel()
	var stopping sync.WaitGroup
	for i, t := range targets {
		stopping.Go(func() {
			defer close(done[i])
			hook := s.runPreStop(grace, t)
			for j, other := range targets {
				if turnOf(other) < turnOf(t) {
					select {
					case <-done[j]:
					case <-grace.Done():
					}
				}
			}
			outcomes[i] = outcome{hook, s.stopContainer(ctx, t)}
			outcomes[i].exit.err = cmp.Or(outcomes[i].exit.err, s.forgetSuccess(ctx, t, outcomes[i].exit))
		})
	}
	stopping.Wait()
	return outcomes
}

// forgetSuccess removes a container that the stop made exit with 0, so that its work is done again after the boot.
func (s podStop) forgetSuccess(ctx context.Context, t target, ended exit) error {
	interrupted := t.listed.Running || !s.began.IsZero()
	if !s.rerun || s.client == nil || !interrupted || !ended.hasCode || ended.code != 0 {
		return nil
	}
	if err := s.client.Remove(ctx, t.ID); err != nil {
		return fmt.Errorf("it exited with 0, and may be taken for complete: %w", err)
	}
	return nil
}

type outcome struct {
	hook hookOutcome
	exit exit
}

func summarize(uid string, targets []target, outcomes []outcome) pass.StoppedInPlace {
	bestFirst := []pass.HookResult{"", pass.HookRan, pass.HookSkipped, pass.HookFailed, pass.HookTimedOut}
	stopped := pass.StoppedInPlace{UID: uid}
	for i, o := range outcomes {
		if slices.Index(bestFirst, o.hook.result) > slices.Index(bestFirst, stopped.Hook) {
			stopped.Hook = o.hook.result
			if o.hook.detail != "" {
				stopped.HookDetail = fmt.Sprintf("container %s: %s", targets[i].Name, o.hook.detail)
			}
		}
		stopped.Killed = stopped.Killed || o.exit.killed
		if o.exit.hasCode {
			stopped.ExitCode, stopped.HasExitCode = max(stopped.ExitCode, o.exit.code), true
		}
		if o.exit.err != nil && stopped.Failure.Code == "" {
			stopped.Failure = problem.Warn(problem.ContainerNotStopped,
				fmt.Sprintf("container %s was not seen to stop as it should: %v", targets[i].Name, o.exit.err), "see the container runtime's journal")
		}
	}
	return stopped
}
