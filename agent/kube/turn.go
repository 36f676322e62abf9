package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// WriteTurn changes the Node's turn marks in one patch, if they still are as the caller saw them.
func (c *Client) WriteTurn(ctx context.Context, write pass.WriteTurn) pass.TurnWritten {
	var node corev1.Node
	err := c.do(ctx, &node, func(conn *connection) *rest.Request {
		return conn.request(http.MethodPatch, nodesPath, write.From.Name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Body(turnPatch(write))
	})
	if err != nil {
		return pass.TurnWritten{Problem: errorText(err)}
	}
	return pass.TurnWritten{Node: nodeOf(&node)}
}

// ChangeTurn gives the Node the turn marks that change returns for it, and reports whether they differed.
func (c *Client) ChangeTurn(ctx context.Context, change func(model.TurnMarks) model.TurnMarks) (bool, error) {
	const tries = 5 // the agent may be writing too
	var written pass.TurnWritten
	for range tries {
		node, err := c.Node(ctx)
		if err != nil || change(node.Turn) == node.Turn {
			return false, err
		}
		if written = c.WriteTurn(ctx, pass.WriteTurn{From: *node, To: change(node.Turn)}); written.Problem == "" {
			return true, nil
		}
	}
	return false, errors.New("remove the node's turn: " + written.Problem)
}

// turnPatch tests every mark that a step rests on, so that a write which was delayed changes nothing.
func turnPatch(write pass.WriteTurn) []byte {
	from, to, shape := write.From.Turn, write.To, write.From.Shape
	var p patch
	p.op("test", "/metadata/uid", quote(write.From.UID))

	annotations := keys{patch: &p, path: "/metadata/annotations", exists: shape.HasAnnotations, blank: shape.Blank}
	annotations.expect(model.RebootStateKey, from.State)
	annotations.expect(model.SlotKey, from.Slot)
	annotations.expect(model.RebootRequestKey, from.Request)
	if !from.Paused {
		annotations.expect(model.PausedKey, "")
	}
	if !from.FleetPaused {
		annotations.expect(model.FleetPausedKey, "")
	}
	annotations.set(model.RebootStateKey, from.State, to.State)
	annotations.set(model.SlotKey, from.Slot, to.Slot)
	annotations.set(model.RebootRequestKey, from.Request, to.Request)

	labels := keys{patch: &p, path: "/metadata/labels", exists: shape.HasLabels, blank: shape.Blank}
	labels.expect(model.TurnLabel, from.Turn)
	labels.set(model.TurnLabel, from.Turn, to.Turn)
	labels.change(model.QueueLabel, from.Queue, to.Queue)

	text, _ := json.Marshal(p) // it holds only strings and valid JSON
	return text
}
