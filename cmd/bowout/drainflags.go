package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/plan"
	"bowout/agent/ops/manual"
)

// drainFlags are the flags of drain that are no settings. Most are kubectl's, and
// docs/reference/commands.md says how they differ.
type drainFlags struct {
	timeout                  time.Duration
	daemons, remove, force   bool
	selector, podSelector    string
	chunkSize                int64
	gracePeriod, skipWait    int
	ignoreDaemons, emptyDirs bool
	disableEviction          bool
	dryRun                   manual.DryRun
	reason                   reason
}

func addDrainFlags(cmd *cobra.Command) *drainFlags {
	f, flags := &drainFlags{dryRun: manual.DryRunNone}, cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "undo a node's drain if it takes longer; 0 waits for ever")
	flags.BoolVar(&f.daemons, "daemonsets", false, "evict DaemonSet pods too, last")
	flags.BoolVar(&f.remove, "remove", false, "evict DaemonSet pods too, wait for volumes, and delete the Node")
	flags.BoolVar(&f.force, "force", false, "destroy emptyDir data and pods with no controller; remove a node that is not Ready")
	flags.StringVarP(&f.selector, "selector", "l", "", "drain the nodes that match this label selector")
	flags.StringVar(&f.podSelector, "pod-selector", "", "drain only the pods that match this label selector")
	flags.Int64Var(&f.chunkSize, "chunk-size", defaultPageSize, "list the nodes in pages of this size; 0 lists all at once")
	flags.IntVar(&f.gracePeriod, "grace-period", -1, "seconds of grace for each pod, at least 1; if negative, the pod's own")
	flags.IntVar(&f.skipWait, "skip-wait-for-delete-timeout", 0, "stop waiting for a pod this many seconds past its grace")
	flags.BoolVar(&f.ignoreDaemons, "ignore-daemonsets", true, "leave DaemonSet pods; if false, refuse a node that has any")
	flags.BoolVar(&f.emptyDirs, "delete-emptydir-data", false, "destroy emptyDir data")
	flags.BoolVar(&f.disableEviction, "disable-eviction", false, "delete pods instead, which asks no disruption budget")
	flags.VarPF(&f.dryRun, "dry-run", "", "change nothing: client prints the drain, and server also asks the API server").NoOptDefVal = string(manual.DryRunClient)
	f.reason.addTo(flags)
	flags.StringP("namespace", "n", "", "has no effect, as in kubectl drain")
	flags.Lookup("namespace").Hidden = true
	flags.SetNormalizeFunc(kubectlSpelling)
	return f
}

// kubectlSpelling takes the other names by which kubectl knows, or knew, a flag.
func kubectlSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name = strings.ReplaceAll(name, "_", "-"); name == "delete-local-data" {
		return "delete-emptydir-data"
	}
	return pflag.NormalizedName(name)
}

// order checks the flags, alone and against each other.
func (f *drainFlags) order(cmd *cobra.Command, args []string) (manual.Order, error) {
	if err := f.conflict(cmd.Flags(), args); err != nil {
		return manual.Order{}, err
	}
	if _, err := parseSelector("selector", f.selector); err != nil {
		return manual.Order{}, err
	}
	podSelector, err := parseSelector("pod-selector", f.podSelector)
	if err != nil {
		return manual.Order{}, err
	}
	order := manual.Order{
		Drain: cause.ManualDrain{
			Daemons: f.daemons || f.remove, Remove: f.remove, Force: f.force, Reason: string(f.reason),
			DeleteEmptyDirs: f.emptyDirs, KeepEmptyDirs: !f.emptyDirs && cmd.Flags().Changed("delete-emptydir-data"),
		},
		Timeout: f.timeout, DryRun: f.dryRun, RefuseDaemons: !f.ignoreDaemons && !f.daemons && !f.remove,
		Pods: plan.Command{Delete: f.disableEviction, SkipWaitAfter: time.Duration(max(f.skipWait, 0)) * time.Second},
	}
	if f.gracePeriod >= 0 {
		// With no grace the API server would remove a pod's object while its containers run.
		order.Pods.Grace = time.Duration(max(f.gracePeriod, 1)) * time.Second
	}
	if !podSelector.Empty() {
		order.Drain.Partial = true
		order.Pods.Selects = func(podLabels map[string]string) bool { return podSelector.Matches(labels.Set(podLabels)) }
	}
	return order, nil
}

func (f *drainFlags) conflict(flags *pflag.FlagSet, args []string) error {
	selects, named := strings.TrimSpace(f.selector) != "", len(args) > 0 || flags.Changed("node-name")
	switch {
	case f.timeout < 0:
		return fmt.Errorf("--timeout is %s: it cannot be negative", f.timeout)
	case f.gracePeriod > math.MaxInt32:
		return fmt.Errorf("--grace-period is %d, which is too long: give it in seconds", f.gracePeriod)
	case f.skipWait > math.MaxInt32:
		return fmt.Errorf("--skip-wait-for-delete-timeout is %d, which is too long: give it in seconds", f.skipWait)
	case selects && named:
		return errors.New("give the nodes by name or by --selector, not both")
	case !selects && !named && flags.Changed("selector"):
		// An unset variable in a script must drain neither this host nor every node.
		return errors.New("--selector is empty: give one, or name the nodes")
	case f.remove && strings.TrimSpace(f.podSelector) != "":
		return errors.New("--remove destroys every pod of the node, so it cannot go with --pod-selector")
	case f.daemons && f.ignoreDaemons && flags.Changed("ignore-daemonsets"):
		return errors.New("--daemonsets evicts the pods that --ignore-daemonsets leaves: give one of them")
	}
	return nil
}

func parseSelector(flag, text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("--%s %.60q is not a label selector: write it as for kubectl, such as pool=blue,zone!=a", flag, text)
	}
	return selector, nil
}
