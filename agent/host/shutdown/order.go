package shutdown

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"bowout/agent/host/kubelet"
	"bowout/agent/problem"
)

const orderRetry = 30 * time.Second

// services names the units that a drain needs. Those that are not installed cost nothing.
func services() []string {
	return append(kubelet.UnitNames(),
		"network.target", "network-online.target", "nss-lookup.target", "remote-fs.target",
		"iscsid.service", "open-iscsi.service", "multipathd.service",
		"containerd.service", "crio.service", "docker.service", "cri-docker.service",
		"etcd.service", "kube-apiserver.service", "kube-controller-manager.service", "kube-scheduler.service", "kube-proxy.service",
		"snap.microk8s.daemon-containerd.service", "snap.microk8s.daemon-apiserver-proxy.service",
		"snap.microk8s.daemon-k8s-dqlite.service", "snap.microk8s.daemon-flanneld.service", "snap.microk8s.daemon-etcd.service",
		"snap.k8s.containerd.service", "snap.k8s.k8s-apiserver-proxy.service", "snap.k8s.k8s-dqlite.service", "snap.k8s.etcd.service",
		"snap.k8s.kube-apiserver.service", "snap.k8s.kube-controller-manager.service", "snap.k8s.kube-scheduler.service",
		"snap.k8s.kube-proxy.service",
	)
}

// podUnits names the units that pods need while they stop. They come and go with the
// pods, so each kind gets a drop-in. The packages ship those, from packaging/systemd/pod-units.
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

func orderFix(err error) string {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return "install the package's drop-ins, or let the unit write to /run/systemd/system"
	}
	return "the agent tries again; journalctl _PID=1 may say more"
}

// ensureStopOrder keeps systemd from stopping the containers, and what they need,
// while Stop is still draining them. Only the unit drains at its stop.
func (t *Trigger) ensureStopOrder(ctx context.Context) {
	for {
		var err error
		if t.options.Notifier.Supervised() {
			err = t.system.StopServicesAfterAgent(ctx, services())
			err = cmp.Or(err, t.system.StopAfterAgent(ctx, podUnits()))
		}
		if ctx.Err() != nil {
			return
		}
		var warning problem.Problem
		if err != nil {
			warning = problem.Warn(problem.UnitsUnordered, "a shutdown that skips logind would stop containers before the drain: "+err.Error(), orderFix(err))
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
