package recovery

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

// networkTimeout is how long a node that has booted waits for its network and critical pods.
const networkTimeout = time.Minute

// boot is a boot after a drain, until the node can take traffic.
type boot struct {
	record *model.Record
	// drainedAt is the last time in the record. A container that started before it is of the last boot.
	drainedAt time.Time
	seenAt    time.Time
}

// inherit notices a record of a drain that the host went down for.
func (r *Recovery) inherit(p *pass.Pass, record *model.Record) {
	wentDown := model.Involves(record, func(t model.Traits) bool { return t.GoingDown })
	// A soft reboot keeps the boot ID, and cannot be told from a release that was called off.
	if wentDown && r.BootID != "" && record.BootID != r.BootID {
		r.boot = &boot{record, when.Later(record.Since, record.Ended), p.Now}
		for _, cause := range record.Causes {
			r.boot.drainedAt = when.Later(r.boot.drainedAt, cause.Since)
		}
	}
}

// AwaitNetwork reports whether a node that has booted still waits for its network and node-critical pods to be Ready.
func (r *Recovery) AwaitNetwork(p *pass.Pass, progress pass.Progress, view pass.View) bool {
	if r.boot == nil {
		return false
	}
	missing := r.boot.missing(progress.Pods, r.Policy, view.Node)
	if view.Record == nil || view.Listed && len(missing) == 0 {
		r.boot = nil
		return false
	}
	if !p.DueOrWake(r.boot.seenAt.Add(networkTimeout)) {
		return true
	}
	r.boot = nil
	if len(missing) > 0 {
		p.Warn(pass.NoteWaiting, problem.Warn(problem.NetworkNotBack,
			"the restore waits no longer for these, which are not Ready a minute after the boot: "+text.Few(missing), ""))
	}
	return false
}

// missing names what the node needs before it takes traffic.
func (b *boot) missing(pods []*model.Pod, policy plan.Policy, n *model.Node) (names []string) {
	var present []string
	for _, pod := range pods {
		if pod.Finished || pod.Terminating() || !pod.PerNode() || plan.TierOf(pod, policy) < model.NodeCritical || pod.Exempt() {
			continue
		}
		present = append(present, model.ControllerOf(pod).String())
		// A pod that was stopped in place is still Ready by the last boot's word.
		stale := !pod.Started.IsZero() && pod.Started.Before(b.drainedAt.Truncate(time.Second))
		if !pod.Ready || stale {
			names = append(names, pod.ID())
		}
	}
	for _, workload := range b.record.PerNode {
		// A taint that these credentials cannot lift is reported as that.
		if workload.Critical && !slices.Contains(present, workload.String()) && !n.Marks.Tainted {
			names = append(names, workload.String())
		}
	}
	return names
}
