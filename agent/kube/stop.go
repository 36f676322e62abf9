package kube

import (
	"context"
	"net/http"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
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
