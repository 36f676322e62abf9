package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// The workloads.
const (
	web      = "web"
	hooked   = "hooked"
	notebook = "notebook"
	stuck    = "stuck"
	roomless = "roomless"
	logs     = "logs"
	network  = "network"
)

const (
	// grace is that of every pod but the stuck one.
	grace = 8 * time.Second
	// stopTime is how long most pods take to stop.
	stopTime = 500 * time.Millisecond
	// patience bounds every wait. Only the deadline is held to a close time, so a busy machine fails no round.
	patience = 3 * time.Minute
	// theirTaint is on both nodes, and is not bowout's to remove.
	theirTaint = "example.com/theirs"
)

// pair is two like nodes, between which the applications move from round to round.
type pair struct {
	*lab.RealScene

	t        lab.T
	nodePort int
}

func workloads() []lab.Workload {
	anywhere := func(pod *corev1.PodTemplateSpec) { pod.Spec.Affinity = nil }
	return []lab.Workload{
		{Name: web, Role: lab.Server, Replicas: 2, Grace: grace, Stop: stopTime, Edit: anywhere},
		{Name: hooked, Replicas: 1, Grace: grace, Stop: stopTime, PreStop: lab.ExecHook(stopTime), Edit: anywhere},
		{Name: logs, Kind: lab.DaemonSet, EveryNode: true, Role: lab.Shipper, Grace: grace, Stop: stopTime},
		{
			Name: network, Kind: lab.DaemonSet, EveryNode: true, Role: lab.Idle, Grace: grace, Stop: 2 * stopTime,
			HostNetwork: true, TolerateAll: true, PriorityClass: "system-node-critical",
		},
	}
}

func newPair(t lab.T, l *lab.Lab) *pair {
	p := &pair{RealScene: l.RealScene(t, 2), t: t}
	for _, h := range p.Hosts {
		// logind would wait far longer, so it is bowout that keeps the deadline.
		h.Write("/etc/systemd/logind.conf.d/long.conf", "[Login]\nInhibitDelayMaxSec=600\n")
		h.Configure(lab.Settings{"reboots": "on-request", "reboot-soak": "1s", "parked-nodes": "lab/scene!=" + p.Namespace})
	}
	p.Boot()
	for _, h := range p.Hosts {
		taints := fmt.Sprintf(`{"spec":{"taints":[{"key":%q,"effect":"PreferNoSchedule"}]}}`, theirTaint)
		h.Node.Patch(taints)
	}
	for _, w := range workloads() {
		p.Create(w)
	}
	p.DeployKubeProxy()
	p.Expose(roomless, lab.WitnessPort)
	p.nodePort = p.Expose(web, lab.WitnessPort)
	p.awaitWorkloads()
	p.Protect(lab.Budget{Name: web, App: web, MaxUnavailable: 1})
	return p
}

func (p *pair) wait(what string, done func() bool) { lab.WaitUpTo(p.t, patience, what, done) }

// awaitWorkloads waits until every replica serves, and no other pod is left.
func (p *pair) awaitWorkloads() {
	for _, w := range workloads() {
		want := w.Replicas
		if w.EveryNode {
			want = len(p.Hosts)
		}
		p.wait(fmt.Sprintf("%d pods of %s to serve, and the others to go", want, w.Name), func() bool {
			return len(p.Serving(w.Name)) == want && len(p.Pods(w.Name).Where(func(pod *lab.Pod) bool { return !pod.Gone() })) == want
		})
	}
}

func (p *pair) apps() lab.Pods { return slices.Concat(p.Serving(web), p.Serving(hooked)) }

// gather moves all the applications to the node that has most of them, so that every round starts alike.
func (p *pair) gather() (target, other *lab.Host) {
	target, other = p.Hosts[0], p.Hosts[1]
	if apps := p.apps(); len(apps.On(other.Node)) > len(apps.On(target.Node)) {
		target, other = other, target
	}
	if strays := p.apps().On(other.Node); len(strays) > 0 {
		other.Node.SetCordon(true)
		p.remove(strays)
		p.awaitWorkloads()
		other.Node.SetCordon(false)
	}
	p.wait("both nodes to take pods", func() bool {
		return len(target.Node.State().Spec.Taints) == 1 && len(other.Node.State().Spec.Taints) == 1
	})
	return target, other
}

func (p *pair) remove(pods lab.Pods) {
	for _, pod := range pods.Where(func(pod *lab.Pod) bool { return !pod.Asked() }) {
		lab.Must(p.t, p.Client.CoreV1().Pods(p.Namespace).Delete(p.t.Context(), pod.Name, *metav1.NewDeleteOptions(1)))
	}
	p.wait("deleted pods to go", pods.Gone)
}
