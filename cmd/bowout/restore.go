package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/kube"
	"bowout/agent/ops/manual"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [NODE]",
		Short: "Put a drained node back into service",
		Long: `Take bowout's marks off a node, whichever cause set them, and no others. It
needs no agent. A condition or a notice that still stands does not drain the
node again until it next arises. A pod that a surge took from its ReplicaSet is
given back.

The exit code is 1 if the annotation bowout.dev/hold keeps the node cordoned.`,
		Example: `  bowout restore
  kubectl bowout restore worker-1 --context prod`,
		Args: atMost(1),
	}
	addClusterFlags(cmd)
	flags := cmd.Flags()
	var options manual.RestoreOptions
	flags.BoolVar(&options.Force, "force", false, "also if the record cannot be read, or says that the node is going down")
	flags.BoolVar(&options.Uninstall, "uninstall", false, "with the agent's credentials, remove every trace of bowout from the Node")
	flags.DurationVar(&options.Wait, "wait", 15*time.Second, "how long evicted DaemonSet pods may take to come back")
	output := addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		connect := operatorClient
		if options.Uninstall {
			connect = agentClient
		}
		client := connect(cmd, cfg)
		options.RunDir = cfg.RunDir
		var result manual.RestoreResult
		identity, err := client.Identity(cmd.Context())
		if err = askForNode(cmd, err); err == nil {
			result, err = manual.Restore(cmd.Context(), client, options)
		}
		if err != nil {
			if output.json() {
				// The failure matters more than an error in printing it.
				_ = view.JSON(cmd.OutOrStdout(), restoreFailure{identity.Node, cmp.Or(kube.CodeOf(err), problem.RestoreFailed), err.Error()})
			}
			return err
		}
		if output.json() {
			err = view.JSON(cmd.OutOrStdout(), result)
		} else {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(result.Lines, "\n"))
		}
		if err == nil && result.Held && !options.Uninstall {
			return errors.New("a hold keeps the node cordoned: remove it with 'kubectl annotate node " + result.Node + " bowout.dev/hold-'")
		}
		return err
	}
	return cmd
}

// restoreFailure is the JSON output of a restore that failed. It leaves out the Node's state, which may not be known.
type restoreFailure struct {
	Node  string       `json:"node"`
	Code  problem.Code `json:"code"`
	Error string       `json:"error"`
}
