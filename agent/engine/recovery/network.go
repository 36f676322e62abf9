package recovery

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

const (
	// networkTimeout is how long a node that has booted waits for its network and critical pods.
	networkTimeout = time.Minute
	// proxyTimeout is how long a kube-proxy that runs may leave its usual port closed, before it is taken to use another.
	proxyTimeout = 10 * time.Second
	proxyPoll    = 100 * time.Millisecond
)

// boot is a boot after a drain, until the node can take traffic.
type boot struct {
	record *model.Record
	// drainedAt is the last time in the record. A container that started before it is of the last boot.
	drainedAt time.Time
	seenAt    time.Time
	proxy     proxy
	// readyAt is when the kubelet first reported Ready from this boot.
	readyAt time.Time
}

// proxy is what is known of kube-proxy since the boot. Its pod is Ready before its rules are written.
type proxy struct {
	pass.ProxyProbed
	// since is when it was first asked. next is when it is asked again, or zero while it is being.
	since, next time.Time
}

// await reports whether kube-proxy is still to be waited for.
func (x *proxy) await(p *pass.Pass, n *model.Node) bool {
	if x.since.IsZero() {
		x.since, x.next = p.Now, p.Now
	}
	elsewhere := p.DueOrWake(x.since.Add(proxyTimeout))
	if x.Healthy || elsewhere && !x.Answered {
		return false
	}
	if due := p.DueOrWake(x.next); due && !x.next.IsZero() {
		x.next = time.Time{}
		p.Do(pass.ProbeProxy{IPv6: n.IPv6})
	}
	return true
}

func (r *Recovery) proxyProbed(p *pass.Pass, e pass.ProxyProbed) {
	if r.boot != nil {
		r.boot.proxy.ProxyProbed, r.boot.proxy.next = e, p.Now.Add(proxyPoll)
	}
}

// inherit notices a record of a drain that the host went down for.
func (r *Recovery) inherit(p *pass.Pass, record *model.Record) {
	wentDown := model.Involves(record, func(t model.Traits) bool { return t.GoingDown })
	// A soft reboot keeps the boot ID, and cannot be told from a release that was called off.
	if wentDown && r.BootID != "" && record.BootID != r.BootID {
		r.boot = &boot{record: record, drainedAt: when.Later(record.Since, record.Ended), seenAt: p.Now}
		for _, cause := range record.Causes {
			r.boot.drainedAt = when.Later(r.boot.drainedAt, cause.Since)
		}
	}
}

// AwaitNetwork reports whether a node that has booted still waits for its network and node-critical pods to be Ready, and kube-proxy to be healthy.
func (r *Recovery) AwaitNetwork(p *pass.Pass, progress pass.Progress, view pass.View) bool {
	if r.boot == nil {
		return false
	}
	missing := r.boot.missing(progress.Pods, r.Policy, r.awaitDaemonSets(p, view.Node))
	hasProxy := slices.ContainsFunc(progress.Pods, func(pod *model.Pod) bool { return pod.ServiceProxy() && !pod.Finished })
	if view.Record != nil && view.Listed && len(missing) == 0 && hasProxy && r.boot.proxy.await(p, view.Node) {
		missing = []string{"kube-proxy's health check"}
	}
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

// awaitDaemonSets reports whether one that has no pod on the node is still waited for. In a turn
// the rest of the cluster is up, so its controller is not just slow.
func (r *Recovery) awaitDaemonSets(p *pass.Pass, n *model.Node) bool {
	b := r.boot
	if n.Marks.Tainted { // one that these credentials cannot lift is reported as that
		return false
	}
	inTurn := model.Involves(b.record, func(t model.Traits) bool { return t.EndsInReboot })
	if !inTurn || !n.Ready() || n.BootID != r.BootID {
		return true
	}
	b.readyAt = cmp.Or(b.readyAt, p.Now)
	return !p.DueOrWake(b.readyAt.Add(pass.DaemonSetTimeout))
}

// missing names what the node needs before it takes traffic.
func (b *boot) missing(pods []*model.Pod, policy plan.Policy, awaitsAbsent bool) (names []string) {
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
		if workload.Critical && !slices.Contains(present, workload.String()) && awaitsAbsent {
			names = append(names, workload.String())
		}
	}
	return names
}
