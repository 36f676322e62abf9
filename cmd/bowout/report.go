package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/report/history"
	"bowout/agent/report/view"
)

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [N]",
		Short: "Show the last drain, pod by pod",
		Long: `Show how and when each pod was asked to stop, its grace, and when it exited.
N counts back from the latest drain, which is 1. The agent keeps the reports on
its host, so run this there as root, or in the agent's pod. It needs no cluster.

The exit code is 0 whatever the drain's outcome, and 1 if there is no such
report or it cannot be read.`,
		Example: `  sudo bowout report
  sudo bowout report --list
  sudo bowout report 2 -o json | jq '.pods[] | select(.override)'`,
		Args: atMost(1),
	}
	config.AddFlags(cmd.Flags(), "kubeconfig", "node-name", "state-dir")
	list := cmd.Flags().Bool("list", false, "list the reports that are kept")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, nil)
		if err != nil {
			return err
		}
		n := 1
		if len(args) > 0 {
			if n, err = strconv.Atoi(args[0]); err != nil || n < 1 {
				return usage(cmd, fmt.Errorf("%q is not a number from 1 up: for another node's report, run this on that node", args[0]))
			}
		}
		store := history.Store{Dir: cfg.StateDir}
		if *list {
			reports, err := store.All()
			if err != nil {
				return err
			}
			return show(cmd, output, reports, (*view.Page).Reports)
		}
		report, err := store.Recent(n)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("node-name") && report.Node != "" && report.Node != cfg.NodeName {
			return fmt.Errorf("this host's report is of %s: for that of %s, run this there", report.Node, cfg.NodeName)
		}
		return show(cmd, output, report, (*view.Page).Report)
	}
	return cmd
}
