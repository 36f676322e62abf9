package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/ops"
	"bowout/agent/ops/view"
	"bowout/agent/report/history"
)

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [NODE] [N]",
		Short: "Show the last drain, pod by pod",
		Long: `Show how and when each pod was asked to stop, its grace, and when it exited.
N counts back from the latest drain, which is 1. The agent keeps the reports on
its host, so run this there as root, or in the agent's pod. It needs no cluster.

From anywhere else, name the node, even one that has been deleted. That shows
the summary which the agent left in an Event, for as long as the cluster keeps
Events: an hour by default. Write a name that is a number as node/NAME.

The exit code is 0 whatever the drain's outcome, and 1 if there is no such
report or it cannot be read.`,
		Example: `  sudo bowout report
  sudo bowout report --list
  sudo bowout report 2 -o json | jq '.pods[] | select(.override)'
  bowout report spot-worker-7`,
		Args: atMost(2),
	}
	addClusterFlags(cmd, "state-dir")
	list := cmd.Flags().Bool("list", false, "list the reports that are kept")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := parseReportQuery(args, *list)
		if err != nil {
			return usage(cmd, err)
		}
		var named []string
		if query.Node != "" {
			named = []string{query.Node}
		}
		cfg, err := loadSettings(cmd, named)
		if err != nil {
			return err
		}
		return showReport(cmd, output, ownSettings(cmd, cfg), query)
	}
	return cmd
}

func showReport(cmd *cobra.Command, output *format, settings ops.Settings, query ops.ReportQuery) error {
	switch {
	case query.IsForCluster(settings):
		trail, err := query.FromCluster(cmd.Context(), operatorClient(cmd, settings.Config), settings.NodeName)
		if err != nil {
			return err
		}
		return show(cmd, output, trail, (*view.Page).Trail)
	case query.List:
		reports, err := history.Store{Dir: settings.StateDir}.All()
		if err != nil {
			return err
		}
		return show(cmd, output, reports, (*view.Page).Reports)
	}
	report, err := query.FromHost(settings, cmd.CommandPath())
	if err != nil {
		return err
	}
	return show(cmd, output, report, (*view.Page).Report)
}

func parseReportQuery(args []string, list bool) (ops.ReportQuery, error) {
	query := ops.ReportQuery{N: 1, List: list}
	if len(args) > 0 && !looksLikeNumber(args[0]) {
		query.Node, args = withoutKind(args[0]), args[1:]
		if len(validation.IsDNS1123Subdomain(query.Node)) > 0 {
			return query, fmt.Errorf("%q is neither a number nor a Node's name", query.Node)
		}
	}
	if len(args) > 1 {
		return query, fmt.Errorf("unexpected argument %q: the node's name comes first", args[1])
	}
	if len(args) > 0 {
		var err error
		if query.N, err = strconv.Atoi(args[0]); err != nil || query.N < 1 {
			return query, fmt.Errorf("%q is not a number from 1 up", args[0])
		}
	}
	return query, nil
}

// looksLikeNumber takes 1.5 for a bad count, and 10.0.0.5 for a name, as nodes have on some clouds.
func looksLikeNumber(arg string) bool {
	return strings.Trim(arg, "+-.0123456789") == "" && strings.Count(arg, ".") <= 1 && strings.LastIndex(arg, "-") <= 0
}
