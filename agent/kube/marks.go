package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	recordKey     = "bowout.dev/drain"
	holdKey       = "bowout.dev/hold"
	handledKey    = "bowout.dev/handled"
	unreadableKey = "bowout.dev/unreadable-drain"
	sealKey       = "bowout.dev/sealed"
	taintKey      = "bowout.dev/draining"
	excludeValue  = "true"
)

// Mark changes the Node's marks in one patch, if they still are as the caller saw them.
func (c *Client) Mark(ctx context.Context, mark pass.Mark) pass.Marked {
	current, err := c.changeNode(ctx, &mark.From, func(from *model.Node) *patch { return marksPatch(from, mark.To) })
	result := pass.Marked{Mark: mark, Node: current.Node, Answer: conn.AnswerOf(err)}
	// The patch of an uncordon is the same with a hold as without, but its test fails.
	holdChanged := err != nil && current.Node != nil && current.Held != mark.From.Held
	if holdChanged || errors.Is(err, ErrNodeChanged) {
		result.Answer = pass.Answer{Kind: pass.Replaced, Detail: "others keep changing its marks"}
	}
	return result
}

func marksPatch(node *model.Node, to model.Marks) *patch {
	from, p := node.Marks, newPatch(node.UID, node.Shape)
	p.op("test", "/spec/unschedulable", trueOrAbsent(from.Cordoned))
	if from.Cordoned != to.Cordoned {
		p.op("add", "/spec/unschedulable", json.RawMessage(strconv.FormatBool(to.Cordoned)))
	}

	// Every other mark follows from the record. A bare cordon must work whatever is wrong with that.
	if bare := from.Record == to.Record && to.Cordoned && !from.Cordoned; !bare {
		p.annotations.expect(recordKey, from.Record)
		p.annotations.set(recordKey, from.Record, to.Record)
	}
	p.annotations.change(handledKey, from.Handled, to.Handled)
	p.annotations.change(unreadableKey, from.Unreadable, to.Unreadable)
	if from.Cordoned && !to.Cordoned {
		p.annotations.expect(holdKey, "")
	}

	p.labels.change(sealKey, from.Seal, to.Seal)
	p.labels.change(corev1.LabelNodeExcludeBalancers, excludeLabel(from), excludeLabel(to))

	if from.Tainted != to.Tainted {
		p.taint(node.Shape.TaintKeys, to.Tainted)
	}
	return p
}

// excludeLabel is the load-balancer label's value. A blank one excludes, so it is never changed.
func excludeLabel(marks model.Marks) string {
	if marks.Excluded && !marks.OtherExclude.Set {
		return excludeValue
	}
	return marks.OtherExclude.Value
}

func (p *patch) taint(present []string, want bool) {
	if !want {
		for i, key := range slices.Backward(present) {
			if path := "/spec/taints/" + strconv.Itoa(i); key == taintKey {
				p.op("test", path+"/key", quote(taintKey))
				p.op("test", path+"/effect", quote(string(corev1.TaintEffectNoSchedule)))
				p.op("remove", path, nil)
			}
		}
		return
	}
	if len(present) == 0 {
		p.op("test", "/spec/taints", json.RawMessage(absent))
		p.op("add", "/spec/taints", json.RawMessage("[]"))
	}
	p.op("add", "/spec/taints/-", json.RawMessage(`{"key":"`+taintKey+`","effect":"NoSchedule"}`))
}

func trueOrAbsent(set bool) json.RawMessage {
	if set {
		return json.RawMessage("true")
	}
	return json.RawMessage(absent)
}

// DryRunCordon asks whether the API server would cordon a Node, and changes nothing.
func (c *Client) DryRunCordon(ctx context.Context, name string) error {
	err := c.dryRunPatch(ctx, name, `{"spec":{"unschedulable":true}}`, nil)
	if err != nil {
		return fmt.Errorf("cordon Node %s: %w", name, err)
	}
	return nil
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
	p.annotations.change(model.PausedKey, string(from.Turn.Paused), string(to.Paused))
	p.annotations.change(model.FleetPausedKey, string(from.Turn.FleetPaused), string(to.FleetPaused))
	p.annotations.change(model.ParkedKey, string(from.Turn.Parking), string(to.Parking))
	p.autoscalers(from.Turn, to)
	return p
}
