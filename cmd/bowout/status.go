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
when; and whether it needs a reboot, and what that waits for. For many nodes,
also any halt, and the nodes whose settings differ from the rest. It reads the
Node objects, so it works from anywhere. As root on a node, it also sees at once
if that node's agent has been killed.

The exit code is 0 whatever the nodes' state, and 1 if they cannot be read.`,
		Example: `  bowout status
  bowout status --all
  bowout status -l pool=web --attention
  bowout status --all -o json | jq '.[] | select(.protection != "protected")'`,
		Args: atMost(1),
	}
	addClusterFlags(cmd)
	all := cmd.Flags().BoolP("all", "A", false, "show every node of the cluster")
	selector := cmd.Flags().StringP("selector", "l", "", "show the nodes that a label `selector` picks")
	attention := cmd.Flags().Bool("attention", false, "of many nodes, list only those that need attention")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		many := *all || *attention || cmd.Flags().Changed("selector")
		if many && len(args) > 0 {
			return usage(cmd, errors.New("give a node, or --all, -l or --attention, not both"))
		}
		picks, err := parseSelector("selector", *selector)
		if err != nil {
			return usage(cmd, err)
		}
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		client, now := operatorClient(cmd, cfg), time.Now()
		if many {
			overview, err := fleet.DescribeAll(cmd.Context(), client, cfg.RunDir, picks, *attention, now)
			if err != nil {
				return err
			}
			return show(cmd, output, overview.Shown, func(p *view.Page, _ []fleet.Node) { p.Fleet(overview, now) })
		}
		node, err := readNode(cmd, client)
		if err != nil {
			return err
		}
		return show(cmd, output, fleet.DescribeNode(cmd.Context(), client, cfg.RunDir, node, now), func(p *view.Page, n fleet.Node) { p.Status(n, now) })
	}
	return cmd
}
