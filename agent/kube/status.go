package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/model"
)

// conditionPatch is one condition in a strategic merge patch, which leaves all other types alone.
type conditionPatch struct {
	corev1.NodeCondition
	Directive string `json:"$patch,omitempty"`
}

// SetConditions writes conditions to the Node's status.
func (c *Client) SetConditions(ctx context.Context, conditions []model.StatusCondition) error {
	return c.patchStatus(ctx, c.conditionPatches(conditions), nil)
}

func (c *Client) conditionPatches(conditions []model.StatusCondition) []conditionPatch {
	patches := make([]conditionPatch, len(conditions))
	for i, condition := range conditions {
		if condition.Type == model.StampedCondition {
			condition.Message = model.AddStamp(model.AddBoot(condition.Message, c.options.BootID), c.options.Published.Stamp)
		}
		patches[i].NodeCondition = corev1.NodeCondition{
			Type: corev1.NodeConditionType(condition.Type), Status: corev1.ConditionStatus(condition.Status),
			Reason: condition.Reason, Message: condition.Message,
			LastHeartbeatTime: metav1.NewTime(condition.Heartbeat), LastTransitionTime: metav1.NewTime(condition.Since),
		}
	}
	return patches
}

// RemoveConditions takes conditions out of the Node's status.
func (c *Client) RemoveConditions(ctx context.Context, kinds ...string) error {
	if len(kinds) == 0 {
		return nil
	}
	patches := make([]conditionPatch, len(kinds))
	for i, kind := range kinds {
		patches[i].Type, patches[i].Directive = corev1.NodeConditionType(kind), "delete"
	}
	return c.patchStatus(ctx, patches, nil)
}

// patchStatus writes conditions and annotations. A nil annotation is removed.
func (c *Client) patchStatus(ctx context.Context, conditions []conditionPatch, annotations map[string]*string) error {
	name, err := c.nodeName(ctx)
	if err != nil {
		return err
	}
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata,omitzero"`
		Status struct {
			Conditions []conditionPatch `json:"conditions"`
		} `json:"status,omitzero"`
	}
	patch.Metadata.Annotations, patch.Status.Conditions = annotations, conditions
	body, err := json.Marshal(patch)
	if err == nil {
		err = c.api.Do(ctx, patchRequest(types.StrategicMergePatchType, body, nodesPath, name, "status"), nil)
	}
	if err != nil {
		return fmt.Errorf("write the conditions of Node %s: %w", name, err)
	}
	return nil
}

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
