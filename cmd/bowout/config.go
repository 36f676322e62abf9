package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/ops/view"
)

func newConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Validate the settings and show where each comes from",
		Long: `Validate the settings, and print each one's value and source, and when the
next reboot window opens. It needs no cluster and no bus. It sees its own flags
and variables, not those of a running agent.

The exit code is 0 if the settings are valid, and 2 if they are not.`,
		Example: `  bowout config
  bowout config --config new.yaml -o json`,
		Args: atMost(0),
	}
	config.AddFlags(cmd.Flags())
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load(cmd.Flags(), os.Environ())
		if err != nil {
			return &exitError{exitUsage, err}
		}
		now := time.Now()
		return show(cmd, output, view.SettingsAt(cfg, now), func(p *view.Page, s view.Settings) { p.Settings(s, now) })
	}
	return cmd
}
