package kube

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// WholeCluster lists the Nodes that a selector matches, and all that a plan for them
// needs. Each kind is listed once, in pages. Only Nodes and pods are indispensable.
func (c *Client) WholeCluster(ctx context.Context, selector string) (cluster model.Listing, err error) {
	if cluster.Nodes, err = c.selectedNodes(ctx, selector); err != nil || len(cluster.Nodes) == 0 {
		return cluster, err
	}
	cluster.OnlyNode = len(cluster.Nodes) == 1 && (selector == "" || c.OnlyNode(ctx))
	cluster.Claims, cluster.Recreates = map[model.ObjectName]model.VolumeClaim{}, map[model.ObjectName]bool{}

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
	if err := eachPage(ctx, c, "Services", conn.Get("/api/v1/services"), func(page *corev1.ServiceList) {
		for i := range page.Items {
			s := &page.Items[i]
			cluster.Services = append(cluster.Services, model.Service{
				Namespace: s.Namespace, Name: s.Name, Selector: s.Spec.Selector,
				Local: s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal, RoutesUnready: s.Spec.PublishNotReadyAddresses,
			})
		}
	}); err != nil {
		return err
	}
	if err := eachItem(ctx, c, conn.Get("/apis/apps/v1/deployments"), pageSize, func(d *deploymentStrategy) {
		cluster.Recreates[d.Metadata] = d.recreates()
	}); err != nil {
		return listError("Deployments", err)
	}
	err := eachItem(ctx, c, conn.Get("/api/v1/persistentvolumeclaims"), pageSize, func(claim *corev1.PersistentVolumeClaim) {
		cluster.Claims[model.ObjectName{Namespace: claim.Namespace, Name: claim.Name}] = claimOf(claim)
	})
	return listError("PersistentVolumeClaims", err)
}

// deploymentStrategy is the part of a Deployment that bowout reads.
type deploymentStrategy struct {
	Metadata model.ObjectName
	Spec     struct{ Strategy struct{ Type string } }
}

func (d *deploymentStrategy) recreates() bool { return d.Spec.Strategy.Type == "Recreate" }

func claimOf(c *corev1.PersistentVolumeClaim) model.VolumeClaim {
	claim := model.VolumeClaim{OneNode: !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(c.Spec.AccessModes, corev1.ReadOnlyMany)}
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil {
		claim.OwnerUID = string(owner.UID)
	}
	return claim
}
