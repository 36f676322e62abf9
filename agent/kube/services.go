package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
)

const servicesPath = "/api/v1/services"

// endpointPoll is how often a Service's endpoints are read. A kubelet's credentials may get them, but not watch them.
const endpointPoll = 250 * time.Millisecond

func serviceOf(s *corev1.Service) model.Service {
	spec := &s.Spec
	service := model.Service{
		Namespace: s.Namespace, Name: s.Name,
		Local: spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal, Balanced: spec.Type == corev1.ServiceTypeLoadBalancer,
	}
	// The first never lists a pod, and the second goes on listing one that is terminating.
	if spec.Type != corev1.ServiceTypeExternalName && !spec.PublishNotReadyAddresses {
		service.Selector = spec.Selector
	}
	if !slices.ContainsFunc(spec.Ports, func(port corev1.ServicePort) bool { return port.TargetPort.Type == intstr.Int }) {
		for _, port := range spec.Ports {
			service.PortNames = append(service.PortNames, port.TargetPort.StrVal)
		}
	}
	return service
}

// FindServices finds the Services that route to each pod, and what else could serve them.
func (c *Client) FindServices(ctx context.Context, find pass.FindServices) (found pass.ServicesFound) {
	unread := func(what string, err error) problem.Problem {
		return problem.Warn(problem.ServicesUnknown, "cannot "+what+" in "+find.Namespace+": "+conn.ErrorText(err), "`bowout check` lists what the credentials need")
	}
	var list corev1.ServiceList
	if err := c.api.Do(ctx, fromCache(conn.Get(namespacesPath, find.Namespace, "services")), &list); err != nil {
		for i := range find.Pods {
			found.Pods = append(found.Pods, model.UnreadBackend(&find.Pods[i]))
		}
		found.Failure = unread("list the Services", err)
		return found
	}

	routes, failures := make([][]*model.Service, len(find.Pods)), make([]error, len(list.Items))
	var reads sync.WaitGroup
	for j := range list.Items {
		service, routed := serviceOf(&list.Items[j]), false
		for i := range find.Pods {
			if service.Routes(&find.Pods[i]) {
				routes[i], routed = append(routes[i], &service), true
			}
		}
		if routed {
			reads.Go(func() { failures[j] = c.readEndpoints(ctx, &service) })
		}
	}
	var budgets []model.Budget
	budgetsRead := false
	// They matter only where one pod may be kept waiting for another.
	if slices.ContainsFunc(routes, func(services []*model.Service) bool { return len(services) > 0 }) || slices.ContainsFunc(find.Pods, func(pod model.Pod) bool { return pod.SignalledLate() }) {
		var err error
		budgets, err = c.Budgets(ctx, find.Namespace)
		budgetsRead = err == nil
	}
	reads.Wait()
	if err := cmp.Or(failures...); err != nil {
		found.Failure = unread("read the endpoints of a Service", err)
	}

	found.Pods = make([]model.Backend, len(find.Pods))
	for i := range find.Pods {
		reads.Go(func() {
			pod := &find.Pods[i]
			found.Pods[i] = model.BackendOf(pod, routes[i], c.objects(ctx, find.Namespace))
			found.Pods[i].Unbudgeted = budgetsRead && !slices.ContainsFunc(budgets, func(b model.Budget) bool { return b.Selects(pod.Labels) })
		})
	}
	reads.Wait()
	return found
}

// objects reads them from the API server. A claim that cannot be read is no obstacle, and such a strategy is empty.
func (c *Client) objects(ctx context.Context, namespace string) model.Objects {
	return model.Objects{
		Claim: func(name string) model.VolumeClaim {
			var claim corev1.PersistentVolumeClaim
			if c.get(ctx, &claim, namespacesPath, namespace, "persistentvolumeclaims", name) != nil {
				return model.VolumeClaim{}
			}
			return claimOf(&claim)
		},
		Strategy: func(name string) model.Strategy {
			var deployment deploymentStrategy
			if conn.DoJSON(ctx, c.api, conn.Get("/apis/apps/v1/namespaces", namespace, "deployments", name), &deployment) != nil {
				return ""
			}
			return deployment.strategy()
		},
	}
}

// FollowEndpoints reports each change in where a Service's requests go, until ctx ends.
func (c *Client) FollowEndpoints(ctx context.Context, follow pass.FollowEndpoints, report func(pass.Event)) {
	node, _ := c.nodeName(ctx) // known since the drain began
	for last := (pass.EndpointsSeen{}); ; {
		service, wait := model.Service{Namespace: follow.Namespace, Name: follow.Service}, endpointPoll
		err := c.readEndpoints(ctx, &service)
		seen := pass.EndpointsSeen{Service: follow, Elsewhere: service.ServedElsewhere(node)}
		for _, endpoint := range service.Endpoints {
			if endpoint.Ready && endpoint.Node == node {
				seen.Here = append(seen.Here, endpoint.Pod)
			}
		}
		if err != nil {
			seen.Here, wait = last.Here, conn.RetryDelay(err, 3, true)
		} else if seen.Elsewhere && len(seen.Here) == 0 {
			wait *= 2
		}
		if changed := seen.Elsewhere != last.Elsewhere || !slices.Equal(seen.Here, last.Here); changed && ctx.Err() == nil {
			report(seen)
		}
		if last = seen; !task.Sleep(ctx, wait) {
			return
		}
	}
}

// readEndpoints reads the deprecated Endpoints, since a kubelet's credentials may not list EndpointSlices.
func (c *Client) readEndpoints(ctx context.Context, service *model.Service) error {
	var endpoints corev1.Endpoints //nolint:staticcheck // see above
	err := c.get(ctx, &endpoints, namespacesPath, service.Namespace, "endpoints", service.Name)
	service.Unread = err != nil
	for _, subset := range endpoints.Subsets {
		for i, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
			if address.TargetRef != nil && address.NodeName != nil {
				service.Endpoints = append(service.Endpoints, model.Endpoint{Pod: address.TargetRef.Name, Node: *address.NodeName, Ready: i < len(subset.Addresses)})
			}
		}
	}
	return err
}

// HasBalancer reports whether the cluster has a Service of type LoadBalancer.
func (c *Client) HasBalancer(ctx context.Context) (found bool, err error) {
	search := func(list conn.Request) error {
		return eachPage(ctx, c, "Services", list, func(page *corev1.ServiceList) {
			found = found || slices.ContainsFunc(page.Items, func(s corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer })
		})
	}
	// Kubernetes selects by type only from 1.31.
	if err = search(conn.Get(servicesPath).With(byField, "spec.type=LoadBalancer")); apierrors.IsBadRequest(err) {
		err = search(conn.Get(servicesPath))
	}
	return found, err
}

// deploymentStrategy is the part of a Deployment that bowout reads.
type deploymentStrategy struct {
	Metadata model.ObjectName
	Spec     struct {
		Strategy struct {
			Type          model.Strategy
			RollingUpdate struct{ MaxSurge *intstr.IntOrString }
		}
	}
}

func (d *deploymentStrategy) strategy() model.Strategy {
	strategy := d.Spec.Strategy
	if surge := strategy.RollingUpdate.MaxSurge; surge != nil && strings.TrimSuffix(surge.String(), "%") == "0" {
		return model.NoSurge
	}
	return strategy.Type
}
