package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/machine"
	"bowout/internal/problem"
)

// A slot is a Lease that exists while it is held. Creating it decides who gets
// it, and its Node owns it, so that the garbage collector frees it with the Node.
const (
	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	slotLabel  = "bowout.dev/slot"
	// slotWait bounds one wait for a change, in case the watch misses it.
	slotWait = time.Minute
)

func slots() source { return source{path: leasesPath, labels: slotLabel} }

// TakeSlot takes a free slot, or names the holders. If take.Full is set it only
// waits until the holders are other than those.
func (c *Client) TakeSlot(ctx context.Context, take machine.TakeSlot) machine.SlotAnswered {
	node, leases, err := c.listSlots(ctx)
	if err != nil {
		return c.slotProblem(err)
	}
	var holders, taken []string
	for i := range leases.Items {
		lease := &leases.Items[i]
		// A slot from before the Node was registered anew is about to be collected.
		if holderOf(lease) == node && slices.ContainsFunc(lease.OwnerReferences, func(o metav1.OwnerReference) bool {
			return string(o.UID) == take.NodeUID
		}) {
			return machine.SlotAnswered{Held: true}
		}
		holders, taken = append(holders, holderOf(lease)), append(taken, lease.Name)
	}
	if take.Full != nil {
		if slices.Equal(holders, take.Full) {
			waiting, changed := context.WithTimeout(ctx, slotWait)
			defer changed()
			if err := c.watch(waiting, slots(), leases.ResourceVersion, func(watch.Event) { changed() }); waiting.Err() == nil {
				return c.slotProblem(err)
			}
		}
		return machine.SlotAnswered{}
	}
	// Slots beyond the limit count too: the limit may just have been lowered.
	if len(holders) >= c.options.Slots {
		return machine.SlotAnswered{Holders: holders}
	}
	name := ""
	for i := 0; name == "" || slices.Contains(taken, name); i++ {
		name = "bowout-slot-" + strconv.Itoa(i)
	}
	err = c.post(ctx, newSlot(name, node, take.NodeUID), nil, leasesPath)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return c.slotProblem(fmt.Errorf("create Lease kube-system/%s: %w", name, err))
	}
	return machine.SlotAnswered{Held: err == nil}
}

// FreeSlot gives back every slot that the node holds.
func (c *Client) FreeSlot(ctx context.Context) machine.SlotAnswered {
	node, leases, err := c.listSlots(ctx)
	if err != nil {
		return c.slotProblem(err)
	}
	for i := range leases.Items {
		lease := &leases.Items[i]
		if holderOf(lease) != node {
			continue
		}
		err := c.remove(ctx, metav1.NewPreconditionDeleteOptions(string(lease.UID)), leasesPath, lease.Name)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return c.slotProblem(fmt.Errorf("delete Lease kube-system/%s: %w", lease.Name, err))
		}
	}
	return machine.SlotAnswered{}
}

func (c *Client) listSlots(ctx context.Context) (node string, leases coordinationv1.LeaseList, err error) {
	if node, err = c.nodeName(ctx); err != nil {
		return "", leases, err
	}
	if err := c.do(ctx, &leases, slots().request); err != nil {
		return "", leases, fmt.Errorf("list Leases in kube-system: %w", err)
	}
	return node, leases, nil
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

// slotProblem blames the credentials only if authorization refused, or NodeRestriction a kubelet.
func (c *Client) slotProblem(err error) machine.SlotAnswered {
	answer, identity := answerOf(err), c.knownIdentity()
	restricted := identity != nil && identity.Kubelet && answer.Code == problem.AdmissionDenied && !byAdmission(answer.Detail)
	if answer.Code == problem.APIForbidden || restricted {
		return machine.SlotAnswered{Denied: true, Problem: "the credentials may not manage Leases in kube-system, and a kubelet's never can; " +
			"give the agent credentials of its own with the RBAC in unit-rbac.yaml, or run it as the DaemonSet"}
	}
	return machine.SlotAnswered{Problem: errorText(err)}
}
