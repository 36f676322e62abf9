package ops

import (
	"context"
	"fmt"
	"slices"

	"bowout/agent/kube"
	"bowout/agent/report/history"
)

// ReportQuery is what bowout report is asked for.
type ReportQuery struct {
	// Node is empty if no argument names one.
	Node string
	// N counts back from the latest drain, which is 1.
	N    int
	List bool
}

// IsForCluster reports whether the query names a node that this host has no report of.
func (q ReportQuery) IsForCluster(settings Settings) bool {
	if q.Node == "" && !settings.Flags.Changed("node-name") {
		return false
	}
	reports, err := history.Store{Dir: settings.StateDir}.All()
	if q.Node == "" {
		// On a host that has reports, the flag only checks whose they are.
		return err == nil && len(reports) == 0 && settings.NodeName != ""
	}
	latest := slices.IndexFunc(reports, func(r *history.Report) bool { return r != nil })
	return settings.Flags.Changed("context") || latest < 0 || reports[latest].Node != q.Node
}

// FromHost reads one saved report. command is as the user typed it, for the advice in an error.
func (q ReportQuery) FromHost(settings Settings, command string) (*history.Report, error) {
	store := history.Store{Dir: settings.StateDir}
	report, err := store.Recent(q.N)
	if err != nil {
		if reports, listErr := store.All(); listErr == nil && len(reports) == 0 {
			return nil, fmt.Errorf("%w\nFor another host, name its node, as in '%s NODE'", err, command)
		}
		return nil, err
	}
	if settings.Flags.Changed("node-name") && report.Node != "" && report.Node != settings.NodeName {
		return nil, fmt.Errorf("this host's report is of %s: for that of %s, run this there, or run bowout report %[2]s", report.Node, settings.NodeName)
	}
	return report, nil
}

// FromCluster reads what a Node's Events still tell of its drains.
func (q ReportQuery) FromCluster(ctx context.Context, client *kube.Client, node string) (history.Trail, error) {
	events, err := client.NodeEvents(ctx, node)
	if err != nil {
		return history.Trail{}, err
	}
	if len(events) == 0 {
		return history.Trail{}, fmt.Errorf("the cluster has no Event from bowout about a Node named %s, and keeps Events for an hour by default: "+
			"check the name, or run sudo bowout report on that host", node)
	}
	trail := history.TrailOf(node, events)
	switch drains := len(trail.Drains); {
	case q.List:
	case q.N <= drains:
		trail.Drains = trail.Drains[q.N-1 : q.N]
	case q.N > 1:
		return history.Trail{}, fmt.Errorf("there is no report %d: the cluster's Events hold %d", q.N, drains)
	}
	return trail, nil
}
