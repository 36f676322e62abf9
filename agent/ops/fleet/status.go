package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/host/shutdown"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/systemd"
)

// Overview is what bowout status says of many nodes.
type Overview struct {
	// All are the cluster's, any of which can halt or pause the rest. Selected are counted, and those of them in Shown are listed.
	All, Selected, Shown []Node
}

// DescribeAll returns the state of the Nodes that a selector picks. With attention it shows only those that need it.
func DescribeAll(ctx context.Context, client *kube.Client, runDir string, selector labels.Selector, attention bool, now time.Time) (Overview, error) {
	nodes, _, err := client.ListFleet(ctx)
	if err != nil {
		return Overview{}, err
	}
	picked := map[string]bool{}
	for _, n := range nodes {
		picked[n.Name] = selector.Matches(labels.Set(n.Labels))
	}
	overview := Overview{All: DescribeCluster(agentless(runDir, objectsOf(nodes)...), nodes, now)}
	overview.Selected = slices.DeleteFunc(slices.Clone(overview.All), func(n Node) bool { return !picked[n.Name] })
	if len(overview.Selected) == 0 && !selector.Empty() {
		return Overview{}, problem.Wrap(problem.NodeMissing, errors.New("no Node matches "+selector.String()), "kubectl get nodes --show-labels lists their labels")
	}
	overview.Shown = slices.DeleteFunc(slices.Clone(overview.Selected), func(n Node) bool { return attention && !n.NeedsAttention() })
	return overview, nil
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
