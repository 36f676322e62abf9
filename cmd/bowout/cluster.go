package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops"
	"bowout/agent/ops/chart"
	"bowout/agent/report"
	"bowout/agent/text"
	"bowout/systemd"
)

// addClusterFlags defines the flags that find the cluster and the node, and those of the named settings.
func addClusterFlags(cmd *cobra.Command, settings ...string) {
	config.AddFlags(cmd.Flags(), append([]string{"kubeconfig", "node-name", "api-server"}, settings...)...)
}

// loadSettings reads the settings. A mistake stops the command only if it affects a
// setting that the command has a flag for. An argument, if there is one, names the node.
func loadSettings(cmd *cobra.Command, args []string) (config.Config, error) {
	cfg, mistakes := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
	for _, setting := range cfg.Values {
		if config.IsFlag(cmd.Flags().Lookup(setting.Name)) && mistakes.Affect(setting.Name) {
			return cfg, &exitError{exitUsage, mistakes.Err()}
		}
	}
	if mistakes.OnlyReboots() {
		cmd.PrintErrln("warning: these settings turn this host's reboots off: " + text.Clean(oneLine(mistakes.Err())))
	} else if err := mistakes.Err(); err != nil {
		cmd.PrintErrln("warning: no agent can start with these settings, though this command can: " + text.Clean(oneLine(err)))
	}
	var err error
	if len(args) > 0 {
		cfg.NodeName, err = nodeArgument(cmd, cfg, args[0])
	}
	return cfg, err
}

// nodeArgument returns the name of the node that an argument stands for.
func nodeArgument(cmd *cobra.Command, cfg config.Config, arg string) (string, error) {
	name := withoutKind(arg)
	if name == "" {
		return "", usage(cmd, errors.New("the node's name is empty"))
	}
	if cmd.Flags().Changed("node-name") && cfg.NodeName != name {
		return "", usage(cmd, fmt.Errorf("the node is given as both %q and %q", name, cfg.NodeName))
	}
	return name, nil
}

// withoutKind takes NAME from node/NAME, as `kubectl get -o name` prints it, and from kubectl's other spellings of that.
func withoutKind(arg string) string {
	if kind, name, ok := strings.Cut(arg, "/"); ok && slices.Contains([]string{"node", "nodes", "no"}, strings.ToLower(kind)) {
		return name
	}
	return arg
}

// oneLine joins the lines of an error that lists mistakes.
func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// agentOptions find the credentials that the agent would.
func agentOptions(cfg config.Config) kube.Options {
	hostname, _ := os.Hostname() // it is only ever a last resort
	bootID, _ := systemd.BootID()
	var tokenFile string
	if chartDaemonSet() != "" {
		tokenFile = chart.TokenFile
	}
	return kube.Options{
		Kubeconfig: cfg.Kubeconfig, TokenFile: tokenFile, Context: cfg.Context, Server: cfg.APIServer, NodeName: cfg.NodeName,
		Hostname: hostname, BootID: bootID, UserAgent: "bowout/" + buildVersion(),
		Published: model.Publish(model.Agent{Version: buildVersion(), Settings: cfg.Published()}),
	}
}

// agentClient is for a command that must use the agent's credentials.
func agentClient(cmd *cobra.Command, cfg config.Config) *kube.Client {
	return commandClient(cmd, agentOptions(cfg))
}

// operatorClient looks for credentials as kubectl does, and then as the agent does.
func operatorClient(cmd *cobra.Command, cfg config.Config) *kube.Client {
	options := agentOptions(cfg)
	options.Kubectl = chartDaemonSet() == "" // A command of the chart's pod does not get the kubeconfig of the host's root.
	return commandClient(cmd, options)
}

func commandClient(cmd *cobra.Command, options kube.Options) *kube.Client {
	report.NewLogger("error", "text", cmd.ErrOrStderr()) // for its side effect of silencing klog
	return kube.New(options)
}

// ownSettings adds how the settings were given, which decides whether they override a Node's.
func ownSettings(cmd *cobra.Command, cfg config.Config) ops.Settings {
	return ops.Settings{Config: cfg, Flags: cmd.Flags(), FileNamed: cmd.Flags().Changed("config") || os.Getenv("BOWOUT_CONFIG") != ""}
}

// askForNode makes a usage error of a failure to tell which node is meant. Any other is returned as it is.
func askForNode(cmd *cobra.Command, err error) error {
	if errors.Is(err, kube.ErrNoNode) {
		return usage(cmd, fmt.Errorf("%w: name it, as in '%s NODE'", kube.ErrNoNode, cmd.CommandPath()))
	}
	return err
}

func readNode(cmd *cobra.Command, client *kube.Client) (*model.Node, error) {
	if _, err := client.Identity(cmd.Context()); err != nil {
		return nil, askForNode(cmd, err)
	}
	return client.Node(cmd.Context())
}
