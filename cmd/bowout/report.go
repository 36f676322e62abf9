package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/config"
	"bowout/agent/ops/view"
	"bowout/agent/report/history"
)

// reportQuery is what the command line asks for.
type reportQuery struct {
	// node is empty if no argument names one.
	node string
	// n counts back from the latest drain, which is 1.
	n    int
	list bool
}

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
		if query.node != "" {
			named = []string{query.node}
		}
		cfg, err := loadSettings(cmd, named)
		if err != nil {
			return err
		}
		if query.isForCluster(cmd, cfg) {
			return reportFromCluster(cmd, cfg, query, output)
		}
		return reportFromHost(cmd, cfg, query, output)
	}
	return cmd
}

func parseReportQuery(args []string, list bool) (reportQuery, error) {
	query := reportQuery{n: 1, list: list}
	if len(args) > 0 && !looksLikeNumber(args[0]) {
		query.node, args = withoutKind(args[0]), args[1:]
		if len(validation.IsDNS1123Subdomain(query.node)) > 0 {
			return query, fmt.Errorf("%q is neither a number nor a Node's name", query.node)
		}
	}
	if len(args) > 1 {
		return query, fmt.Errorf("unexpected argument %q: the node's name comes first", args[1])
	}
	if len(args) > 0 {
		var err error
		if query.n, err = strconv.Atoi(args[0]); err != nil || query.n < 1 {
			return query, fmt.Errorf("%q is not a number from 1 up", args[0])
		}
	}
	return query, nil
}

// looksLikeNumber takes 1.5 for a bad count, and 10.0.0.5 for a name, as nodes have on some clouds.
func looksLikeNumber(arg string) bool {
	return strings.Trim(arg, "+-.0123456789") == "" && strings.Count(arg, ".") <= 1 && strings.LastIndex(arg, "-") <= 0
}

// isForCluster reports whether the query names a node that this host has no report of.
func (q reportQuery) isForCluster(cmd *cobra.Command, cfg config.Config) bool {
	if q.node == "" && !cmd.Flags().Changed("node-name") {
		return false
	}
	reports, err := history.Store{Dir: cfg.StateDir}.All()
	if q.node == "" {
		// On a host that has reports, the flag only checks whose they are.
		return err == nil && len(reports) == 0 && cfg.NodeName != ""
	}
	latest := slices.IndexFunc(reports, func(r *history.Report) bool { return r != nil })
	return cmd.Flags().Changed("context") || latest < 0 || reports[latest].Node != q.node
}

func reportFromHost(cmd *cobra.Command, cfg config.Config, query reportQuery, output *format) error {
	store := history.Store{Dir: cfg.StateDir}
	if query.list {
		reports, err := store.All()
		if err != nil {
			return err
		}
		return show(cmd, output, reports, (*view.Page).Reports)
	}
	report, err := store.Recent(query.n)
	if err != nil {
		if reports, listErr := store.All(); listErr == nil && len(reports) == 0 {
			return fmt.Errorf("%w\nFor another host, name its node, as in '%s NODE'", err, cmd.CommandPath())
		}
		return err
	}
	if cmd.Flags().Changed("node-name") && report.Node != "" && report.Node != cfg.NodeName {
		return fmt.Errorf("this host's report is of %s: for that of %s, run this there, or run bowout report %[2]s", report.Node, cfg.NodeName)
	}
	return show(cmd, output, report, (*view.Page).Report)
}

func reportFromCluster(cmd *cobra.Command, cfg config.Config, query reportQuery, output *format) error {
	events, err := operatorClient(cmd, cfg).NodeEvents(cmd.Context(), cfg.NodeName)
	if err != nil {
		return err
	}
	if len(events) == 0 {
		return fmt.Errorf("the cluster has no Event from bowout about a Node named %s, and keeps Events for an hour by default: "+
			"check the name, or run sudo bowout report on that host", cfg.NodeName)
	}
	trail := history.TrailOf(cfg.NodeName, events)
	switch drains := len(trail.Drains); {
	case query.list:
	case query.n <= drains:
		trail.Drains = trail.Drains[query.n-1 : query.n]
	case query.n > 1:
		return fmt.Errorf("there is no report %d: the cluster's Events hold %d", query.n, drains)
	}
	return show(cmd, output, trail, (*view.Page).Trail)
}
