package kube

import (
	"context"
	"errors"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// WriteTurn changes the Node's turn marks in one patch, if they still are as the caller saw them.
func (c *Client) WriteTurn(ctx context.Context, write pass.WriteTurn) pass.TurnWritten {
	written, err := c.patchNode(ctx, write.From.Name, turnPatch(write))
	if err != nil {
		return pass.TurnWritten{For: write.For, Problem: conn.ErrorText(err)}
	}
	return pass.TurnWritten{For: write.For, Node: written.Node}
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
	return false, errors.New("remove the node's claim: " + written.Problem)
}

// turnPatch tests every mark that a step rests on, so that a write which was delayed changes nothing.
func turnPatch(write pass.WriteTurn) *patch {
	from, to := write.From.Turn, write.To
	p := newPatch(write.From.UID, write.From.Shape)

	p.annotations.expect(model.RebootStateKey, from.State)
	p.annotations.expect(model.SlotKey, from.Slot)
	p.annotations.expect(model.RebootRequestKey, from.Request)
	p.annotations.expect(model.PausedKey, string(from.Paused))
	p.annotations.expect(model.FleetPausedKey, string(from.FleetPaused))
	p.annotations.expect(model.ParkedKey, string(from.Parking))
	p.annotations.set(model.RebootStateKey, from.State, to.State)
	p.annotations.set(model.SlotKey, from.Slot, to.Slot)
	p.annotations.set(model.RebootRequestKey, from.Request, to.Request)

	p.labels.expect(model.TurnLabel, from.Turn)
	p.labels.set(model.TurnLabel, from.Turn, to.Turn)
	p.labels.change(model.QueueLabel, from.Queue, to.Queue)

	p.autoscalers(from, to)
	return p
}

func (p *patch) autoscalers(from, to model.TurnMarks) {
	for i, key := range model.AutoscalerKeys() {
		p.annotations.change(key, from.Autoscalers[i], to.Autoscalers[i])
	}
}
