package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/pass"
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

// Event records an Event about the Node, or about one of its pods.
// The annotations, if any, are for programs to read.
func (c *Client) Event(ctx context.Context, reason string, note pass.Note, annotations map[string]string) error {
	name, err := c.nodeName(ctx)
	if err != nil {
		return err
	}
	// `kubectl describe node` finds the Events whose UID is the node's name, as the kubelet's are.
	about, namespace := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}, metav1.NamespaceDefault
	if pod := note.Pod; pod != nil {
		about = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
		namespace = pod.Namespace
	}
	kind := corev1.EventTypeNormal
	if note.Warning {
		kind = corev1.EventTypeWarning
	}
	at := metav1.NewTime(note.At)
	// The name comes from the content, so that a retry cannot make a second Event.
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, note.At.UnixNano(), about.UID, reason, note.Text)
	err = c.post(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("bowout.%x", hash.Sum64()), Annotations: annotations}, InvolvedObject: about,
		Type: kind, Reason: reason, Message: note.Text, FirstTimestamp: at, LastTimestamp: at, Count: 1,
		Source: corev1.EventSource{Component: "bowout", Host: name}, ReportingController: "bowout", ReportingInstance: name,
	}, namespacesPath, namespace, "events")
	namespaceGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if err != nil && !apierrors.IsAlreadyExists(err) && !namespaceGone {
		return fmt.Errorf("record the Event %s: %w", reason, err)
	}
	return nil
}
