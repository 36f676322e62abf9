package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/machine"
)

// Stop evicts or gracefully deletes a pod, and no other that has taken its name.
func (c *Client) Stop(ctx context.Context, stop machine.Stop) machine.Answer {
	options := metav1.NewPreconditionDeleteOptions(stop.UID)
	options.GracePeriodSeconds = new(int64(stop.Grace / time.Second))
	path := []string{namespacesPath, stop.Namespace, "pods", stop.Name}
	var answer machine.Answer
	if stop.Delete {
		answer = answerOf(c.remove(ctx, options, path...))
	} else {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: stop.Namespace, Name: stop.Name}, DeleteOptions: options}
		answer = answerOf(c.post(ctx, eviction, nil, append(path, "eviction")...))
	}
	if answer.Kind == machine.NotFound && c.podStillExists(ctx, stop) {
		return machine.Answer{Kind: machine.ServerError, Detail: "it has not yet heard of this pod"}
	}
	return answer
}

// podStillExists checks a 404. A kubelet's requests are admitted from a cache, which
// lacks a pod that is new, and every pod just after the API server has started.
func (c *Client) podStillExists(ctx context.Context, stop machine.Stop) bool {
	identity := c.knownIdentity()
	if identity == nil || !identity.Kubelet {
		return false
	}
	named := podsOn(identity.Node)
	named.fields += ",metadata.namespace=" + stop.Namespace + ",metadata.name=" + stop.Name
	var list corev1.PodList
	return c.do(ctx, &list, named.request) != nil || len(list.Items) > 0 && string(list.Items[0].UID) == stop.UID
}
