package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/ops/fleet"
)

func newPark() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "park NODE... --reason TEXT",
		Short: "Let the fleet reboot without a node that is in long maintenance",
		Long: `A parked node does not reboot, and does not count against max-unavailable
however long it is cordoned or down. Its pods are left alone: 'bowout drain'
moves them.`,
		Example: `  bowout park worker-1 --reason 'new disks' --for 2h
  bowout park -l rack=r7 --reason 'moving to hall 2'`,
	}
	output, terms := addParkingFlags(cmd), addTermFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		order := fleet.RebootOrder{Action: fleet.ActionPark}
		if order.Terms, err = terms.terms(time.Now()); err == nil && order.Terms.Reason == "" {
			err = errors.New("say why, with --reason: whoever finds the node parked will want to know")
		}
		if err := errors.Join(readRebootNodes(&order, cmd, args), err); err != nil {
			return usage(cmd, err)
		}
		return runOrder(cmd, output, order)
	}
	return cmd
}

func newUnpark() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unpark NODE...",
		Short:   "Undo park",
		Long:    "Let a parked node reboot again, and count against max-unavailable while it is\nout. A drained node stays so until 'bowout restore'.",
		Example: "  bowout unpark worker-1",
	}
	output := addParkingFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		order := fleet.RebootOrder{Action: fleet.ActionUnpark}
		if err := readRebootNodes(&order, cmd, args); err != nil {
			return usage(cmd, err)
		}
		return runOrder(cmd, output, order)
	}
	return cmd
}

func addParkingFlags(cmd *cobra.Command) *format {
	addClusterFlags(cmd)
	cmd.Flags().StringP("selector", "l", "", "the nodes that a label `selector` picks")
	return addOutput(cmd)
}
