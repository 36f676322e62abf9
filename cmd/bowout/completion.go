package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/kube"
)

const (
	// completionProgram is what kubectl runs, with the words typed so far, to complete `kubectl bowout`.
	completionProgram = "kubectl_complete-bowout"
	// completionTimeout is how long a Tab may hold the shell up.
	completionTimeout = 3 * time.Second
	// defaultPageSize is kubectl's.
	defaultPageSize = 500
)

// addCompletions offers node names to a command whose usage line has NODE, or NODE... for
// several, and completes the flags that name a node or a context. It covers subcommands too.
func addCompletions(cmd *cobra.Command) {
	if strings.Contains(cmd.Use, "NODE") && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeNodes
	}
	// These fail only for a command that lacks the flag, or has its own completion.
	_ = cmd.RegisterFlagCompletionFunc("node-name", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeNodes(cmd, nil, typed)
	})
	_ = cmd.RegisterFlagCompletionFunc("context", completeContexts)
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

// completeNodes offers the nodes of the cluster that the flags typed so far lead to.
// If they cannot be listed it offers nothing: an error would land in the user's line.
func completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	takesSeveral := strings.Contains(cmd.Use, "...")
	if len(args) > 0 && !takesSeveral {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	cfg, _ := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
	names, _ := operatorClient(cmd, cfg).NodeNames(ctx, "", defaultPageSize)
	kind := strings.TrimSuffix(typed, withoutKind(typed))
	var offers []string
	for _, name := range names {
		given := slices.ContainsFunc(args, func(arg string) bool { return withoutKind(arg) == name })
		if !given && strings.HasPrefix(kind+name, typed) {
			offers = append(offers, kind+name)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func completeContexts(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	cfg, _ := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
	others := func(name string) bool { return !strings.HasPrefix(name, typed) }
	return slices.DeleteFunc(kube.Contexts(cfg.Kubeconfig), others), cobra.ShellCompDirectiveNoFileComp
}
