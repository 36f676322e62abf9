package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"bowout/agent/engine/pass"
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

// Mark changes the Node's marks in one patch, if they still are as the machine saw them.
func (c *Client) Mark(ctx context.Context, mark pass.Mark) pass.Marked {
	var node corev1.Node
	err := c.do(ctx, &node, func(conn *connection) *rest.Request {
		return conn.request(http.MethodPatch, nodesPath, mark.From.Name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Body(patchFor(mark))
	})
	result := pass.Marked{Mark: mark, Answer: answerOf(err)}
	if err == nil {
		result.Node = nodeOf(&node)
	}
	if !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
		return result
	}
	// A failed test and a policy's denial are both 422. The Node tells which it was.
	if err := c.get(ctx, &node, nodesPath, mark.From.Name); err != nil {
		result.Answer = answerOf(err)
		return result
	}
	result.Node = nodeOf(&node)
	same := result.Node.Held == mark.From.Held && slices.Equal(patchFor(mark), patchFor(pass.Mark{From: *result.Node, To: mark.To}))
	if !same || result.Answer.Kind != pass.Forbidden {
		result.Answer = pass.Answer{Kind: pass.Replaced, Detail: "others keep changing its marks"}
	}
	return result
}

// patchFor tests only the fields that the change depends on. A test of the resource version
// would fail on every unrelated write, and could starve the cordon of a busy Node.
func patchFor(mark pass.Mark) []byte {
	from, to, shape := mark.From.Marks, mark.To, mark.From.Shape
	var p patch
	p.op("test", "/metadata/uid", quote(mark.From.UID))

	p.op("test", "/spec/unschedulable", trueOrAbsent(from.Cordoned))
	if from.Cordoned != to.Cordoned {
		p.op("add", "/spec/unschedulable", json.RawMessage(strconv.FormatBool(to.Cordoned)))
	}

	annotations := keys{patch: &p, path: "/metadata/annotations", exists: shape.HasAnnotations, blank: shape.Blank}
	// Every other mark follows from the record. A bare cordon must work whatever is wrong with that.
	if bare := from.Record == to.Record && to.Cordoned && !from.Cordoned; !bare {
		annotations.expect(recordKey, from.Record)
		annotations.set(recordKey, from.Record, to.Record)
	}
	annotations.change(handledKey, from.Handled, to.Handled)
	annotations.change(unreadableKey, from.Unreadable, to.Unreadable)
	if from.Cordoned && !to.Cordoned {
		annotations.expect(holdKey, "")
	}

	labels := keys{patch: &p, path: "/metadata/labels", exists: shape.HasLabels, blank: shape.Blank}
	labels.change(sealKey, from.Seal, to.Seal)
	labels.change(corev1.LabelNodeExcludeBalancers, excludeLabel(from), excludeLabel(to))

	if from.Tainted != to.Tainted {
		p.taint(shape.TaintKeys, to.Tainted)
	}
	text, _ := json.Marshal(p) // it holds only strings and valid JSON
	return text
}

// excludeLabel is the load-balancer label's value. A blank one excludes, so it is never changed.
func excludeLabel(marks model.Marks) string {
	if marks.Excluded && !marks.OtherExclude.Set {
		return excludeValue
	}
	return marks.OtherExclude.Value
}

// patch is a JSON patch. The API server passes a test against null if the key is absent.
type patch []operation

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

const absent = "null"

func (p *patch) op(op, path string, value json.RawMessage) {
	*p = append(*p, operation{op, path, value})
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

// keys edits a Node's labels or annotations. An empty value stands for an absent key.
type keys struct {
	patch  *patch
	path   string
	exists bool
	blank  []string
}

func (k *keys) pathOf(key string) string { return k.path + "/" + strings.ReplaceAll(key, "/", "~1") }

func (k *keys) expect(key, value string) {
	switch {
	case value != "" || slices.Contains(k.blank, key):
		k.patch.op("test", k.pathOf(key), quote(value))
	case k.exists:
		k.patch.op("test", k.pathOf(key), json.RawMessage(absent))
	default:
		k.patch.op("test", k.path, json.RawMessage(absent))
	}
}

func (k *keys) change(key, from, to string) {
	if from != to {
		k.expect(key, from)
		k.set(key, from, to)
	}
}

func (k *keys) set(key, from, to string) {
	switch {
	case from == to:
	case to == "":
		k.patch.op("remove", k.pathOf(key), nil)
	default:
		if !k.exists {
			k.patch.op("add", k.path, json.RawMessage("{}"))
			k.exists = true
		}
		k.patch.op("add", k.pathOf(key), quote(to))
	}
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func trueOrAbsent(set bool) json.RawMessage {
	if set {
		return json.RawMessage("true")
	}
	return json.RawMessage(absent)
}
