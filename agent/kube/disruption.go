package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"bowout/agent/machine"
	"bowout/internal/problem"
	"bowout/internal/task"
)

const (
	// disruptionHeadStart is the longest that a delete waits for the pod's condition.
	disruptionHeadStart = 400 * time.Millisecond
	// disruptionTimeout lets a slow write finish after the delete. A Job reads the condition only once the pod has ended.
	disruptionTimeout = 2 * time.Second
)

// deleteAsDisruption sets the pod's DisruptionTarget condition, as an eviction would, and deletes
// it. If only the delete succeeds, the answer is Accepted with the code DisruptionUnmarked.
func (c *Client) deleteAsDisruption(ctx context.Context, stop machine.Stop) machine.Answer {
	marking, cancel := context.WithTimeout(ctx, disruptionTimeout)
	defer cancel()
	marked := make(chan error, 1)
	go func() {
		marked <- c.setDisruptionTarget(marking, stop)
		cancel()
	}()
	task.Sleep(marking, disruptionHeadStart)

	answer := answerOf(c.remove(ctx, deleteOptions(stop), podPath(stop)))
	if answer.Kind != machine.Accepted {
		return answer
	}
	if failure := answerOf(<-marked); failure.Kind != machine.Accepted && failure.Kind != machine.NotFound {
		answer.Code, answer.Detail = problem.DisruptionUnmarked, failure.Detail
	}
	return answer
}

// setDisruptionTarget leaves alone a pod that has finished, since nothing disrupted it.
func (c *Client) setDisruptionTarget(ctx context.Context, stop machine.Stop) error {
	pod, err := c.readPod(ctx, stop)
	if pod == nil || string(pod.UID) != stop.UID || podOf(pod).Finished || slices.ContainsFunc(pod.Status.Conditions, isDisruptionTarget) {
		return err
	}
	// The UID cannot be changed, so the patch fails on another pod of the same name.
	body, err := json.Marshal(podStatusPatch{
		Metadata: metav1.ObjectMeta{UID: pod.UID},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
			Reason: "DeletionByBowout", Message: "bowout: deleting the pod to drain its node",
		}}},
	})
	if err != nil {
		return err
	}
	return c.do(ctx, nil, func(conn *connection) *rest.Request {
		return conn.request(http.MethodPatch, podPath(stop), "status").SetHeader("Content-Type", string(types.StrategicMergePatchType)).Body(body)
	})
}

// podStatusPatch is a Pod without the spec, whose empty list of containers would delete them.
type podStatusPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   corev1.PodStatus  `json:"status"`
}

func isDisruptionTarget(c corev1.PodCondition) bool {
	return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
}
