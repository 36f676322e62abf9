package kube

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/problem"
	"bowout/agent/task"
)

const (
	// disruptionHeadStart is the longest that a delete waits for the pod's condition.
	disruptionHeadStart = 400 * time.Millisecond
	// disruptionTimeout lets a slow write finish after the delete. A Job reads the condition only once the pod has ended.
	disruptionTimeout = 2 * time.Second
)

// deleteAsDisruption sets the pod's DisruptionTarget condition, as an eviction would, and deletes
// it. If only the delete succeeds, the answer is Accepted with the code DisruptionUnmarked.
func (c *Client) deleteAsDisruption(ctx context.Context, stop pass.Stop) pass.Answer {
	marking, cancel := context.WithTimeout(ctx, disruptionTimeout)
	defer cancel()
	marked := make(chan error, 1)
	go func() {
		marked <- c.setDisruptionTarget(marking, stop)
		cancel()
	}()
	task.Sleep(marking, disruptionHeadStart)

	answer := conn.AnswerOf(c.remove(ctx, deleteOptions(stop), podPath(stop)))
	if answer.Kind != pass.Accepted {
		return answer
	}
	if failure := conn.AnswerOf(<-marked); failure.Kind != pass.Accepted && failure.Kind != pass.NotFound {
		answer.Code, answer.Detail = problem.DisruptionUnmarked, failure.Detail
	}
	return answer
}

// setDisruptionTarget leaves alone a pod that has finished, since nothing disrupted it.
func (c *Client) setDisruptionTarget(ctx context.Context, stop pass.Stop) error {
	pod, err := c.readPod(ctx, stop)
	if pod == nil || string(pod.UID) != stop.UID || podOf(pod).Finished || slices.ContainsFunc(pod.Status.Conditions, isDisruptionTarget) {
		return err
	}
	return c.patchPodStatus(ctx, stop, corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "DeletionByBowout", Message: "bowout: deleting the pod to drain its node",
	}}})
}

// WritePod makes one of the writes that are a kubelet's.
func (c *Client) WritePod(ctx context.Context, write pass.WritePod) pass.Answer {
	pod := pass.Stop{UID: write.UID, Namespace: write.Namespace, Name: write.Name}
	if write.Change == pass.RemoveObject {
		return conn.AnswerOf(c.remove(ctx, deleteOptions(pod), podPath(pod)))
	}
	status := corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
		Reason: "StoppedByBowout", Message: "bowout: the pod is stopped because its node is going down",
	}}}
	if write.Change == pass.MarkFailed {
		status.Phase = corev1.PodFailed
	}
	return conn.AnswerOf(c.patchPodStatus(ctx, pod, status))
}

func (c *Client) patchPodStatus(ctx context.Context, pod pass.Stop, status corev1.PodStatus) error {
	// The UID cannot be changed, so the patch fails on another pod of the same name.
	body, err := json.Marshal(podStatusPatch{Metadata: metav1.ObjectMeta{UID: types.UID(pod.UID)}, Status: status})
	if err != nil {
		return err
	}
	return c.api.Do(ctx, patchRequest(types.StrategicMergePatchType, body, podPath(pod), "status"), nil)
}

// podStatusPatch is a Pod without the spec, whose empty list of containers would delete them.
type podStatusPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   corev1.PodStatus  `json:"status"`
}

func isDisruptionTarget(c corev1.PodCondition) bool {
	return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
}
