package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/model"
)

// Publishes reports whether a Node has the annotation of Options.Published, or needs none.
func (c *Client) Publishes(n *model.Node) bool {
	return c.options.Published.Text == "" || c.options.Published.Text == n.Published.Text
}

// Publish writes the annotation of Options.Published along with conditions, so that no
// reader sees a stamp before its annotation. A write to a Node's status may set annotations.
// refused is true if the API server understood the write, and would not have it.
func (c *Client) Publish(ctx context.Context, conditions []model.StatusCondition) (refused bool, err error) {
	err = c.patchStatus(ctx, c.conditionPatches(conditions), map[string]*string{model.AgentKey: &c.options.Published.Text})
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err), err
}

// Unpublish removes the agent's annotation.
func (c *Client) Unpublish(ctx context.Context) error {
	return c.patchStatus(ctx, nil, map[string]*string{model.AgentKey: nil})
}
