package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/ops/fleet"
	"bowout/agent/ops/manual"
	"bowout/agent/ops/view"
)

func newReboot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot [NODE...]",
		Short: "Reboot nodes, one safe turn at a time",
		Long: `Ask nodes to reboot, and show their progress. Each agent drains and reboots its
own node when its window is open and it is its turn, so leaving this command
does not stop the rollout. The agents need reboots: on-request or when-needed.

A node that does not come back is a halt: no other begins its turn until that
node is well, or is released.

The exit code is 0 once every node has rebooted and is back. It is 1 at a halt,
if a node will not reboot, or if the command is left before the end.`,
		Example: `  bowout reboot worker-1 worker-2     in this order
  bowout reboot -l pool=web --now     outside the window too
  bowout reboot --all --dry-run       the order, and what would stall it
  bowout reboot --all --no-wait
  bowout reboot --watch               follow a rollout, and ask for nothing
  bowout reboot --cancel              every request; or name nodes
  bowout reboot --pause               the fleet; or name nodes
  bowout reboot --pause --reason 'year-end freeze' --until 2027-01-04
  bowout reboot --release worker-1    end its halt`,
	}
	addClusterFlags(cmd)
	var order fleet.RebootOrder
	flags := cmd.Flags()
	flags.BoolP("all", "A", false, "every node of the cluster")
	flags.StringP("selector", "l", "", "the nodes that a label `selector` picks")
	flags.BoolVar(&order.Now, "now", false, "do not wait for a window; every other rule holds")
	flags.BoolVar(&order.NoWait, "no-wait", false, "ask, and exit")
	flags.DurationVar(&order.Timeout, "timeout", 0, "stop waiting after this long; the rollout goes on")
	flags.Bool(string(fleet.ActionWatch), false, "only show the progress of the reboots that are due")
	flags.Bool(string(fleet.ActionCancel), false, "remove the requests, which undoes a drain under way")
	flags.Bool(string(fleet.ActionPause), false, "keep the nodes, or with none given the fleet, from rebooting")
	flags.Bool(string(fleet.ActionResume), false, "undo --pause")
	flags.Bool(string(fleet.ActionRelease), false, "end the nodes' halts")
	flags.BoolVar(&order.Force, "force", false, "with --release, also end a turn that is not yet a halt")
	dryRun := manual.DryRunNone
	flags.VarPF(&dryRun, "dry-run", "", "show the order and what would stall it, and change nothing").NoOptDefVal = string(manual.DryRunClient)
	yes := flags.BoolP("yes", "y", false, "with --all, do not ask first on a terminal")
	output, terms := addOutput(cmd), addTermFlags(flags)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		order.Terms, err = terms.terms(time.Now())
		if err := errors.Join(readRebootAction(&order, cmd), readRebootNodes(&order, cmd, args), err); err != nil {
			return usage(cmd, err)
		}
		switch {
		case terms.given() && order.Action != fleet.ActionPause:
			return usage(cmd, errors.New("--reason, --for and --until go only with --pause"))
		case dryRun != manual.DryRunNone && order.Action != fleet.ActionAsk:
			return usage(cmd, fmt.Errorf("--dry-run does not go with --%s", order.Action))
		case dryRun != manual.DryRunNone:
			return forecastRollout(cmd, output, order)
		}
		if all, _ := flags.GetBool("all"); all && !*yes {
			order.Confirm = confirmation(cmd)
		}
		return runOrder(cmd, output, order)
	}
	return cmd
}

func runOrder(cmd *cobra.Command, output *format, order fleet.RebootOrder) error {
	cfg, err := loadSettings(cmd, nil)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	client := operatorClient(cmd, cfg)
	defer client.Close()
	result, err := fleet.Reboot(ctx, client, order, output.progress(cmd))
	if output.json() {
		return errors.Join(err, view.JSON(cmd.OutOrStdout(), result))
	}
	return err
}

func forecastRollout(cmd *cobra.Command, output *format, order fleet.RebootOrder) error {
	cfg, err := loadSettings(cmd, nil)
	if err != nil {
		return err
	}
	rollout, err := fleet.DryRun(cmd.Context(), operatorClient(cmd, cfg), cfg, order)
	if err != nil {
		return err
	}
	return show(cmd, output, rollout, (*view.Page).Rollout)
}

func readRebootAction(o *fleet.RebootOrder, cmd *cobra.Command) error {
	o.Action = fleet.ActionAsk
	for _, action := range []fleet.RebootAction{fleet.ActionWatch, fleet.ActionCancel, fleet.ActionPause, fleet.ActionResume, fleet.ActionRelease} {
		switch on, _ := cmd.Flags().GetBool(string(action)); {
		case !cmd.Flags().Changed(string(action)):
		case !on:
			// A script that means "do not pause" must not reboot instead.
			return fmt.Errorf("--%s=false would ask for a reboot: leave it out if that is meant", action)
		case o.Action != fleet.ActionAsk:
			return fmt.Errorf("give --%s or --%s, not both", o.Action, action)
		default:
			o.Action = action
		}
	}
	waits := o.Action == fleet.ActionWatch || o.Action == fleet.ActionAsk && !o.NoWait
	switch {
	case o.Now && o.Action != fleet.ActionAsk:
		return fmt.Errorf("--now does not go with --%s", o.Action)
	case o.NoWait && o.Action != fleet.ActionAsk:
		return fmt.Errorf("--no-wait does not go with --%s", o.Action)
	case o.Force && o.Action != fleet.ActionRelease:
		return errors.New("--force goes only with --release: nothing makes a reboot break the rules")
	case o.Timeout < 0:
		return errors.New("--timeout cannot be negative")
	case o.Timeout > 0 && !waits:
		return errors.New("--timeout limits a wait, and this command does not wait")
	}
	return nil
}

// readRebootNodes never falls back on this host's node, as other commands do.
func readRebootNodes(o *fleet.RebootOrder, cmd *cobra.Command, args []string) error {
	all, _ := cmd.Flags().GetBool("all")
	selector, _ := cmd.Flags().GetString("selector")
	selects := cmd.Flags().Changed("selector")
	dryRun := cmd.Flags().Changed("dry-run") && cmd.Flag("dry-run").Value.String() != string(manual.DryRunNone)
	ways := "by name, with -l, or with --all"
	if cmd.Flags().Lookup("all") == nil {
		ways = "by name, or with -l"
	}
	// These take no node down, so with none given they are about all.
	harmless := dryRun || slices.Contains([]fleet.RebootAction{fleet.ActionWatch, fleet.ActionCancel, fleet.ActionPause, fleet.ActionResume}, o.Action)
	switch {
	case len(args) > 0 && (all || selects), all && selects:
		return errors.New("give the nodes " + ways + ", and only one of them")
	case cmd.Flags().Changed("node-name") && len(args) == 0 && !all && !selects:
		return errors.New("--node-name picks no node here: give the name as an argument")
	case len(args) == 0 && !all && !selects && !harmless:
		return errors.New("say which nodes: " + ways)
	case o.Force && len(args) == 0:
		return errors.New("--force takes the nodes by name")
	case selects:
		var err error
		if o.Selector, err = labels.Parse(selector); err != nil {
			return fmt.Errorf("%.60q is not a label selector: write it as for kubectl -l, such as pool=web", selector)
		}
		if o.Selector.Empty() {
			return errors.New("the selector is empty: give the nodes " + ways)
		}
	}
	for _, arg := range args {
		name := withoutKind(arg)
		if name == "" {
			return errors.New("a node's name is empty")
		}
		if !slices.Contains(o.Names, name) {
			o.Names = append(o.Names, name)
		}
	}
	return nil
}
