package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/host/shutdown"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
	"bowout/systemd"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show whether nodes are protected, draining or cordoned",
		Long: `Show whether a node is protected and whether it is in service, why, and since
when; and whether it needs a reboot, and what that waits for. With --all, also
any halt, and the nodes whose settings differ from the rest. It reads the Node
objects, so it works from anywhere. As root on a node, it also sees at once if
that node's agent has been killed.

The exit code is 0 whatever the nodes' state, and 1 if they cannot be read.`,
		Example: `  bowout status
  bowout status --all
  bowout status --all -o json | jq '.[] | select(.protection != "protected")'`,
		Args: atMost(1),
	}
	addClusterFlags(cmd)
	all := cmd.Flags().BoolP("all", "A", false, "show every node of the cluster")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all && len(args) > 0 {
			return usage(cmd, errors.New("give a node or --all, not both"))
		}
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		client, now := operatorClient(cmd, cfg), time.Now()
		if *all {
			nodes, _, err := client.ListFleet(cmd.Context())
			if err != nil {
				return err
			}
			objects := make([]*model.Node, len(nodes))
			for i, n := range nodes {
				objects[i] = n.Node
			}
			described := fleet.DescribeCluster(agentless(cfg.RunDir, objects...), nodes, now)
			return show(cmd, output, described, func(p *view.Page, nodes []fleet.Node) { p.Fleet(nodes, now) })
		}
		node, err := readNode(cmd, client)
		if err != nil {
			return err
		}
		return show(cmd, output, describeNode(cmd.Context(), client, cfg.RunDir, node, now), func(p *view.Page, n fleet.Node) { p.Status(n, now) })
	}
	return cmd
}

// describeNode lists the other Nodes only to name those that a queued node waits for. It does without if it cannot.
func describeNode(ctx context.Context, client *kube.Client, runDir string, node *model.Node, now time.Time) fleet.Node {
	described := fleet.DescribeFrom(agentless(runDir, node), []*model.Node{node}, now)[0]
	if described.Reboot == nil || described.Reboot.Step != model.StepQueued {
		return described
	}
	if nodes, _, err := client.ListFleet(ctx); err == nil {
		described.Reboot = fleet.Needs(nodes, now)[node.Name]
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

func readNode(cmd *cobra.Command, client *kube.Client) (*model.Node, error) {
	if _, err := identify(cmd.Context(), cmd, client); err != nil {
		return nil, err
	}
	return client.Node(cmd.Context())
}
