package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"bowout/agent/config"
)

func newRoot(program string) *cobra.Command {
	root := &cobra.Command{
		Use:   "bowout COMMAND",
		Short: "Drain a Kubernetes node when its host shuts down",
		Long: `bowout holds a shutdown while it cordons the node and evicts its pods, the
DaemonSet pods last, and puts the node back into service after the boot.

Each setting is a flag, a BOWOUT_* variable and a key in
/etc/bowout/config.yaml, in that order of precedence.`,
		Example: `  bowout check              is this host protected?
  bowout plan               what would a shutdown do now?
  bowout report             what did the last drain do?
  bowout drain worker-1     take a node out of service
  bowout restore worker-1   and put it back
  bowout reboot --all       reboot every node, one safe turn at a time`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usage(cmd, fmt.Errorf("unknown command %q: did you mean %q?", args[0], near[0]))
			}
			return usage(cmd, fmt.Errorf("unknown command %q", args[0]))
		},
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bowout"}
	}
	root.SetFlagErrorFunc(usage)
	root.SetUsageFunc(printUsage)
	root.AddCommand(newRun(), newLaunch(), newCheck(), newPlan(), newStatus(), newReport(), newConfig(), newDrain(), newRestore(), newReboot(), newPark(), newUnpark(), newPoweroff(), newManifest(), newVersion())
	return root
}

// printUsage keeps to 80 columns. A usage template could too, but would make the
// linker keep every method in the binary.
func printUsage(cmd *cobra.Command) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}
	if cmd.HasAvailableSubCommands() {
		text.WriteString("\nAvailable Commands:\n")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&text, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	fmt.Fprintf(&text, "\nFlags:\n%s", cmd.LocalFlags().FlagUsagesWrapped(80))
	_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
	return err
}

// usage is the error for a command line that cannot be understood.
func usage(cmd *cobra.Command, err error) error {
	code := exitUsage
	if cmd.Name() == "run" {
		code = exitBadSettings
	}
	// The error may quote a webhook's URL that a typo separated from its flag.
	return &exitError{code, fmt.Errorf("%s\nSee '%s --help'", config.HideURLs(err.Error()), cmd.CommandPath())}
}

// atMost allows a command that many arguments.
func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return usage(cmd, fmt.Errorf("unexpected argument %q", args[n]))
		}
		return nil
	}
}
