package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
)

// Follow reports the Node and its pods until ctx ends.
func (c *Client) Follow(ctx context.Context, report func(pass.Event)) {
	var history podHistory
	session := func(ctx context.Context) (bool, error) { return c.follow(ctx, &history, report) }
	c.api.ListAndWatch(ctx, conn.OwnNode, session, func(err error) { report(clusterLost(err)) })
}

// follow is one session: it lists, and then watches until something fails.
func (c *Client) follow(ctx context.Context, history *podHistory, report func(pass.Event)) (listed bool, err error) {
	identity, err := c.Identity(ctx)
	if err != nil {
		return false, err
	}
	report(pass.Identified{Node: identity.Node, Kubelet: identity.Kubelet})

	// The Node comes first: its record says how to read the pods.
	own := nodeNamed(identity.Node)
	var nodes corev1.NodeList
	if err := c.api.Do(ctx, own, &nodes); err != nil {
		return false, fmt.Errorf("read Node %s: %w", identity.Node, err)
	}
	seen := pass.NodeSeen{Listed: true}
	if len(nodes.Items) > 0 {
		seen.Node = nodeOf(&nodes.Items[0])
	}
	report(seen)
	nodeVersion := nodes.ResourceVersion

	list, err := c.relistPods(ctx, history)
	if err != nil {
		return false, err
	}
	report(pass.PodsListed{Pods: list.pods})

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var watches sync.WaitGroup
	watches.Go(func() {
		fail(c.api.Watch(ctx, own, nodeVersion, func(event watch.Event) {
			if node, ok := event.Object.(*corev1.Node); ok && event.Type != watch.Deleted {
				seen := pass.NodeSeen{Node: nodeOf(node)}
				report(seen)
			} else if ok {
				report(pass.NodeSeen{})
			}
		}))
	})
	watches.Go(func() {
		fail(c.api.Watch(ctx, podsOn(identity.Node), list.version, func(event watch.Event) {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return
			}
			history.sawCached(pod.ResourceVersion)
			// The last state of a deleted pod may be the only one that has its exit codes.
			if event.Type != watch.Deleted || hasTerminatedContainer(pod) {
				report(pass.PodSeen{Pod: podOf(pod)})
			}
			if event.Type == watch.Deleted {
				report(pass.PodGone{UID: string(pod.UID)})
			}
		}))
	})
	// A kubelet's credentials have these rights by definition, and a command finds out by trying.
	if !identity.Kubelet && !c.options.Kubectl {
		watches.Go(func() { c.reviewRights(ctx, report) })
	}
	watches.Wait()
	return true, context.Cause(ctx)
}

func hasTerminatedContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(container corev1.ContainerStatus) bool { return container.State.Terminated != nil })
}
