// Package swarm runs many agents in one process, against a real API server. Each is the
// real loop and client with a kubelet's credentials. Only its host is a model, which
// reboots by starting the agent again under a new boot ID.
package swarm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent"
	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/test/lab"
)

// label marks the Nodes of a swarm.
const label = "swarm"

// Swarm is some Nodes, each with an agent.
type Swarm struct {
	Hosts []*Host
	// Wrap, if set before Run, replaces each agent's view of the other Nodes.
	Wrap func(*Host, agent.Turns) agent.Turns

	t       lab.T
	cluster *lab.Cluster
}

// Grant applies what `bowout manifest` prints, until t ends.
func Grant(t lab.T, cluster *lab.Cluster) {
	manifest, err := exec.CommandContext(t.Context(), cluster.Env.Binary, "manifest").Output()
	lab.Must(t, err)
	cluster.Apply(t, string(manifest))
}

// New registers Ready Nodes, spread over some zones, and deletes them when t ends.
func New(t lab.T, cluster *lab.Cluster, nodes, zones int) *Swarm {
	s, api := &Swarm{t: t, cluster: cluster}, cluster.Client.CoreV1().Nodes()
	t.Cleanup(func() {
		lab.Must(t, api.DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: label}))
	})
	for i := range nodes {
		h := &Host{Name: fmt.Sprintf("swarm-%d-%04d", nodes, i), need: make(chan struct{})}
		_, err := api.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: h.Name, Labels: map[string]string{label: "", corev1.LabelTopologyZone: fmt.Sprint("zone-", i%zones)}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}, Images: images()},
		}, metav1.CreateOptions{})
		lab.Must(t, err)
		s.Hosts = append(s.Hosts, h)
	}
	return s
}

// images give a Node the size of one that has been in use, some 6 kB.
func images() []corev1.ContainerImage {
	list := make([]corev1.ContainerImage, 40)
	for i := range list {
		list[i].Names = []string{fmt.Sprintf("lab.invalid/team/app@sha256:%064d", i), fmt.Sprint("lab.invalid/team/app:", i)}
	}
	return list
}

// Run starts the agents, a few at a time, and returns once all are protected. They stop when t ends.
func (s *Swarm) Run(settings turn.Settings) {
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	s.t.Cleanup(func() {
		stop()
		running.Wait()
	})
	together := 8 * runtime.NumCPU()
	for i, h := range s.Hosts {
		kubeconfig := filepath.Join(s.cluster.Env.Work, h.Name+".conf")
		lab.Must(s.t, os.WriteFile(kubeconfig, []byte(s.cluster.Kubeconfig(s.t, s.cluster.Server, lab.Kubelet(h.Name))), 0o600))
		running.Go(func() {
			for ctx.Err() == nil {
				s.boot(ctx, h, kubeconfig, settings)
			}
		})
		if i >= together {
			s.awaitProtected(s.Hosts[i-together])
		}
	}
	for _, h := range s.Hosts {
		s.awaitProtected(h)
	}
}

func (s *Swarm) awaitProtected(h *Host) {
	lab.Wait(s.t, h.Name+" to be protected", h.protected.Load)
}

// boot runs a host until it has shut down.
func (s *Swarm) boot(ctx context.Context, h *Host, kubeconfig string, settings turn.Settings) {
	ctx, powerOff := context.WithCancel(ctx)
	defer powerOff()
	bootID := fmt.Sprint("boot-", h.Reboots())
	status := fmt.Sprintf(`{"status":{"nodeInfo":{"bootID":%q}}}`, bootID)
	_, err := s.cluster.Client.CoreV1().Nodes().Patch(ctx, h.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	if err != nil {
		return // Run boots it again.
	}
	client := kube.New(kube.Options{Kubeconfig: kubeconfig})
	defer client.Close()
	var turns agent.Turns = client
	if s.Wrap != nil {
		turns = s.Wrap(h, client)
	}
	host := &booted{Host: h, signal: make(chan struct{}), powerOff: powerOff, first: h.Reboots() == 0}
	agent.Agent{
		Options: engine.Options{Policy: plan.Policy{Budgets: model.UntilDeadline}, Window: time.Minute, BootID: bootID, Reboots: settings},
		Cluster: client, Turns: turns, Host: host, Rebooter: host, Reporter: host,
		Memory: noMemory{}, Runtime: noRuntime{}, Pauser: noPauser{}, Hooks: noHooks{}, FindCloud: func(string) agent.Cloud { return nil },
	}.Run(ctx)
}

// Host is one machine of a swarm.
type Host struct {
	Name      string
	need      chan struct{}
	since     time.Time
	reboots   atomic.Int32
	protected atomic.Bool
	placed    atomic.Bool
}

// Need gives the host a sentinel file of some age, which its next reboot removes. It may be called once.
func (h *Host) Need(since time.Time) {
	h.since = since
	close(h.need)
}

// Reboots counts those that the agent has asked for.
func (h *Host) Reboots() int { return int(h.reboots.Load()) }

// Placed reports whether the agent is in the queue, and knows which node it waits for.
func (h *Host) Placed() bool { return h.placed.Load() }

// booted is a host during one boot.
type booted struct {
	*Host
	first    bool
	signal   chan struct{}
	once     sync.Once
	powerOff func()
}

func (b *booted) Run(ctx context.Context, report func(pass.Host)) {
	host := pass.Host{Locked: true, Known: true}
	report(host)
	select {
	case <-b.signal:
		host.Shutdown = &pass.Shutdown{Action: "reboot", Since: time.Now(), Deadline: time.Now().Add(time.Minute)}
		report(host)
	case <-ctx.Done():
	}
}

func (b *booted) ReleaseBy(at time.Time) { time.AfterFunc(time.Until(at), b.powerOff) }

func (b *booted) WatchSentinels(ctx context.Context, report func(pass.SentinelSeen)) {
	report(pass.SentinelSeen{})
	if !b.first {
		return
	}
	select {
	case <-b.need:
		report(pass.SentinelSeen{Path: "/run/reboot-required", Modified: b.since})
	case <-ctx.Done():
	}
}

func (b *booted) Reboot(_ context.Context, reboot pass.Reboot) pass.RebootAnswered {
	if !reboot.DryRun {
		b.once.Do(func() {
			b.reboots.Add(1)
			close(b.signal)
		})
	}
	return pass.RebootAnswered{DryRun: reboot.DryRun}
}

func (*booted) Note(pass.Note) {}

func (b *booted) Status(status pass.Status) {
	b.protected.Store(b.protected.Load() || status.Protected)
	b.placed.Store(status.Reboot.Step == model.StepQueued && status.Reboot.Rule != "")
}

// A swarm's hosts have no disk, no kubelet and no hooks, and its settings ask for nothing else of them.
type (
	noMemory  struct{}
	noRuntime struct{ agent.Runtime }
	noPauser  struct{ agent.Pauser }
	noHooks   struct{ agent.Hooks }
)

func (noMemory) Run(context.Context, func(pass.Event)) {}
func (noMemory) RememberTurn(pass.RememberTurn)        {}
func (noMemory) RememberPods(pass.RememberPods)        {}
func (noMemory) RememberGraces(pass.RememberGraces)    {}
func (noMemory) RememberCordon(pass.RememberCordon)    {}
func (noRuntime) Recall(context.Context) (pass.TakeOverRecalled, bool) {
	return pass.TakeOverRecalled{}, false
}
func (noPauser) Resume(context.Context) pass.KubeletResumed { return pass.KubeletResumed{} }
func (noHooks) Check(context.Context, string, pass.RunCheckHooks) pass.CheckHooksRan {
	return pass.CheckHooksRan{}
}
