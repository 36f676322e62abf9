package inplace

import (
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/kubelet"
	"bowout/agent/host/state"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// Recall reports whether an earlier process left the kubelet stopped.
func (r *Runtime) Recall(ctx context.Context) (pass.TakeOverRecalled, bool) {
	if r.busy.acquire(ctx) != nil {
		return pass.TakeOverRecalled{}, false
	}
	defer r.busy.release()
	left := r.current()
	if left == nil {
		return pass.TakeOverRecalled{}, false
	}
	if service, err := r.system.Service(ctx, left.Unit.Name); err == nil && service.Running() {
		r.forget(ctx)
		return pass.TakeOverRecalled{}, false
	}
	return pass.TakeOverRecalled{All: left.All}, true
}

// TakeOver stops the kubelet, if the containers are found.
func (r *Runtime) TakeOver(ctx context.Context, take pass.TakeOver) pass.TookOver {
	if err := r.busy.acquire(ctx); err != nil {
		return pass.TookOver{Failure: notStopped(err)}
	}
	defer r.busy.release()
	earlier := r.current()
	found, failure := r.discover(ctx, earlier, take.All)
	defer r.closeUnlessHeld(&found)
	if failure.Code == "" {
		failure = found.missing(take)
	}
	if failure.Code != "" {
		return pass.TookOver{Failure: failure}
	}
	took := pass.TookOver{Costs: r.costsOf(found.Unit)}
	if took.Declined = earlier == nil && took.Costs.Exceed(take.Accepts); took.Declined {
		return took
	}
	if earlier == nil {
		found.Since = time.Now()
	}

	// The record comes first, so that a later process knows of every step that may have been taken.
	r.hold(found)
	if err := r.stopKubelet(ctx, found.Unit, take); err != nil {
		// After a cancellation, the HandBack that follows does this. If it fails, the guard does.
		if earlier == nil && ctx.Err() == nil {
			_ = r.handBack(ctx)
		}
		return pass.TookOver{Failure: notStopped(err)}
	}

	// The kubelet may have started a container since the first list.
	if pods, answered := r.surveyAgain(ctx, &found); answered {
		found.Pods = pods
		r.hold(found)
	} else {
		took.Warning = found.hooksSkipped()
	}
	for i := range found.Pods {
		described := found.Pods[i].Pod
		took.Pods = append(took.Pods, &described)
	}
	return took
}

// costsOf takes a unit that holds more than a kubelet to hold the API server's loopback
// address too, as those of k3s, RKE2 and MicroK8s do.
func (r *Runtime) costsOf(unit kubelet.Unit) model.KubeletCosts {
	allInOne := unit.HasRuntime || !unit.OwnProcess
	return model.KubeletCosts{Hooks: unit.HasRuntime, API: allInOne && r.apiOnLoopback != nil && r.apiOnLoopback()}
}

func (r *Runtime) surveyAgain(ctx context.Context, t *takeover) (pods []pod, answered bool) {
	if !t.usesRuntime() {
		return nil, false
	}
	pods, err := r.survey(ctx, t.client, t.All)
	return pods, err == nil
}

// usesRuntime is false for a runtime that stops with the kubelet, which may still answer for a moment.
func (t *takeover) usesRuntime() bool { return t.client != nil && !t.Unit.HasRuntime }

func notStopped(err error) problem.Problem {
	return problem.Warn(problem.KubeletNotStopped, "cannot stop the kubelet: "+err.Error(), "see the journal of its unit")
}

func (t *takeover) missing(take pass.TakeOver) problem.Problem {
	if take.All && len(t.Pods) == 0 {
		return t.noContainers("any pod")
	}
	if len(take.Need) > 0 && !slices.ContainsFunc(t.Pods, func(p pod) bool { return slices.Contains(take.Need, p.Pod.UID) }) {
		return t.noContainers("the pod with UID " + take.Need[0])
	}
	return problem.Problem{}
}

func (r *Runtime) hold(t takeover) {
	r.held.Store(&t)
	// A full disk must not cost the pods their stop. With no record, only the guard outlives this process.
	_ = state.WriteJSON(r.recordPath, t.record)
}

func (r *Runtime) closeUnlessHeld(t *takeover) {
	if held := r.held.Load(); t.client != nil && (held == nil || held.client != t.client) {
		t.client.Close()
	}
}

// HandBack starts the kubelet again if bowout stopped it, unless systemd is taking the host down.
func (r *Runtime) HandBack(ctx context.Context) pass.HandedBack {
	err := r.busy.acquire(ctx)
	if err == nil {
		defer r.busy.release()
		err = r.handBack(ctx)
	}
	if err != nil {
		return pass.HandedBack{Failure: problem.Fail(problem.KubeletNotStarted, "cannot start the kubelet again: "+err.Error(),
			"see the journal of its unit, and start it with systemctl")}
	}
	return pass.HandedBack{}
}

func (r *Runtime) handBack(ctx context.Context) error {
	held := r.current()
	if held == nil {
		return nil
	}
	// A start would displace a shutdown that is not irreversible.
	if stopping, _, err := r.system.Stopping(ctx); stopping || err != nil {
		return err
	}
	if err := r.startKubelet(ctx, held.Unit); err != nil {
		return err
	}
	r.forget(ctx)
	return nil
}

// forget ends a takeover whose kubelet runs. A guard or a record that stays can only start it once more.
func (r *Runtime) forget(ctx context.Context) {
	_ = r.system.Disarm(ctx, guardName)
	_ = state.Remove(r.recordPath)
	if held := r.held.Swap(nil); held != nil && held.client != nil {
		held.client.Close()
	}
}
