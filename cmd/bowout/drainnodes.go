package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/ops/view"
	"bowout/agent/text"
)

// drainCommand is one run of `bowout drain`.
type drainCommand struct {
	drainOrder
	cmd *cobra.Command
	// own are the command's own settings.
	own    config.Config
	asJSON bool
}

// findNodes returns the nodes that the command line names or selects. As in kubectl,
// a name that is wrong stops the command before it has touched any node. It is returned as wrong.
func (c drainCommand) findNodes(ctx context.Context, flags *drainFlags, args []string) (names []string, wrong string, err error) {
	client := operatorClient(c.cmd, c.own)
	defer client.Close()
	if len(args) == 0 {
		names, err = client.NodeNames(ctx, flags.selector, max(flags.chunkSize, 0))
		return names, "", err
	}
	for _, arg := range args {
		name, err := nodeArgument(c.cmd, c.own, arg)
		if err != nil {
			return nil, arg, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if _, err := client.NodeNamed(ctx, name); err != nil {
			return nil, name, err
		}
	}
	return names, "", nil
}

// drainSeveral drains nodes one after another, and stops at the first that fails.
func (c drainCommand) drainSeveral(ctx context.Context, flags *drainFlags, args []string) error {
	names, wrong, err := c.findNodes(ctx, flags, args)
	if err != nil {
		result := newDrainResult(wrong, outcomeRefused)
		err = result.explain(err)
		if c.asJSON {
			_ = view.JSON(c.cmd.OutOrStdout(), []drainResult{result}) // the failure matters more than an error in printing it
		}
		return fmt.Errorf("%w\nNo node was touched", err)
	}
	if len(names) == 0 {
		c.cmd.PrintErrln("warning: no node matches " + text.Clean(flags.selector) + ", so none is drained")
	}
	results := []drainResult{}
	for i, name := range names {
		if err != nil {
			results = append(results, newDrainResult(name, outcomeSkipped))
			continue
		}
		var result drainResult
		result, err = c.drainNode(ctx, name, fmt.Sprintf("node %s, %d of %d", name, i+1, len(names)))
		if err = result.explain(err); err != nil {
			err = fmt.Errorf("node %s: %w%s", name, err, c.others(names[:i], names[i+1:]))
		} else if !c.asJSON {
			_ = result.print(c.cmd.OutOrStdout()) // a reader that has gone away does not stop the drains
		}
		results = append(results, result)
	}
	if c.asJSON {
		err = cmp.Or(err, view.JSON(c.cmd.OutOrStdout(), results))
	}
	return err
}

// others says what became of the nodes before and after the one that failed.
func (c drainCommand) others(before, after []string) string {
	var message strings.Builder
	switch {
	case len(before) == 0 || c.dryRun != dryRunNone:
	case c.drain.Remove:
		message.WriteString("\nAlready removed: " + text.Few(before))
	default:
		message.WriteString("\nDrained, and still out of service: " + text.Few(before))
	}
	if len(after) > 0 {
		message.WriteString("\nNot touched: " + text.Few(after))
	}
	return message.String()
}
