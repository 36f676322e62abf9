package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/ops/view"
)

// version is set by the linker.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  bowout version -o json", Args: atMost(0)}
	config.AddFlags(cmd.Flags(), "kubeconfig", "node-name")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if output.json() {
			return view.JSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "bowout %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		return err
	}
	return cmd
}
