package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/kube"
	"bowout/agent/machine"
	"bowout/agent/report"
	"bowout/agent/report/view"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [NODE]",
		Short: "Put a drained node back into service",
		Long: `Take bowout's marks off a node, whichever cause set them, and no others. It
needs no agent. A condition or a notice that still stands does not drain the
node again until it next arises.

The exit code is 1 if the annotation bowout.dev/hold keeps the node cordoned.`,
		Example: `  bowout restore
  kubectl bowout restore worker-1 --context prod`,
		Args: atMost(1),
	}
	addClusterFlags(cmd)
	flags := cmd.Flags()
	force := flags.Bool("force", false, "also if the record cannot be read, or says that the node is going down")
	uninstall := flags.Bool("uninstall", false, "with the agent's credentials, remove every trace of bowout from the Node")
	patience := flags.Duration("wait", 15*time.Second, "how long evicted DaemonSet pods may take to come back")
	output := addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		client, undo := operatorClient(cmd, cfg), machine.Restore
		if *uninstall {
			client, undo, *patience = agentClient(cmd, cfg), machine.Abandon, 0
		}
		want := func(node *machine.Node) (machine.Marks, error) { return undo(node, *force, time.Now()) }
		ctx := cmd.Context()
		if _, err := identify(ctx, cmd, client); err != nil {
			return err
		}
		restored, err := agent.Restore(ctx, client, want)
		if err == nil && *uninstall {
			err = client.RemoveConditions(ctx, report.ShutdownProtected, report.DrainInProgress, report.Drained)
		}
		if err != nil {
			return err
		}
		if restored.TaintLeft {
			return fmt.Errorf("these credentials may not lift the taint bowout.dev/draining, which keeps pods off the node: "+
				"run 'bowout restore %s' as an administrator", restored.Node.Name)
		}
		result := describeRestore(ctx, client, restored, *patience)
		if output.json() {
			err = view.JSON(cmd.OutOrStdout(), result)
		} else {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(result.lines, "\n"))
		}
		if err == nil && result.Held && !*uninstall {
			return errors.New("a hold keeps the node cordoned: remove it with 'kubectl annotate node " + result.Node + " bowout.dev/hold-'")
		}
		return err
	}
	return cmd
}

// restoreResult is the output of restore.
type restoreResult struct {
	Node     string   `json:"node"`
	Changed  bool     `json:"changed"`
	Cordoned bool     `json:"cordoned"`
	Held     bool     `json:"held"`
	Warnings []string `json:"warnings,omitempty"`

	lines []string
}

func describeRestore(ctx context.Context, client *kube.Client, restored agent.Restored, patience time.Duration) restoreResult {
	node := restored.Node
	result := restoreResult{Node: node.Name, Changed: restored.Changed, Cordoned: node.Marks.Cordoned, Held: node.Held && node.Marks.Cordoned}
	switch {
	case result.Held:
		result.lines = []string{"Node " + node.Name + " stays cordoned."}
	case result.Cordoned:
		result.lines = []string{"Node " + node.Name + " has no marks of bowout's now.",
			"It stays cordoned, since someone else cordoned it: 'kubectl uncordon' lifts that."}
	case result.Changed:
		result.lines = []string{"Node " + node.Name + " is back in service."}
	default:
		result.lines = []string{"Node " + node.Name + " is in service already."}
	}
	if restored.SlotProblem != "" {
		result.Warnings = append(result.Warnings, "its slot is still taken: "+restored.SlotProblem)
	}
	if record := restored.Record; record != nil && len(record.PerNode) > 0 && patience > 0 {
		roll, missing, err := agent.AwaitReturns(ctx, client, record, patience)
		if err != nil {
			result.Warnings = append(result.Warnings, "cannot tell whether its per-node pods came back: "+err.Error())
		}
		if len(roll.Back) > 0 {
			result.lines = append(result.lines, report.Clean(roll.String()))
		}
		for _, absence := range missing {
			result.Warnings = append(result.Warnings, absence.String())
		}
	}
	for _, warning := range result.Warnings {
		result.lines = append(result.lines, "warning: "+report.Clean(warning))
	}
	return result
}
