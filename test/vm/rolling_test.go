//go:build vm

package vm

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	turnLabel         = "bowout.dev/turn"
)

// rollingRebootOfUnits adds what a cluster of units needs, until the scenario ends.
func rollingRebootOfUnits(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	c.Apply(t, n.run(t, "bowout manifest"))
	return rollingReboot(t, c, n)
}

// rollingReboot reboots both nodes by `bowout reboot --all`, and returns the first trip. The first node
// by name stands for the control plane, so that only its role can make it go last.
func rollingReboot(t *testing.T, c *cluster, _ *node) shutdown {
	t.Helper()
	last, first := c.nodes[0], c.nodes[1]
	c.place(t, web, first, c.replicas[web])
	c.place(t, worker, first, c.replicas[worker])
	c.Kubectl(t, "label", "node", last.name, controlPlaneLabel+"=")
	t.Cleanup(func() { c.Kubectl(t, "label", "node", last.name, controlPlaneLabel+"-") })
	for _, n := range c.nodes {
		c.expectInService(t, n)
		await(t, n.name+" to publish that reboots are on", func() error {
			published := c.object(t, n).Annotations["bowout.dev/agent"]
			return errorUnless(strings.Contains(published, `"on-request"`), "it says %s", published)
		})
	}

	// The command only writes to the API server. It runs beside the test, since neither VM stays up.
	var rollout *lab.Process
	trip := c.shutDown(t, first, func() {
		rollout = lab.Spawn(t, []string{"HOME=" + env.Work}, env.Binary, "reboot", "--all", "--kubeconfig", c.AdminKubeconfig)
		t.Cleanup(func() { t.Logf("bowout reboot --all:\n%s", rollout.Output()) })
		c.followTurn(t, first, rollout)
	})
	trip.expectDrain(t)
	if slices.ContainsFunc(trip.after, func(r record.Record) bool { return r.Node == last.name && r.Event == record.SIGTERM }) {
		t.Errorf("a pod on %s was stopped during the turn of %s", last.name, first.name)
	}
	c.shutDown(t, last, func() { c.followTurn(t, last, rollout) }).expectDrain(t)

	await(t, "bowout reboot to end", func() error { return errorUnless(!rollout.Running(), "it has printed:\n%s", rollout.Output()) })
	rollout.Succeed()
	for _, n := range c.nodes {
		c.expectInService(t, n)
		if object := c.object(t, n); object.Labels[turnLabel] != "" || object.Annotations["bowout.dev/reboot-request"] != "" {
			t.Errorf("%s still has its turn or its request: %v, %v", n.name, object.Labels, object.Annotations)
		}
	}
	return trip
}

// followTurn waits for a node to be cordoned in its turn and to reset, and switches it on again as
// [node.reboot] does. The other node must be in service at both moments.
func (c *cluster) followTurn(t *testing.T, n *node, rollout *lab.Process) {
	t.Helper()
	await(t, "the turn of "+n.name, func() error {
		if !rollout.Running() {
			t.Fatalf("bowout reboot ended before the turn of %s", n.name)
		}
		object := c.object(t, n)
		return errorUnless(object.Spec.Unschedulable && object.Labels[turnLabel] != "", "its state is %s", object.Annotations["bowout.dev/reboot"])
	})
	c.expectNotOut(t, c.other(n))
	n.powerOn(t)
	c.expectNotOut(t, c.other(n))
}

func (c *cluster) expectNotOut(t *testing.T, n *node) {
	t.Helper()
	object := lab.NodeState{Node: c.object(t, n)}
	ready := object.Condition("Ready").Status
	if object.Spec.Unschedulable || object.Labels[turnLabel] != "" || ready != corev1.ConditionTrue {
		t.Errorf("both nodes are out: %s has cordoned=%t, Ready=%s and the state %s",
			n.name, object.Spec.Unschedulable, ready, object.Annotations["bowout.dev/reboot"])
	}
}
