package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func kubeProxy() *model.Pod {
	return with(cni(), func(p *model.Pod) {
		p.UID, p.Name, p.Owner.UID, p.Labels = "proxy", "proxy", "proxy", map[string]string{"k8s-app": "kube-proxy"}
	})
}

func TestAutoHoldsTheHostOnlyForALoadBalancer(t *testing.T) {
	for balanced, want := range map[bool]time.Duration{false: 0, true: 20 * s} {
		r := newRig(t, byDefault(engine.Options{}))
		r.balanced = balanced
		r.shutDown(2 * time.Minute)
		var held time.Duration
		for !r.released() {
			held += r.wake.Sub(r.now)
			r.pass(r.wake.Sub(r.now))
		}
		wantEqual(r, "the hold", held, want)
	}
}

func TestTheEndWaitsAMomentToHearOfABalancer(t *testing.T) {
	r := newRig(t, byDefault(engine.Options{}))
	r.holdLists = true
	r.shutDown(2 * time.Minute)
	r.send(pass.PodsListed{})
	r.pass(2*s - ms)
	r.want(!r.released(), "a wait for the answer")
	r.pass(ms)
	r.want(r.released(), "a release without it")
}

func TestKubeProxyStopsBeforeMinHoldAsAStaticPodAndOnAControlPlane(t *testing.T) {
	labels := map[string]string{"component": "kube-proxy"}
	mirror := &model.Pod{
		UID: "mirror", Name: "kube-proxy", Node: "worker-1", Ready: true, Labels: labels,
		Annotations: map[string]string{model.MirrorKey: "static"}, Owner: model.Owner{Kind: "Node"},
	}
	static := &model.Pod{UID: "static", Name: "kube-proxy", Static: true, Labels: labels, Grace: 10 * s}
	etcd := &model.Pod{UID: "etcd", Name: "etcd", Static: true, Grace: 10 * s}
	for name, c := range map[string]struct{ listed, onHost *model.Pod }{"static": {mirror, static}, "proxy": {kubeProxy(), kubeProxy()}} {
		r := newRig(t, byDefault(inPlace(plan.InPlaceAuto)), c.listed)
		r.changeNode(func(n *model.Node) { n.ControlPlane = true })
		r.balanced = true
		r.shutDownAmongOthers(2 * time.Minute)
		next[pass.TakeOver](r)
		r.send(pass.TookOver{Pods: []*model.Pod{c.onHost, etcd}})
		r.pass(3 * s)
		r.exitInPlace(name)
		r.pass(20*s - ms)
		r.want(!r.released(), "a hold from the proxy's stop")
		r.pass(ms)
		r.want(r.released(), "a release")
		wantEqual(r, "the pods in the report", len(r.drain().Pods), 1)
	}
}

func TestAfterABootTheNodeTakesTrafficOnceKubeProxyIsHealthy(t *testing.T) {
	// answer answers the probes for a time.
	answer := func(r *rig, probed pass.ProxyProbed, d time.Duration) {
		for end := r.now.Add(d); r.now.Before(end); r.pass(100 * ms) {
			r.want(r.node.Marks.Cordoned && r.node.Marks.Excluded, "a node that is out of service")
			one[pass.ProbeProxy](r)
			r.send(probed)
		}
	}
	r := drainAndBoot(t, kubeProxy())
	answer(r, pass.ProxyProbed{}, s)
	answer(r, pass.ProxyProbed{Answered: true}, 15*s)
	r.send(pass.ProxyProbed{Answered: true, Healthy: true})
	r.want(r.inService(), "a restore")

	r = drainAndBoot(t, kubeProxy())
	answer(r, pass.ProxyProbed{}, 10*s)
	r.want(r.inService(), "a restore, since it listens elsewhere")
}
