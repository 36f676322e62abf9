package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/problem"
	"bowout/agent/task"
)

// Stop evicts or gracefully deletes a pod, and no other that has taken its name.
// With stop.Confirm it only asks whether the pod is terminating.
func (c *Client) Stop(ctx context.Context, stop pass.Stop) pass.Answer {
	var answer pass.Answer
	switch {
	case stop.Confirm:
		return c.confirm(ctx, stop)
	case stop.Delete && stop.DryRun:
		return conn.AnswerOf(c.remove(ctx, deleteOptions(stop), podPath(stop)))
	case stop.Delete:
		answer = c.deleteAsDisruption(ctx, stop)
	default:
		answer = c.evict(ctx, stop)
	}
	if answer.Kind == pass.Accepted && stop.AsksRoom {
		answer.Budget, answer.Room = c.room(ctx, stop)
	}
	if answer.Kind == pass.NotFound {
		return c.checkNotFound(ctx, stop, answer)
	}
	return answer
}

// evict takes any webhook's refusal for a request to wait. Operators choose their
// status codes freely: KubeVirt's is 429, and Strimzi's 500.
func (c *Client) evict(ctx context.Context, stop pass.Stop) pass.Answer {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: stop.Namespace, Name: stop.Name}, DeleteOptions: deleteOptions(stop)}
	request := conn.Request{Verb: http.MethodPost, Path: path.Join(podPath(stop), "eviction"), Object: eviction}
	answer := conn.AnswerOf(c.api.Do(ctx, withDryRun(request, eviction.DeleteOptions), nil))
	if answer.Kind != pass.Unreachable && conn.ByWebhook(answer.Detail) {
		answer.Kind, answer.Code = pass.Deferred, ""
	}
	return answer
}

// room answers pass.Stop.AsksRoom.
func (c *Client) room(ctx context.Context, stop pass.Stop) (budget string, room int) {
	budgets, err := c.Budgets(ctx, stop.Namespace)
	if err != nil {
		return "", 0
	}
	if len(budgets) == 0 {
		return "", pass.NoBudget
	}
	pod, err := c.readPod(ctx, stop)
	if pod == nil || err != nil {
		return "", 0
	}
	for _, b := range budgets {
		if b.Selects(pod.Labels) {
			return b.Name, b.Allowed
		}
	}
	return "", pass.NoBudget
}

func podPath(stop pass.Stop) string {
	return path.Join(namespacesPath, stop.Namespace, "pods", stop.Name)
}

func deleteOptions(stop pass.Stop) *metav1.DeleteOptions {
	options := metav1.NewPreconditionDeleteOptions(stop.UID)
	options.GracePeriodSeconds = new(int64(stop.Grace / time.Second))
	if stop.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

func (c *Client) confirm(ctx context.Context, stop pass.Stop) pass.Answer {
	switch pod, err := c.readPod(ctx, stop); {
	case err != nil:
		return conn.AnswerOf(err)
	case pod == nil:
		return pass.Answer{Kind: pass.NotFound}
	case string(pod.UID) != stop.UID:
		return pass.Answer{Kind: pass.Replaced}
	case pod.DeletionTimestamp == nil:
		return pass.Answer{Kind: pass.NotStopping, Detail: "the eviction was accepted, but the pod has no deletion timestamp"}
	}
	return pass.Answer{Kind: pass.Accepted}
}

// checkNotFound checks a 404. A kubelet's requests are admitted from a cache, which
// lacks a pod that is new, and every pod just after the API server has started.
func (c *Client) checkNotFound(ctx context.Context, stop pass.Stop, notFound pass.Answer) pass.Answer {
	if !c.isKubelet() {
		return notFound
	}
	switch pod, err := c.readPod(ctx, stop); {
	case err != nil:
		return pass.Answer{Kind: pass.ServerError, Detail: "it answered 404, which could not be checked: " + conn.ErrorText(err)}
	case pod != nil && string(pod.UID) == stop.UID:
		return pass.Answer{Kind: pass.ServerError, Detail: "it answered 404, but still lists the pod"}
	}
	return notFound
}

// readPod reads consistently the pod of that name on this node, or nil if there is none.
// It lists, since a kubelet's get is authorized from a cache and the chart grants no get.
// A list of one name in one namespace costs etcd a single key.
func (c *Client) readPod(ctx context.Context, stop pass.Stop) (*corev1.Pod, error) {
	node, err := c.nodeName(ctx)
	if err != nil {
		return nil, err
	}
	named := conn.Get(namespacesPath, stop.Namespace, "pods").With(byField, boundTo(node)+",metadata.name="+stop.Name)
	var list corev1.PodList
	if err := c.api.Do(ctx, named, &list); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// DryRunStop asks how the API server would answer an eviction or a delete, and changes nothing.
func (c *Client) DryRunStop(ctx context.Context, stop pass.Stop) pass.Answer {
	stop.DryRun = true
	return c.Stop(ctx, stop)
}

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
