package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// leaseOnly refuses a drain without a Lease if a Node counts slots by Leases alone,
// since neither of the two would see the other.
func leaseOnly(n *model.Node) error {
	const mayNot = "these credentials may not take a slot's Lease, and Node "
	record, _ := model.ParseRecord(n.Marks.Record)
	drained := model.Involves(record, func(t model.Traits) bool { return t.TakesSlot })
	switch {
	case model.RunsFirstRelease(n):
		return slotDeniedError(mayNot + n.Name + " has an agent of the first release, which counts only Leases; upgrade every agent")
	case drained && !slotClaimOf(n.Turn).exists():
		return slotDeniedError(mayNot + n.Name + " is drained for a condition with no claim that they can count; restore it, or wait for it to recover")
	}
	return nil
}

// findLeaseOnly reads every other Node, and returns the first refusal of leaseOnly.
func (c *Client) findLeaseOnly(ctx context.Context, own string) error {
	return followPages(conn.Get(nodesPath), fullPage, fullPage, func(request conn.Request) (string, error) {
		var page corev1.NodeList
		if err := c.api.Do(ctx, request, &page); err != nil {
			return "", fmt.Errorf("list the Nodes: %w", err)
		}
		for i := range page.Items {
			n := nodeOf(&page.Items[i])
			if refusal := leaseOnly(n); refusal != nil && n.Name != own {
				c.slots.leaseOnly.Store(new(n.Name))
				return "", refusal
			}
		}
		return page.Continue, nil
	})
}

// stillLeaseOnly reads only the Node that findLeaseOnly last found, so that a retry costs one small request.
func (c *Client) stillLeaseOnly(ctx context.Context) error {
	name := c.slots.leaseOnly.Load()
	if name == nil {
		return nil
	}
	var n corev1.Node
	if err := c.get(ctx, &n, nodesPath, *name); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("read Node %s: %w", *name, err)
	}
	refusal := leaseOnly(nodeOf(&n))
	if refusal == nil {
		c.slots.leaseOnly.Store(nil)
	}
	return refusal
}
