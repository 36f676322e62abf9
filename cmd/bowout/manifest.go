package main

import (
	_ "embed"
	"io"

	"github.com/spf13/cobra"

	"bowout/agent/config"
)

//go:embed manifest.yaml
var unitManifest string

func newManifest() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifest",
		Short: "Print what a cluster of systemd units needs, for kubectl apply",
		Long: `Print the seal policy, and roles that let kubelets read Nodes, disruption
budgets, endpoints and replica counts. Agents on the kubelet's credentials need
these to take turns at reboots and at drains for conditions. It grants no write.

It needs no cluster and changes nothing. A DaemonSet gets all of this from its
chart.`,
		Example: `  bowout manifest | kubectl apply -f -
  bowout manifest | kubectl delete -f -`,
		Args: atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), unitManifest)
			return err
		},
	}
	config.AddFlags(cmd.Flags(), "kubeconfig", "node-name")
	return cmd
}
