package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
)

func labelledNode(n *corev1.Node) model.LabelledNode {
	return model.LabelledNode{Node: nodeOf(n), Labels: n.Labels}
}

// ListFleet lists every Node with its labels, and returns the version from which to watch them.
func (c *Client) ListFleet(ctx context.Context) (nodes []model.LabelledNode, version string, err error) {
	nodes = []model.LabelledNode{}
	err = eachPage(ctx, c, "the Nodes", source{path: nodesPath}, func(page *corev1.NodeList) {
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
	for failures := 0; ; failures++ {
		began := time.Now()
		var err error
		if version == "" {
			var nodes []model.LabelledNode
			if nodes, version, err = c.ListFleet(ctx); err == nil {
				report(model.NodeChange{List: nodes})
			}
		}
		if err == nil {
			err = c.watch(ctx, source{path: nodesPath}, version, func(event watch.Event) {
				if n, ok := event.Object.(*corev1.Node); ok && event.Type == watch.Deleted {
					report(model.NodeChange{Gone: n.Name})
				} else if ok {
					report(model.NodeChange{Seen: labelledNode(n)})
				}
			})
		}
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errWatchEnded) {
			report(model.NodeChange{Lost: err})
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		version = ""
		task.Sleep(ctx, retryDelay(err, failures, false))
	}
}

// WriteOrders changes the marks that an operator writes: the request, the pauses, and a
// claim that is released. If the Node is no longer as in from, nothing is written, and the
// error wraps ErrNodeChanged. Either way it returns the Node as it is now, if that is known.
func (c *Client) WriteOrders(ctx context.Context, from *model.Node, to model.TurnMarks) (model.LabelledNode, error) {
	var object corev1.Node
	err := c.do(ctx, &object, func(conn *connection) *rest.Request {
		return conn.request(http.MethodPatch, nodesPath, from.Name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Body(ordersPatch(from, to))
	})
	if err == nil {
		return labelledNode(&object), nil
	}
	var current model.LabelledNode
	// A failed test and a policy's denial are both 422. The Node tells which it was.
	if apierrors.IsInvalid(err) && c.get(ctx, &object, nodesPath, from.Name) == nil {
		if current = labelledNode(&object); !slices.Equal(ordersPatch(from, to), ordersPatch(current.Node, to)) {
			err = ErrNodeChanged
		}
	}
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) || current.Node != nil && current.UID != from.UID {
		return model.LabelledNode{}, problem.Wrap(problem.NodeMissing, fmt.Errorf("the Node %s was deleted", from.Name), "")
	}
	return current, fmt.Errorf("write to Node %s: %w", from.Name, err)
}

func ordersPatch(from *model.Node, to model.TurnMarks) []byte {
	var p patch
	p.op("test", "/metadata/uid", quote(from.UID))
	labels := keys{patch: &p, path: "/metadata/labels", exists: from.Shape.HasLabels, blank: from.Shape.Blank}
	annotations := keys{patch: &p, path: "/metadata/annotations", exists: from.Shape.HasAnnotations, blank: from.Shape.Blank}
	if from.Turn.Turn != to.Turn {
		annotations.expect(model.SlotKey, from.Turn.Slot) // it decides what becomes of the label
		labels.change(model.TurnLabel, from.Turn.Turn, to.Turn)
	}
	annotations.change(model.RebootRequestKey, from.Turn.Request, to.Request)
	annotations.toggle(model.PausedKey, from.Turn.Paused, to.Paused)
	annotations.toggle(model.FleetPausedKey, from.Turn.FleetPaused, to.FleetPaused)
	text, _ := json.Marshal(p) // it holds only strings and valid JSON
	return text
}

// toggle sets or removes a key whose value does not matter.
func (k *keys) toggle(key string, from, to bool) {
	switch {
	case to && !from:
		k.change(key, "", "true")
	case from && !to:
		k.patch.op("remove", k.pathOf(key), nil)
	}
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
