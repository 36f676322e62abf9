package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/engine/forecast"
	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
	"bowout/agent/text"
)

// exitFindings is a plan that has findings which --fail-on names.
const exitFindings = 4

// planSettings are those that change what a drain does with a pod.
func planSettings() []string {
	return []string{"window", "budgets", "unmanaged-pods", "emptydir-pods", "control-plane-network", "tier-rules", "settle", "handover", "min-hold", "stop-in-place"}
}

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [NODE]",
		Short: "Show what a shutdown would do now",
		Long: `Show the order, times and graces of a shutdown that began now, what would hold
it up, what would be lost, and which workloads would fail requests. It asks the
agent's own planner and writes nothing.

With --all or -l it shows one table for many nodes, each going down alone: the
workloads that would block a drain, lose data, drop requests or need more time.

It goes by the settings that each node's agent publishes, unless a flag or a
variable overrides them. For a node with no such agent it uses its own.

The exit code is 0 even if pods would be blocked, and 1 if the cluster cannot
be read. With --fail-on it is 4 if there are such findings.`,
		Example: `  bowout plan
  bowout plan worker-1 --window 30s    would a 30 s spot notice be enough?
  bowout plan --no-api-server          what would a power cut do?
  bowout plan worker-1 -o json | jq .concerns
  bowout plan --all
  bowout plan -l pool=spot --fail-on blocks-drain,loses-data`,
		Args: atMost(1),
	}
	addClusterFlags(cmd, planSettings()...)
	flags := cmd.Flags()
	noAPIServer := flags.Bool("no-api-server", false, "show a shutdown in which the API server is lost")
	all := flags.BoolP("all", "A", false, "plan for every node of the cluster")
	selector := flags.StringP("selector", "l", "", "plan for the nodes that match a label selector")
	failOn := flags.String("fail-on", "", "exit with 4 on these `findings`: any, or some of "+forecast.JoinHarms(forecast.Harms()))
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		many := *all || flags.Changed("selector")
		if many && (len(args) > 0 || flags.Changed("node-name")) {
			return usage(cmd, errors.New("give a node, or --all or -l, not both"))
		}
		if _, err := labels.Parse(*selector); err != nil {
			return usage(cmd, fmt.Errorf("-l: %w", err))
		}
		var fatal []forecast.Harm
		if flags.Changed("fail-on") {
			if fatal, err = forecast.ParseHarms(*failOn); err != nil {
				return usage(cmd, fmt.Errorf("--fail-on: %w", err))
			}
		}
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		planner := &fleet.Planner{Client: operatorClient(cmd, cfg), Settings: ownSettings(cmd, cfg), NoAPIServer: *noAPIServer}
		var found forecast.FleetPlan
		if !many {
			found, err = showNodePlan(cmd, output, planner)
		} else if found, err = planner.Fleet(cmd.Context(), *selector); err == nil {
			err = show(cmd, output, found, (*view.Page).FleetPlan)
		}
		if err != nil {
			return err
		}
		return failOnFindings(found, fatal, planner.Unfollowed)
	}
	return cmd
}

func showNodePlan(cmd *cobra.Command, output *format, planner *fleet.Planner) (forecast.FleetPlan, error) {
	node, err := readNode(cmd, planner.Client)
	if err != nil {
		return forecast.FleetPlan{}, err
	}
	plan, found, err := planner.Node(cmd.Context(), node)
	if err != nil {
		return found, err
	}
	return found, show(cmd, output, plan, (*view.Page).Plan)
}

// failOnFindings is the error of --fail-on. A plan that cannot rule a finding out fails too.
func failOnFindings(found forecast.FleetPlan, fatal []forecast.Harm, unfollowed string) error {
	if n := found.Count(fatal...); n > 0 {
		return &exitError{exitFindings, fmt.Errorf("%s with findings that --fail-on names", text.Count(n, "workload"))}
	}
	if why := cmp.Or(found.Unknown(fatal...), unfollowed); why != "" && len(fatal) > 0 {
		return errors.New("--fail-on cannot be judged: " + why)
	}
	return nil
}
