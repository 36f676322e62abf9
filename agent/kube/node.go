package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const nodesPath = "/api/v1/nodes"

// nodeNamed is a list of one Node, which unlike the Node itself can be watched.
func nodeNamed(name string) conn.Request {
	return conn.Get(nodesPath).With(byField, "metadata.name="+name)
}

// Node reads the node's Node.
func (c *Client) Node(ctx context.Context) (*model.Node, error) {
	name, err := c.nodeName(ctx)
	if err != nil {
		return nil, err
	}
	return c.NodeNamed(ctx, name)
}

// NodeNamed reads any Node.
func (c *Client) NodeNamed(ctx context.Context, name string) (*model.Node, error) {
	if err := checkNodeName(name); err != nil {
		return nil, err
	}
	var node corev1.Node
	if err := c.get(ctx, &node, nodesPath, name); apierrors.IsNotFound(err) {
		return nil, problem.Wrap(problem.NodeMissing, fmt.Errorf("the cluster has no Node named %s", name), "")
	} else if err != nil {
		return nil, fmt.Errorf("read Node %s: %w", name, err)
	}
	return nodeOf(&node), nil
}

// checkNodeName keeps a name such as ../pods out of a request's path.
func checkNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return problem.Wrap(problem.NodeNameWrong, fmt.Errorf("%q is not a node's name: those have only lower-case letters, digits, '-' and '.'", name), "")
	}
	return nil
}

// DeleteNodeAsRead deletes a Node, unless anything has been written to it since it was read.
func (c *Client) DeleteNodeAsRead(ctx context.Context, node *model.Node) error {
	options := metav1.NewPreconditionDeleteOptions(node.UID)
	options.Preconditions.ResourceVersion = new(strconv.FormatUint(node.Version, 10))
	err := c.remove(ctx, options, nodesPath, node.Name)
	if apierrors.IsConflict(err) {
		err = ErrNodeChanged
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete Node %s: %w", node.Name, err)
	}
	return nil
}

// DryRunDeleteNode asks whether the API server would delete a Node, and changes nothing.
func (c *Client) DryRunDeleteNode(ctx context.Context, name string) error {
	if err := c.remove(ctx, &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}, nodesPath, name); err != nil {
		return fmt.Errorf("delete Node %s: %w", name, err)
	}
	return nil
}

func nodeOf(n *corev1.Node) *model.Node {
	node := &model.Node{
		Name: n.Name, UID: string(n.UID), Version: versionNumber(n.ResourceVersion), ProviderID: n.Spec.ProviderID, BootID: n.Status.NodeInfo.BootID,
		ControlPlane: isControlPlane(n),
		Held:         has(n.Annotations, holdKey),
		Marks: model.Marks{
			Cordoned: n.Spec.Unschedulable, Record: n.Annotations[recordKey], Seal: n.Labels[sealKey],
			Handled: n.Annotations[handledKey], Unreadable: n.Annotations[unreadableKey],
		},
		Shape: model.Shape{HasLabels: len(n.Labels) > 0, HasAnnotations: len(n.Annotations) > 0},
	}
	node.GPUs, node.Rancher = hasGPUs(n), managedByRancher(n)
	if i := slices.IndexFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		node.IPv6 = strings.Contains(n.Status.Addresses[i].Address, ":")
	}
	node.KubeletEmbedded = strings.Contains(n.Status.NodeInfo.KubeletVersion, "+k3s") || has(n.Labels, "microk8s.io/cluster")
	node.Turn, node.Peer = model.TurnMarksOf(n.Labels, n.Annotations), factsOf(n)
	if value, ok := n.Labels[corev1.LabelNodeExcludeBalancers]; ok {
		// As the service controller reads it: only a value that parses as false does not exclude.
		excludes, err := strconv.ParseBool(value)
		node.Marks.Excluded = excludes || err != nil
		if value != excludeValue {
			node.Marks.OtherExclude.Set, node.Marks.OtherExclude.Value = true, value
		}
	}
	noteBlank := func(keys map[string]string, names ...string) {
		for _, name := range names {
			if has(keys, name) && keys[name] == "" {
				node.Shape.Blank = append(node.Shape.Blank, name)
			}
		}
	}
	noteBlank(n.Annotations, recordKey, handledKey, unreadableKey, model.RebootStateKey, model.SlotKey, model.RebootRequestKey)
	noteBlank(n.Annotations, model.PausedKey, model.FleetPausedKey, model.ParkedKey)
	autoscalerKeys := model.AutoscalerKeys()
	noteBlank(n.Annotations, autoscalerKeys[:]...)
	noteBlank(n.Labels, sealKey, model.TurnLabel, model.QueueLabel)
	for _, taint := range n.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoSchedule {
			taint.Key = ""
		}
		node.Shape.TaintKeys = append(node.Shape.TaintKeys, taint.Key)
		node.Marks.Tainted = node.Marks.Tainted || taint.Key == taintKey
	}
	node.Published.Text = n.Annotations[model.AgentKey]
	for _, c := range n.Status.Conditions {
		if c.Type == model.StampedCondition {
			c.Message, node.Published.Stamp = model.CutStamp(c.Message)
			c.Message, node.Published.Boot = model.CutBoot(c.Message)
		}
		node.Conditions = append(node.Conditions, model.StatusCondition{
			Type: string(c.Type), Status: string(c.Status), Reason: c.Reason, Message: c.Message,
			Heartbeat: c.LastHeartbeatTime.Time, Since: c.LastTransitionTime.Time,
		})
	}
	for _, volume := range n.Status.VolumesInUse {
		node.VolumesInUse = append(node.VolumesInUse, string(volume))
	}
	for _, volume := range n.Status.VolumesAttached {
		node.VolumesAttached = append(node.VolumesAttached, string(volume.Name))
	}
	return node
}

func has(keys map[string]string, key string) bool {
	_, ok := keys[key]
	return ok
}

// isControlPlane is the one meaning of "control plane", for drains and for reboots.
func isControlPlane(n *corev1.Node) bool {
	return slices.ContainsFunc(controlPlaneLabels(), func(label string) bool { return has(n.Labels, label) })
}

func controlPlaneLabels() []string {
	return []string{
		"node-role.kubernetes.io/control-plane",
		"node-role.kubernetes.io/master",
		"node-role.kubernetes.io/etcd",             // k3s and RKE2 can run etcd on nodes that have no API server
		"node.kubernetes.io/microk8s-controlplane", // MicroK8s sets no role
	}
}

// hasGPUs goes by labels too, since the capacity appears only once a device plugin runs.
func hasGPUs(n *corev1.Node) bool {
	for name, amount := range n.Status.Capacity {
		_, device, _ := strings.Cut(string(name), "/")
		isGPU := strings.HasPrefix(device, "gpu") || strings.HasPrefix(device, "mig-") || device == "tpu"
		if isGPU && amount.Sign() > 0 {
			return true
		}
	}
	return n.Labels["cloud.google.com/gke-accelerator"] != "" || n.Labels["nvidia.com/gpu.present"] == "true"
}

// managedByRancher looks for the annotations that Rancher keeps on each Node of its clusters.
func managedByRancher(n *corev1.Node) bool {
	for key := range n.Annotations {
		if strings.HasPrefix(key, "management.cattle.io/") {
			return true
		}
	}
	return false
}

// factsOf returns what the rules for reboots read of a Node, but for Parked.
func factsOf(n *corev1.Node) model.PeerFacts {
	return model.PeerFacts{
		Name: n.Name, Zone: model.ZoneOf(n.Labels, ""), Joining: neverReady(n), GoingDown: goingDown(n),
		ControlPlane: isControlPlane(n), Cordoned: n.Spec.Unschedulable,
		Ready: slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		// Autoscalers drain with a taint and no cordon.
		Leaving: n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
		}),
	}
}

// neverReady reports whether a Node is still as it registered. In doubt it is not, and counts as out.
func neverReady(n *corev1.Node) bool {
	const skew = 5 * time.Second
	i := slices.IndexFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return true
	}
	ready := n.Status.Conditions[i]
	unchanged := ready.Status == corev1.ConditionFalse && !ready.LastTransitionTime.IsZero() && ready.LastTransitionTime.Sub(n.CreationTimestamp.Time) <= skew
	// The taint that a Node is created with has no time. One that was lifted and set again does.
	taintedAgain := n.Status.NodeInfo.BootID != "" && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady && t.Effect == corev1.TaintEffectNoSchedule && t.TimeAdded != nil
	})
	return unchanged && !taintedAgain || ready.Reason == "NodeStatusNeverUpdated"
}

// goingDown goes by bowout's record, and by the taint under which Karpenter reboots a node.
func goingDown(n *corev1.Node) bool {
	record, _ := model.ParseRecord(n.Annotations[recordKey]) // one that cannot be read says nothing
	return record != nil && slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return c.GoingDown && !c.Done }) ||
		slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "karpenter.sh/rebooting" })
}

func labelledNode(n *corev1.Node) model.LabelledNode {
	return model.LabelledNode{Node: nodeOf(n), Labels: n.Labels}
}
