package kube

import (
	"context"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"bowout/agent/engine/pass"
)

// DryRunCordon asks whether the API server would cordon a Node, and changes nothing.
func (c *Client) DryRunCordon(ctx context.Context, name string) error {
	err := c.do(ctx, nil, func(conn *connection) *rest.Request {
		return conn.request(http.MethodPatch, nodesPath, name).Param("dryRun", metav1.DryRunAll).
			SetHeader("Content-Type", string(types.MergePatchType)).Body([]byte(`{"spec":{"unschedulable":true}}`))
	})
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
