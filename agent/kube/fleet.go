package kube

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// ListFleet lists every Node with its labels, and returns the version from which to watch them.
func (c *Client) ListFleet(ctx context.Context) (nodes []model.LabelledNode, version string, err error) {
	nodes = []model.LabelledNode{}
	err = eachPage(ctx, c, "the Nodes", conn.Get(nodesPath), func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes = append(nodes, labelledNode(&page.Items[i]))
		}
		version = page.ResourceVersion
	})
	return nodes, version, err
}

// WatchFleet reports each change after a version until ctx ends. It outlasts
// any failure, since a rollout may well reboot the API server's own node.
func (c *Client) WatchFleet(ctx context.Context, version string, report func(model.NodeChange)) {
	c.api.ListAndWatch(ctx, conn.Background, func(ctx context.Context) (listed bool, err error) {
		defer func() { version = "" }() // every session but the first relists
		if version == "" {
			var nodes []model.LabelledNode
			if nodes, version, err = c.ListFleet(ctx); err != nil {
				return false, err
			}
			report(model.NodeChange{List: nodes})
		}
		return true, c.api.Watch(ctx, conn.Get(nodesPath), version, func(event watch.Event) {
			if n, ok := event.Object.(*corev1.Node); ok && event.Type == watch.Deleted {
				report(model.NodeChange{Gone: n.Name})
			} else if ok {
				report(model.NodeChange{Seen: labelledNode(n)})
			}
		})
	}, func(err error) { report(model.NodeChange{Lost: err}) })
}

// Nodes lists every Node, a page at a time, so that a large fleet is never held whole.
func (c *Client) Nodes(ctx context.Context) ([]*model.Node, error) { return c.selectedNodes(ctx, "") }

func (c *Client) selectedNodes(ctx context.Context, selector string) (nodes []*model.Node, err error) {
	err = eachPage(ctx, c, "the Nodes", conn.Get(nodesPath).With(byLabel, selector), func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes = append(nodes, nodeOf(&page.Items[i]))
		}
	})
	return nodes, err
}

// acceptMetadata spares the server each Node's status, which lists its images.
const acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// NodeNames lists the Nodes that a label selector picks, in order of their names. A pageSize of 0 is no limit.
func (c *Client) NodeNames(ctx context.Context, selector string, pageSize int64) (names []string, err error) {
	list := conn.Get(nodesPath).With(byLabel, selector)
	list.Accept = acceptMetadata
	err = eachItem(ctx, c, list, pageSize, func(n *metav1.PartialObjectMetadata) { names = append(names, n.Name) })
	if conn.AnswerOf(err).Code == problem.APIForbidden {
		return nil, problem.Wrap(problem.RightsMissing, errors.New("these credentials may not list the Nodes"), "use an administrator's")
	}
	if err != nil {
		return nil, listError("the Nodes", err)
	}
	return names, nil
}

// OnlyNode reports whether the cluster is known to have no other Node.
func (c *Client) OnlyNode(ctx context.Context) bool {
	var list corev1.NodeList
	err := c.api.Do(ctx, conn.Get(nodesPath).With("limit", "2"), &list)
	return err == nil && len(list.Items) == 1 && list.Continue == ""
}

// WholeCluster lists the Nodes that a selector matches, and all that a plan for them needs.
func (c *Client) WholeCluster(ctx context.Context, selector string) (model.Listing, error) {
	nodes, err := c.selectedNodes(ctx, selector)
	if err != nil || len(nodes) == 0 {
		return model.Listing{}, err
	}
	cluster, err := c.Workloads(ctx)
	cluster.Nodes, cluster.OnlyNode = nodes, len(nodes) == 1 && (selector == "" || c.OnlyNode(ctx))
	return cluster, err
}

// Workloads is a listing but for its Nodes. Each kind is listed once, in pages. Only the pods are indispensable.
func (c *Client) Workloads(ctx context.Context) (cluster model.Listing, err error) {
	cluster.Claims, cluster.Strategies = map[model.ObjectName]model.VolumeClaim{}, map[model.ObjectName]model.Strategy{}

	// Each list fills fields of its own.
	var lists sync.WaitGroup
	lists.Go(func() { cluster.BudgetsUnknown = c.allBudgets(ctx, &cluster) })
	lists.Go(func() { cluster.ServicesUnknown = c.allServices(ctx, &cluster) })
	// Pods on other nodes count too, since they may serve the same Services.
	err = eachPage(ctx, c, "the pods of all namespaces", conn.Get(podsPath), func(page *corev1.PodList) {
		for i := range page.Items {
			cluster.Pods = append(cluster.Pods, podOf(&page.Items[i]))
		}
	})
	lists.Wait()
	return cluster, err
}

func (c *Client) allBudgets(ctx context.Context, cluster *model.Listing) error {
	return eachPage(ctx, c, "disruption budgets", conn.Get("/apis/policy/v1/poddisruptionbudgets"), func(page *policyv1.PodDisruptionBudgetList) {
		for i := range page.Items {
			cluster.Budgets = append(cluster.Budgets, budgetOf(&page.Items[i]))
		}
	})
}

// allServices also lists what would keep a replacement from serving in a pod's place.
func (c *Client) allServices(ctx context.Context, cluster *model.Listing) error {
	if err := eachPage(ctx, c, "Services", conn.Get(servicesPath), func(page *corev1.ServiceList) {
		for i := range page.Items {
			cluster.Services = append(cluster.Services, serviceOf(&page.Items[i]))
		}
	}); err != nil {
		return err
	}
	if err := eachItem(ctx, c, conn.Get("/apis/apps/v1/deployments"), pageSize, func(d *deploymentStrategy) {
		cluster.Strategies[d.Metadata] = d.strategy()
	}); err != nil {
		return listError("Deployments", err)
	}
	err := eachItem(ctx, c, conn.Get("/api/v1/persistentvolumeclaims"), pageSize, func(claim *corev1.PersistentVolumeClaim) {
		cluster.Claims[model.ObjectName{Namespace: claim.Namespace, Name: claim.Name}] = claimOf(claim)
	})
	return listError("PersistentVolumeClaims", err)
}
