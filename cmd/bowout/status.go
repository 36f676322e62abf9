package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/kube"
	"bowout/agent/machine"
	"bowout/agent/report/fleet"
	"bowout/agent/report/view"
	"bowout/internal/rollout"
	"bowout/internal/turn"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show whether nodes are protected, draining or cordoned",
		Long: `Show whether a node is protected and whether it is in service, why, and since
when; and whether it needs a reboot, and what that waits for. With --all, also
any halt, and the nodes whose settings differ from the rest. It reads only the
Node objects, so it works from anywhere.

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
			return show(cmd, output, fleet.DescribeCluster(nodes, now), func(p *view.Page, nodes []fleet.Node) { p.Fleet(nodes, now) })
		}
		node, err := readNode(cmd, client)
		if err != nil {
			return err
		}
		return show(cmd, output, describeNode(cmd.Context(), client, node, now), func(p *view.Page, n fleet.Node) { p.Status(n, now) })
	}
	return cmd
}

// describeNode lists the other Nodes only to name those that a queued node waits for. It does without if it cannot.
func describeNode(ctx context.Context, client *kube.Client, node *machine.Node, now time.Time) fleet.Node {
	described := fleet.Describe([]*machine.Node{node}, now)[0]
	if described.Reboot == nil || described.Reboot.Step != turn.Queued {
		return described
	}
	if nodes, _, err := client.ListFleet(ctx); err == nil {
		described.Reboot = rollout.Needs(nodes, now)[node.Name]
	}
	return described
}

func readNode(cmd *cobra.Command, client *kube.Client) (*machine.Node, error) {
	if _, err := identify(cmd.Context(), cmd, client); err != nil {
		return nil, err
	}
	return client.Node(cmd.Context())
}
