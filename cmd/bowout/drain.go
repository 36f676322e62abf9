package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bowout/agent/kube"
	"bowout/agent/ops/drive"
	"bowout/agent/ops/manual"
)

func newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain [NODE...]",
		Short: "Take nodes out of service, or remove them",
		Long: `Cordon a node and evict its pods tier by tier. Disruption budgets hold, unless
--disable-eviction is given. The node stays out of service, across reboots,
until 'bowout restore'. Only --remove takes it out of load balancers, and heeds
settle and min-hold. A handover pauses the kubelet, so it needs root on the node
itself.

It takes the flags of kubectl drain. It goes by the settings that the node's
agent publishes, unless a flag or a variable overrides them. Several nodes are
drained one after another, and a failure stops there.

If a drain fails, times out or is interrupted, it is undone. The exit code is
then 1, or 3 if the node could not be put back into service.`,
		Example: `  bowout drain                  this node, with its kubelet's credentials
  sudo bowout drain --handover 10s
  bowout drain worker-1 worker-2 --timeout 30m
  bowout drain -l pool=blue --delete-emptydir-data --dry-run=server
  kubectl bowout drain worker-1 --context prod --remove`,
	}
	addClusterFlags(cmd, "unmanaged-pods", "emptydir-pods", "control-plane-network", "tier-rules", "settle", "min-hold", "handover", "run-dir")
	flags, output := addDrainFlags(cmd), addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		order, err := flags.order(cmd, args)
		if err != nil {
			return usage(cmd, err)
		}
		if flags.disableEviction && cmd.Flags().Changed("handover") && cfg.Policy.Handover > 0 && !cfg.Policy.AutoHandover {
			return usage(cmd, errors.New("a handover is for evictions, so --handover cannot go with --disable-eviction"))
		}
		if flags.gracePeriod == 0 {
			cmd.PrintErrln("warning: --grace-period=0 gives 1s, and pods are still waited for; --skip-wait-for-delete-timeout limits that wait")
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		err = drain(ctx, cmd, flags, args, manual.Drainer{
			Order: order, Settings: ownSettings(cmd, cfg),
			Connect: func(node string) *kube.Client {
				forNode := cfg
				forNode.NodeName = node
				return operatorClient(cmd, forNode)
			},
			Out: cmd.OutOrStdout(), JSON: output.json(), Progress: output.progress(cmd), Width: terminalWidth(output.progress(cmd)),
			Warn: func(warning string) { cmd.PrintErrln("warning: " + warning) },
		})
		if failure, ok := errors.AsType[*drive.DrainError](err); ok && !failure.Undone {
			return &exitError{exitMarksLeft, err}
		}
		return err
	}
	return cmd
}

// drain hands the drainer the nodes that the command line selects or names.
func drain(ctx context.Context, cmd *cobra.Command, flags *drainFlags, args []string, drainer manual.Drainer) error {
	if strings.TrimSpace(flags.selector) != "" {
		return drainer.DrainSelected(ctx, flags.selector, max(flags.chunkSize, 0))
	}
	if len(args) <= 1 {
		result, err := drainer.DrainNode(ctx, drainer.Settings.NodeName, "")
		return result.Finish(drainer.Out, askForNode(cmd, err), drainer.JSON)
	}
	var names []string
	for _, arg := range args {
		name, err := nodeArgument(cmd, drainer.Settings.Config, arg)
		if err != nil {
			return drainer.Refuse(arg, err)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return drainer.DrainNamed(ctx, names)
}
