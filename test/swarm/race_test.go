//go:build lab && slow

package swarm_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/test/lab"
	"bowout/test/swarm"
)

var cluster *lab.Cluster //nolint:gochecknoglobals // TestMain has no other way to reach the tests.

func TestMain(m *testing.M) {
	env, code := lab.Enter(lab.Needs{}), 0
	failed := lab.Run("swarm", func(t lab.T) {
		cluster = lab.StartCluster(t, env, lab.ClusterOptions{})
		swarm.Grant(t, cluster)
		code = m.Run()
	})
	os.Exit(max(code, failed))
}

// reckless has an agent believe that it is alone until its first claim, so that all claim at once.
type reckless struct {
	agent.Turns
	name    string
	claimed *atomic.Bool
}

func (r reckless) FollowQueue(ctx context.Context, follow pass.FollowQueue, report func(pass.Event)) {
	if r.claimed.Swap(true) {
		r.Turns.FollowQueue(ctx, follow, report)
		return
	}
	report(pass.QueueSeen{Peers: []model.Peer{{PeerFacts: model.PeerFacts{Name: r.name}, Rank: follow.Rank}}})
}

// witness follows every change to the Nodes, in the order in which they were stored.
type witness struct {
	sync.Mutex
	zoneOut                      map[string]string
	claims, marked               map[string]bool
	mostOut, mostZones, mostHeld int
}

func watchNodes(t *testing.T) *witness {
	t.Helper()
	w := &witness{zoneOut: map[string]string{}, claims: map[string]bool{}, marked: map[string]bool{}}
	nodes := cluster.Client.CoreV1().Nodes()
	list, err := nodes.List(t.Context(), metav1.ListOptions{Limit: 1})
	lab.Must(t, err)
	go func() {
		// A busy server drops a watch, which then resumes where it was.
		for version := list.ResourceVersion; t.Context().Err() == nil; {
			changes, err := nodes.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
			if err != nil {
				continue
			}
			for change := range changes.ResultChan() {
				if node, ok := change.Object.(*corev1.Node); ok {
					version = node.ResourceVersion
					w.see(node)
				}
			}
		}
	}()
	return w
}

func (w *witness) see(node *corev1.Node) {
	w.Lock()
	defer w.Unlock()
	delete(w.zoneOut, node.Name)
	delete(w.claims, node.Name)
	if node.Spec.Unschedulable {
		w.zoneOut[node.Name] = node.Labels[corev1.LabelTopologyZone]
	}
	if node.Labels[model.TurnLabel] != "" {
		w.claims[node.Name] = true
	}
	w.marked[node.Name] = node.Spec.Unschedulable || model.TurnMarksOf(node.Labels, node.Annotations) != model.TurnMarks{}
	zones := map[string]bool{}
	for _, zone := range w.zoneOut {
		zones[zone] = true
	}
	w.mostOut, w.mostZones, w.mostHeld = max(w.mostOut, len(w.zoneOut)), max(w.mostZones, len(zones)), max(w.mostHeld, len(w.claims))
}

func TestTwoHundredAgentsRaceAndStayWithinTheLimit(t *testing.T) {
	const nodes, limit = 200, 10
	s := swarm.New(t, cluster, nodes, 3)
	claimed := map[string]*atomic.Bool{}
	for _, h := range s.Hosts {
		claimed[h.Name] = new(atomic.Bool)
	}
	s.Wrap = func(h *swarm.Host, turns agent.Turns) agent.Turns { return reckless{turns, h.Name, claimed[h.Name]} }
	settings := turn.Settings{Mode: turn.WhenNeeded, Timeout: time.Hour}
	settings.Limit, _ = model.ParseLimit("5%")
	s.Run(settings)

	for _, r := range cluster.Requests(t, func(r lab.Request) bool { return strings.HasPrefix(r.User, "system:node:") && r.Resource == "nodes" }) {
		if r.Name != strings.TrimPrefix(r.User, "system:node:") {
			t.Fatalf("an agent with no need asked for other Nodes: %+v", r)
		}
	}
	w, now := watchNodes(t), time.Now()
	for _, h := range s.Hosts {
		h.Need(now)
	}
	lab.WaitUpTo(t, 10*time.Minute, "every node to reboot and end its turn", func() bool {
		w.Lock()
		defer w.Unlock()
		return !slices.ContainsFunc(s.Hosts, func(h *swarm.Host) bool { return h.Reboots() == 0 || w.marked[h.Name] })
	})
	w.Lock()
	defer w.Unlock()
	t.Logf("at most %d claims and %d nodes out at once", w.mostHeld, w.mostOut)
	if w.mostOut > limit || w.mostOut < 2 || w.mostZones != 1 {
		t.Errorf("at most %d nodes in %d zones were out, want 2 to %d in one zone", w.mostOut, w.mostZones, limit)
	}
	if w.mostHeld <= limit {
		t.Errorf("at most %d claims stood at once, so there was no race", w.mostHeld)
	}
	for _, h := range s.Hosts {
		if h.Reboots() != 1 {
			t.Errorf("%s rebooted %d times", h.Name, h.Reboots())
		}
	}
}
