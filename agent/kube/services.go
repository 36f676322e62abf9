package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
)

// endpointPoll is how often a Service's endpoints are read. A kubelet's credentials may get them, but not watch them.
const endpointPoll = 250 * time.Millisecond

// FindServices finds the Services that select each pod, and whether it can be replaced while it lives.
func (c *Client) FindServices(ctx context.Context, find pass.FindServices) (found pass.ServicesFound) {
	var services corev1.ServiceList
	err := c.api.Do(ctx, fromCache(conn.Get(namespacesPath, find.Namespace, "services")), &services)
	if err != nil {
		found.Failure = problem.Warn(problem.ServicesUnknown, "cannot list the Services in "+find.Namespace+": "+conn.ErrorText(err), "`bowout check` lists what the credentials need")
	}
	recreates := map[string]bool{}
	for i := range find.Pods {
		pod := &find.Pods[i]
		backend := pass.Backend{UID: pod.UID}
		for j := range services.Items {
			if spec := &services.Items[j].Spec; len(spec.Selector) > 0 && labels.SelectorFromValidatedSet(spec.Selector).Matches(labels.Set(pod.Labels)) {
				backend.Services = append(backend.Services, services.Items[j].Name)
				backend.Local = backend.Local || spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
			}
		}
		if len(backend.Services) > 0 {
			backend.NoReplacement = c.whyNoReplacement(ctx, pod, recreates)
		}
		found.Pods = append(found.Pods, backend)
	}
	return found
}

// whyNoReplacement takes whatever it cannot read for no obstacle. recreates caches the answer for each owner.
func (c *Client) whyNoReplacement(ctx context.Context, pod *model.Pod, recreates map[string]bool) string {
	return pod.ReplacementObstacle(func(name string) model.VolumeClaim {
		var claim corev1.PersistentVolumeClaim
		if c.get(ctx, &claim, namespacesPath, pod.Namespace, "persistentvolumeclaims", name) != nil {
			return model.VolumeClaim{}
		}
		return claimOf(&claim)
	}, func(deployment string) bool {
		if _, known := recreates[pod.Owner.UID]; !known {
			recreates[pod.Owner.UID] = c.recreates(ctx, pod.Namespace, deployment)
		}
		return recreates[pod.Owner.UID]
	})
}

func (c *Client) recreates(ctx context.Context, namespace, name string) bool {
	if identity := c.identity.Load(); identity == nil || identity.Kubelet {
		return false
	}
	var deployment deploymentStrategy
	err := conn.DoJSON(ctx, c.api, conn.Get("/apis/apps/v1/namespaces", namespace, "deployments", name), &deployment)
	return err == nil && deployment.recreates()
}

// AwaitEndpoint returns once a Service has a ready endpoint on another node, or ctx ends.
func (c *Client) AwaitEndpoint(ctx context.Context, await pass.AwaitEndpoint) {
	for ctx.Err() == nil {
		ready, err := c.ReadyElsewhere(ctx, await)
		switch {
		case ready:
			return
		case err != nil:
			task.Sleep(ctx, conn.RetryDelay(err, 3, true))
		default:
			task.Sleep(ctx, endpointPoll)
		}
	}
}

// ReadyElsewhere reports whether a Service has a ready endpoint on another node.
// It reads the deprecated Endpoints, since a kubelet's credentials may not list EndpointSlices.
func (c *Client) ReadyElsewhere(ctx context.Context, await pass.AwaitEndpoint) (bool, error) {
	node, err := c.nodeName(ctx)
	if err != nil {
		return false, err
	}
	var endpoints corev1.Endpoints //nolint:staticcheck // see above
	if err := c.get(ctx, &endpoints, namespacesPath, await.Namespace, "endpoints", await.Service); err != nil {
		return false, err
	}
	for _, subset := range endpoints.Subsets {
		if slices.ContainsFunc(subset.Addresses, func(a corev1.EndpointAddress) bool { return a.NodeName != nil && *a.NodeName != node }) {
			return true, nil
		}
	}
	return false, nil
}

// deploymentStrategy is the part of a Deployment that bowout reads.
type deploymentStrategy struct {
	Metadata model.ObjectName
	Spec     struct{ Strategy struct{ Type string } }
}

func (d *deploymentStrategy) recreates() bool { return d.Spec.Strategy.Type == "Recreate" }
