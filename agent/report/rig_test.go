package report

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// hostile is what a pod's owner could put in a message.
const hostile = "x\x1b[2J\nINFO forged\r\u009b\u202e<!channel>\xff"

// fakeCluster records writes, and can fail or hang.
type fakeCluster struct {
	mu     sync.Mutex
	node   model.Node
	writes int
	events []event
	fault  func(context.Context) error
}

func (c *fakeCluster) do(ctx context.Context, change func()) error {
	c.mu.Lock()
	fault := c.fault
	c.mu.Unlock()
	if fault != nil {
		return fault(ctx)
	}
	c.with(change)
	return nil
}

func (c *fakeCluster) with(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use()
}

func (c *fakeCluster) Node(ctx context.Context) (*model.Node, error) {
	var node model.Node
	return &node, c.do(ctx, func() { node = c.node })
}

func (c *fakeCluster) SetConditions(ctx context.Context, conditions []model.StatusCondition) error {
	return c.do(ctx, func() {
		for _, condition := range conditions {
			c.remove(condition.Type)
		}
		c.node.Conditions, c.writes = append(c.node.Conditions, conditions...), c.writes+1
	})
}

func (c *fakeCluster) RemoveConditions(ctx context.Context, kinds ...string) error {
	return c.do(ctx, func() { c.remove(kinds...) })
}

// Publishes is true, so that only the tests of publishing see it.
func (*fakeCluster) Publishes(*model.Node) bool { return true }

func (*fakeCluster) Publish(context.Context, []model.StatusCondition) (bool, error) {
	return false, errors.New("the Node has the settings already")
}

func (c *fakeCluster) remove(kinds ...string) {
	c.node.Conditions = slices.DeleteFunc(slices.Clone(c.node.Conditions), func(old model.StatusCondition) bool { return slices.Contains(kinds, old.Type) })
}

func (c *fakeCluster) Event(ctx context.Context, reason string, note pass.Note, _ map[string]string) error {
	return c.do(ctx, func() { c.events = append(c.events, event{reason, note}) })
}

func (c *fakeCluster) condition(kind string) (found model.StatusCondition) {
	c.with(func() { found = c.node.Condition(kind) })
	return found
}

func (c *fakeCluster) requests() (n int) {
	c.with(func() { n = c.writes + len(c.events) })
	return n
}

func (c *fakeCluster) reasons() (reasons []string) {
	c.with(func() {
		for _, event := range c.events {
			reasons = append(reasons, event.reason)
		}
	})
	return reasons
}

type safeBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *safeBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *safeBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// rig is a running reporter.
type rig struct {
	*Reporter
	cluster *fakeCluster
	log     *safeBuffer
	stop    func()
}

func start(t *testing.T, opts Options) *rig {
	t.Helper()
	g := &rig{cluster: &fakeCluster{}, log: &safeBuffer{}}
	if cluster, ok := opts.Cluster.(*fakeCluster); ok {
		g.cluster = cluster
	}
	opts.Cluster, opts.Log, opts.Window, opts.Version = g.cluster, NewLogger("info", "text", g.log), 2*time.Minute, "1.0.0"
	g.Reporter = New(opts)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { g.Run(ctx) })
	g.stop = func() { cancel(); running.Wait() }
	t.Cleanup(g.stop)
	return g
}

func (g *rig) scrape() string {
	var out strings.Builder
	g.writeMetrics(&out)
	return out.String()
}

func protected() pass.Status {
	return pass.Status{
		Node: "worker-1", NodeUID: "uid-1", Phase: pass.PhaseInService, Protected: true, Reachable: true,
		Host: pass.Host{Locked: true, Known: true, Limit: 90 * time.Second},
	}
}

func pod(name string, asked, exited time.Time) pass.PodStatus {
	return pass.PodStatus{UID: name, Namespace: "default", Name: name, Verdict: model.Evict, Asked: asked, Grace: 30 * time.Second, Exited: exited}
}

func draining(since time.Time, pods ...pass.PodStatus) pass.Status {
	s := protected()
	s.Phase, s.CordonedSince, s.Host.Shutdown = pass.PhaseDraining, since, &pass.Shutdown{Since: since}
	s.Causes = []model.Cause{{Kind: model.Shutdown, Detail: "reboot", Since: since}}
	s.Drain = &pass.DrainStatus{Started: since, Causes: s.Causes, Deadline: since.Add(90 * time.Second), Pods: pods}
	return s
}

func ended(s pass.Status, outcome pass.Outcome) pass.Status {
	drain := *s.Drain
	drain.Ended, drain.Outcome = time.Now(), outcome
	s.Phase, s.Drain = pass.PhaseDrained, &drain
	return s
}

func note(kind pass.NoteKind, text string) pass.Note {
	return pass.Note{At: time.Now(), Kind: kind, Text: text}
}

func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func failures(texts ...string) (problems []problem.Problem) {
	for _, text := range texts {
		problems = append(problems, problem.Fail(problem.CannotDrain, text, ""))
	}
	return problems
}
