package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/check"
	"bowout/agent/dryrun"
	"bowout/agent/machine"
	"bowout/agent/report"
	"bowout/agent/report/fleet"
	"bowout/agent/report/view"
)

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

The window is the one that the node's agent reports, unless --window is given.
The other settings are this command's own.

The exit code is 0 even if pods would be blocked, and 1 if the cluster cannot
be read.`,
		Example: `  bowout plan
  bowout plan worker-1 --window 30s    would a 30 s spot notice be enough?
  bowout plan --no-api-server          what would a power cut do?
  bowout plan worker-1 -o json | jq .concerns`,
		Args: atMost(1),
	}
	addClusterFlags(cmd, planSettings()...)
	noAPIServer := cmd.Flags().Bool("no-api-server", false, "show a shutdown in which the API server is lost")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		client := operatorClient(cmd, cfg)
		node, err := readNode(cmd, client)
		if err != nil {
			return err
		}
		facts, err := dryrun.Gather(cmd.Context(), client, node)
		if err != nil {
			return err
		}
		facts.Policy, facts.NoAPIServer = cfg.Policy, *noAPIServer
		facts.Window, facts.KubeletShutdown = report.Protection(node)
		facts.Unprotected = fleet.Describe([]*machine.Node{node}, time.Now())[0].Protection != fleet.Protected
		if facts.Window == 0 || cmd.Flags().Changed("window") {
			facts.Window = cfg.Window
		}
		// Only root on the node itself sees what the agent would.
		if isThisHost(node) && os.Geteuid() == 0 {
			facts.NoHandover = check.ProbeHandover(cmd.Context(), cfg).Failure.Text
		}
		return show(cmd, output, dryrun.Make(facts, time.Now()), (*view.Page).Plan)
	}
	return cmd
}
