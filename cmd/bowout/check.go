package main

import (
	"os"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/ops/check"
	"bowout/agent/ops/view"
	"bowout/systemd"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say whether this host is protected, and how to fix it if not",
		Long: `Check the agent, its lock, logind's limit, the Node, the permissions, the pods,
their budgets, whether they would fail requests or could be stopped in place,
and the cloud's notices. With -o json it also says what each passed check found.
Run it as root on the host, or in the agent's pod. It finds credentials as the
agent does, and changes nothing.

The exit code is 0 if the host is protected, even with warnings, 1 if not, and
2 if the settings have a mistake.`,
		Example: `  sudo bowout check
  sudo bowout check -o json | jq '.findings[] | select(.level != "ok")'`,
		Args: atMost(0),
	}
	addClusterFlags(cmd, append(planSettings(), "runtime-socket", "manage-logind", "cloud", "metadata-url", "aws-rebalance", "conditions", "reboots", "hooks-dir", "state-dir", "run-dir")...)
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, mistakes := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
		bootID, _ := systemd.BootID() // the findings that need it are left out
		facts := check.Gather(cmd.Context(), cfg, mistakes, agentClient(cmd, cfg), bootID)
		result := check.Judge(facts)
		switch err := show(cmd, output, result, (*view.Page).Check); {
		case err != nil:
			return err
		case mistakes.Err() != nil:
			return &exitError{code: exitUsage}
		case !result.Protected:
			return &exitError{code: exitFailed}
		}
		return nil
	}
	return cmd
}
