package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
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
			described, err := fleet.DescribeAll(cmd.Context(), client, cfg.RunDir, now)
			if err != nil {
				return err
			}
			return show(cmd, output, described, func(p *view.Page, nodes []fleet.Node) { p.Fleet(nodes, now) })
		}
		node, err := readNode(cmd, client)
		if err != nil {
			return err
		}
		return show(cmd, output, fleet.DescribeNode(cmd.Context(), client, cfg.RunDir, node, now), func(p *view.Page, n fleet.Node) { p.Status(n, now) })
	}
	return cmd
}
