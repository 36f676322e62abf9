package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/kube/conn"
)

// A slot's Lease exists while it is held. Creating it decides who gets it, and
// its Node owns it, so that the garbage collector frees it with the Node.
const (
	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	slotLabel  = "bowout.dev/slot"
)

func slotLeaseSource() conn.Request { return conn.Get(leasesPath).With(byLabel, slotLabel) }

// slotLeases is one list of the Leases.
type slotLeases struct {
	// listed is false if the credentials may not list them.
	listed  bool
	version string
	items   []coordinationv1.Lease
}

func (c *Client) listSlotLeases(ctx context.Context) (slotLeases, error) {
	var list coordinationv1.LeaseList
	if err := c.api.Do(ctx, slotLeaseSource(), &list); c.credentialsRefused(err) {
		return slotLeases{}, nil
	} else if err != nil {
		return slotLeases{}, fmt.Errorf("list Leases in kube-system: %w", err)
	}
	return slotLeases{listed: true, version: list.ResourceVersion, items: list.Items}, nil
}

// holders names those that have a Lease, and says apart whether a Node has. A Lease
// from before that Node was registered anew is another's, until it is collected.
func (l slotLeases) holders(node, uid string) (others []string, own bool) {
	for i := range l.items {
		lease := &l.items[i]
		owned := slices.ContainsFunc(lease.OwnerReferences, func(o metav1.OwnerReference) bool { return string(o.UID) == uid })
		if owned && holderOf(lease) == node {
			own = true
		} else {
			others = append(others, holderOf(lease))
		}
	}
	return others, own
}

// createSlotLease takes the first name that was free in a list, so that racers collide.
func (c *Client) createSlotLease(ctx context.Context, leases slotLeases, node, uid string) error {
	name := ""
	taken := func(lease coordinationv1.Lease) bool { return lease.Name == name }
	for i := 0; name == "" || slices.ContainsFunc(leases.items, taken); i++ {
		name = "bowout-slot-" + strconv.Itoa(i)
	}
	if err := c.post(ctx, newSlot(name, node, uid), leasesPath); err != nil {
		return fmt.Errorf("create Lease kube-system/%s: %w", name, err)
	}
	return nil
}

// deleteSlotLeases deletes all of a node's. It reports false if the credentials may not list them.
func (c *Client) deleteSlotLeases(ctx context.Context, node string) (listed bool, err error) {
	leases, err := c.listSlotLeases(ctx)
	for i := range leases.items {
		lease := &leases.items[i]
		if holderOf(lease) != node {
			continue
		}
		err := c.remove(ctx, metav1.NewPreconditionDeleteOptions(string(lease.UID)), leasesPath, lease.Name)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return true, fmt.Errorf("delete Lease kube-system/%s: %w", lease.Name, err)
		}
	}
	return leases.listed, err
}

func newSlot(name, node, uid string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{slotLabel: "condition"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(uid)}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node, AcquireTime: new(metav1.NowMicro())},
	}
}

func holderOf(lease *coordinationv1.Lease) string {
	if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
		return *holder
	}
	return "Lease " + lease.Name
}
