package lab

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The marks that bowout puts on a Node.
const (
	RecordAnnotation = "bowout.dev/drain"
	DrainingTaint    = "bowout.dev/draining"
	SealLabel        = "bowout.dev/sealed"
	BalancerLabel    = corev1.LabelNodeExcludeBalancers
)

// Node is a Node object and its kubelet, which is simulated unless the node is of a [RealScene].
type Node struct {
	Name string

	scene *Scene
	t     T
	// link is set if the kubelet is real.
	link *link
	// host is the latest made for the node.
	host *Host

	mu      sync.Mutex
	states  []NodeState
	current powerState
}

// NodeState is one version of a Node object.
type NodeState struct {
	*corev1.Node

	// At is when the lab saw it. Version compares with [History.Version].
	At      time.Time
	Version int64
	Deleted bool
}

// powerState says whether the node is on or off: exactly one of its channels is closed.
type powerState struct{ on, off chan struct{} }

// Marks lists the marks of bowout's that this version carries, the cordon aside.
func (s NodeState) Marks() []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(s.Labels)), maps.Keys(s.Annotations))
	for _, taint := range s.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return slices.DeleteFunc([]string{RecordAnnotation, DrainingTaint, SealLabel, BalancerLabel},
		func(mark string) bool { return !slices.Contains(keys, mark) })
}

// Has reports whether this version carries one of bowout's marks.
func (s NodeState) Has(mark string) bool { return slices.Contains(s.Marks(), mark) }

// Condition returns the condition of a type, or the zero value.
func (s NodeState) Condition(kind string) corev1.NodeCondition {
	for _, condition := range s.Status.Conditions {
		if string(condition.Type) == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// States returns every version of the Node that the lab has seen, oldest first.
func (n *Node) States() []NodeState {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.states)
}

// State returns the latest version that the lab has seen.
func (n *Node) State() NodeState {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.states) == 0 {
		return NodeState{Node: &corev1.Node{}, Deleted: true}
	}
	return n.states[len(n.states)-1]
}

// First returns the earliest version that match accepts, and fails the test if there is none.
func (n *Node) First(what string, match func(NodeState) bool) NodeState {
	n.t.Helper()
	Wait(n.t, what, func() bool { return slices.ContainsFunc(n.States(), match) })
	states := n.States()
	return states[slices.IndexFunc(states, match)]
}

// Cordoned reports whether the node is unschedulable.
func (n *Node) Cordoned() bool { return n.State().Spec.Unschedulable }

// Restored reports whether the node is schedulable and free of bowout's marks.
func (n *Node) Restored() bool {
	state := n.State()
	return !state.Deleted && !state.Spec.Unschedulable && len(state.Marks()) == 0
}

// Patch applies a strategic merge patch, and waits until [Node.State] shows it.
func (n *Node) Patch(patch string, subresource ...string) {
	n.t.Helper()
	patched, err := n.scene.Client.CoreV1().Nodes().Patch(n.t.Context(), n.Name,
		types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	Must(n.t, err)
	Wait(n.t, "the lab to see its own patch", func() bool { return n.State().Version >= version(patched) })
}

// SetCordon cordons or uncordons the node, as an operator would.
func (n *Node) SetCordon(on bool) {
	n.t.Helper()
	n.Patch(fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, on))
}

// SetCondition reports that a condition has just taken a status.
func (n *Node) SetCondition(kind string, status corev1.ConditionStatus) {
	n.t.Helper()
	n.Patch(`{"status":{`+conditionJSON(kind, status)+`}}`, "status")
}

// ReportReady posts the status that a kubelet posts after a boot.
func (n *Node) ReportReady(bootID string) {
	n.t.Helper()
	const size = `{"pods":"2000","cpu":"640","memory":"2560Gi","ephemeral-storage":"100Gi"}`
	n.Patch(fmt.Sprintf(`{"status":{"nodeInfo":{"bootID":%q,"kubeletVersion":"simulated"},"capacity":%s,"allocatable":%[2]s,%s}}`,
		bootID, size, conditionJSON("Ready", corev1.ConditionTrue)), "status")
}

func conditionJSON(kind string, status corev1.ConditionStatus) string {
	return fmt.Sprintf(`"conditions":[{"type":%q,"status":%q,"lastHeartbeatTime":%q,"lastTransitionTime":%[3]q}]`,
		kind, status, time.Now().UTC().Format(time.RFC3339))
}

// Register creates the Node object, Ready under this machine's boot ID, which is the one
// that an agent sees when it runs as a plain process.
func (n *Node) Register() {
	n.t.Helper()
	_, err := n.scene.Client.CoreV1().Nodes().Create(n.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: n.Name,
		Labels: map[string]string{
			corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
			sceneLabel: n.scene.Namespace,
		},
	}}, metav1.CreateOptions{})
	Must(n.t, err)
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	Must(n.t, err)
	n.ReportReady(strings.TrimSpace(string(bootID)))
}

// Delete removes the Node object.
func (n *Node) Delete() {
	n.t.Helper()
	Must(n.t, n.scene.Client.CoreV1().Nodes().Delete(n.t.Context(), n.Name, metav1.DeleteOptions{}))
	Wait(n.t, "the Node to go", func() bool { return n.State().Deleted })
}

// Kubelet returns the identity of the node's kubelet.
func (n *Node) Kubelet() Identity { return Kubelet(n.Name) }

// Operator returns an administrator whose requests count as this node's.
func (n *Node) Operator() Identity { return Admin("operator:" + n.Name) }

// Requests returns the API requests made as the node's kubelet or operator: that is, bowout's.
func (n *Node) Requests() []Request {
	n.t.Helper()
	return n.scene.Requests(n.t, func(r Request) bool { return r.User == n.Kubelet().User || r.User == n.Operator().User })
}

// WaitWatched waits until a client has opened a watch on this Node after the given time,
// which is how the lab knows that an agent has found its cluster.
func (n *Node) WaitWatched(since time.Time) {
	n.t.Helper()
	Wait(n.t, "the agent to watch "+n.Name, func() bool {
		return len(n.scene.Requests(n.t, func(r Request) bool {
			return r.Verb == "watch" && r.Resource == "nodes" && r.Name == n.Name && r.At.After(since)
		})) > 0
	})
}

// SetPower starts or stops the node's kubelet. A [Host] does so by itself.
func (n *Node) SetPower(on bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case on == isClosed(n.current.on):
	case on:
		close(n.current.on)
		n.current.off = make(chan struct{})
	default:
		close(n.current.off)
		n.current.on = make(chan struct{})
	}
}

func (n *Node) power() powerState {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current
}

func (n *Node) observe(object *corev1.Node, gone bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.states = append(n.states, NodeState{Node: object, At: time.Now(), Version: version(object), Deleted: gone})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
