package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func labelledNode(n *corev1.Node) model.LabelledNode {
	return model.LabelledNode{Node: nodeOf(n), Labels: n.Labels}
}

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

// WriteOrders changes the marks that an operator writes: the request, the pauses, and a
// claim that is released. If the Node is no longer as in from, nothing is written, and the
// error wraps ErrNodeChanged. Either way it returns the Node as it is now, if that is known.
func (c *Client) WriteOrders(ctx context.Context, from *model.Node, to model.TurnMarks) (model.LabelledNode, error) {
	current, err := c.changeNode(ctx, from, func(from *model.Node) *patch { return ordersPatch(from, to) })
	if err == nil {
		return current, nil
	}
	deleted := apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
	if replaced := current.Node != nil && current.UID != from.UID; deleted || replaced {
		return model.LabelledNode{}, problem.Wrap(problem.NodeMissing, fmt.Errorf("the Node %s was deleted", from.Name), "")
	}
	return current, fmt.Errorf("write to Node %s: %w", from.Name, err)
}

func ordersPatch(from *model.Node, to model.TurnMarks) *patch {
	p := newPatch(from.UID, from.Shape)
	if from.Turn.Turn != to.Turn {
		p.annotations.expect(model.SlotKey, from.Turn.Slot) // it decides what becomes of the label
		p.labels.change(model.TurnLabel, from.Turn.Turn, to.Turn)
	}
	p.annotations.change(model.RebootRequestKey, from.Turn.Request, to.Request)
	p.annotations.toggle(model.PausedKey, from.Turn.Paused, to.Paused)
	p.annotations.toggle(model.FleetPausedKey, from.Turn.FleetPaused, to.FleetPaused)
	return p
}

// CanReadFleet asks whether the credentials may list and watch all Nodes, and not only their own.
func (c *Client) CanReadFleet(ctx context.Context) (bool, error) {
	for _, verb := range []string{"list", "watch"} {
		if allowed, err := c.allows(ctx, access{Verb: verb, Resource: "nodes"}); !allowed {
			return false, err
		}
	}
	return true, nil
}
