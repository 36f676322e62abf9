package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/config"
	"bowout/agent/host/kubelet"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/systemd"
)

// pauserFor returns nil if a command's drain has no handover. It never pauses one host's kubelet for another's pods.
func pauserFor(cmd *cobra.Command, cfg config.Config, node *model.Node) (pauser agent.Pauser, err error) {
	if cfg.Policy.Handover == 0 {
		return pauser, nil
	}
	if isThisHost(node) {
		return kubelet.PauserOfThisHost(cfg.RunDir), nil
	}
	elsewhere := fmt.Errorf("a handover pauses the kubelet of this host, and %s does not report this host's boot ID", node.Name)
	if cmd.Flags().Changed("handover") {
		return pauser, problem.Wrap(problem.HandoverImpossible, elsewhere, "run this on the node itself, or leave out --handover")
	}
	cmd.PrintErrf("warning: the setting handover is ignored: %v\n", elsewhere)
	return pauser, nil
}

func isThisHost(node *model.Node) bool {
	bootID, err := systemd.BootID()
	return err == nil && bootID == node.BootID
}
