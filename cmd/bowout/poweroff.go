package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/ops"
	"bowout/agent/text"
	"bowout/systemd"
)

type powerSwitchKey struct{}

// withPowerSwitch is how poweroff reaches a host. Only main gives it the real one, so that no test can.
func withPowerSwitch(ctx context.Context, shutDown ops.PowerSwitch) context.Context {
	return context.WithValue(ctx, powerSwitchKey{}, shutDown)
}

func newPoweroff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "poweroff",
		Short: "Stop this host's pods in place and power it off, for a UPS",
		Long: `Power this host off now. The agent first stops every pod where it is, tier by
tier, and the same pods start again after the boot. That waits for no budget
and needs no API server. The agent sends a cordon, never waits for it, and lifts
it after the boot.

It asks no question, ignores logind's block locks, and powers off even with no
agent or with bad settings. Run it as root.

The exit code is 0 once the host is going down, and 1 if neither logind nor
systemd would take it down.`,
		Example: `  sudo bowout poweroff
  sudo bowout poweroff --reboot    rehearse a power cut`,
		Args: atMost(0),
	}
	config.AddFlags(cmd.Flags(), "run-dir")
	reboot := cmd.Flags().Bool("reboot", false, "reboot instead")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *reboot {
			return poweroff(cmd, systemd.Reboot)
		}
		return poweroff(cmd, systemd.PowerOff)
	}
	return cmd
}

func poweroff(cmd *cobra.Command, power systemd.Power) error {
	shutDown, ok := cmd.Context().Value(powerSwitchKey{}).(ops.PowerSwitch)
	if !ok {
		return errors.New("this process was given no host to shut down")
	}
	// The shutdown ends this command's unit or session, perhaps before the agent has heard.
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer signal.Stop(ignored)

	// Nothing is printed until the end, since a terminal or a pipe can block.
	var warnings []string
	cfg, mistakes := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
	if err := mistakes.Err(); err != nil {
		warnings = append(warnings, "the settings have a mistake: "+oneLine(err))
	}
	met, err := ops.PowerOff(cmd.Context(), cfg, shutDown, power)
	if err != nil {
		return err
	}
	for _, warning := range append(warnings, met...) {
		cmd.PrintErrln("warning: " + text.Clean(warning))
	}
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), "The host is going down. After the boot, bowout report shows what became of its pods.")
	return nil
}
