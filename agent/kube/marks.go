package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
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
