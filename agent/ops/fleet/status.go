package fleet

import (
	"context"
	"slices"
	"time"

	"bowout/agent/host/shutdown"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/systemd"
)

// DescribeAll returns the state of every Node of the cluster.
func DescribeAll(ctx context.Context, client *kube.Client, runDir string, now time.Time) ([]Node, error) {
	nodes, _, err := client.ListFleet(ctx)
	if err != nil {
		return nil, err
	}
	return DescribeCluster(agentless(runDir, objectsOf(nodes)...), nodes, now), nil
}

// DescribeHere returns what one Node shows, and what this host knows better if it is that node.
func DescribeHere(runDir string, node *model.Node, now time.Time) Node {
	return Describe(agentless(runDir, node), []*model.Node{node}, now)[0]
}

// DescribeNode lists the other Nodes only to name those that a queued node waits for. It does without if it cannot.
func DescribeNode(ctx context.Context, client *kube.Client, runDir string, node *model.Node, now time.Time) Node {
	described := DescribeHere(runDir, node, now)
	if described.Reboot == nil || described.Reboot.Step != model.StepQueued {
		return described
	}
	if nodes, _, err := client.ListFleet(ctx); err == nil {
		described.Reboot = Needs(nodes, now)[node.Name]
	}
	return described
}

// agentless names this host's Node if its agent is gone. One that was killed could not say so there.
func agentless(runDir string, nodes ...*model.Node) string {
	bootID, err := systemd.BootID()
	// Nodes that are containers may share a boot ID.
	here := slices.DeleteFunc(slices.Clone(nodes), func(n *model.Node) bool { return n.BootID != bootID })
	if err != nil || len(here) != 1 || !shutdown.AgentGone(runDir) {
		return ""
	}
	return here[0].Name
}
