package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/pass"
)

// DryRunCordon asks whether the API server would cordon a Node, and changes nothing.
func (c *Client) DryRunCordon(ctx context.Context, name string) error {
	err := c.dryRunPatch(ctx, name, `{"spec":{"unschedulable":true}}`, nil)
	if err != nil {
		return fmt.Errorf("cordon Node %s: %w", name, err)
	}
	return nil
}

// DryRunStop asks how the API server would answer an eviction or a delete, and changes nothing.
func (c *Client) DryRunStop(ctx context.Context, stop pass.Stop) pass.Answer {
	stop.DryRun = true
	return c.Stop(ctx, stop)
}

// DryRunDeleteNode asks whether the API server would delete a Node, and changes nothing.
func (c *Client) DryRunDeleteNode(ctx context.Context, name string) error {
	if err := c.remove(ctx, &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}, nodesPath, name); err != nil {
		return fmt.Errorf("delete Node %s: %w", name, err)
	}
	return nil
}

// dryRunPatch asks whether the API server would take a merge patch of a Node.
func (c *Client) dryRunPatch(ctx context.Context, name, body string, result runtime.Object) error {
	return c.api.Do(ctx, patchRequest(types.MergePatchType, []byte(body), nodesPath, name).With("dryRun", metav1.DryRunAll), result)
}
