package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// patchRequest is a patch of the object at a path.
func patchRequest(kind types.PatchType, body []byte, segments ...string) conn.Request {
	return conn.Request{Verb: http.MethodPatch, Path: path.Join(segments...), ContentType: string(kind), Body: body}
}

// ErrNodeChanged is wrapped by the error of a write that came too late.
var ErrNodeChanged = errors.New("it has changed since it was read")

// patchNode is the one way in which a Node's marks are written. It returns the Node as written.
func (c *Client) patchNode(ctx context.Context, name string, p *patch) (model.LabelledNode, error) {
	var node corev1.Node
	if err := c.api.Do(ctx, p.request(nodesPath, name), &node); err != nil {
		return model.LabelledNode{}, err
	}
	return labelledNode(&node), nil
}

// changeNode is patchNode for a caller that must tell a failed test from a policy's denial. Both are 422, so
// it reads the Node, and returns ErrNodeChanged if that calls for another patch. The Node is nil if it is not known.
func (c *Client) changeNode(ctx context.Context, from *model.Node, build func(from *model.Node) *patch) (model.LabelledNode, error) {
	sent := build(from)
	current, err := c.patchNode(ctx, from.Name, sent)
	if !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
		return current, err
	}
	var node corev1.Node
	if err := c.get(ctx, &node, nodesPath, from.Name); err != nil {
		return current, err
	}
	current = labelledNode(&node)
	if apierrors.IsConflict(err) || !bytes.Equal(sent.encode(), build(current.Node).encode()) {
		err = ErrNodeChanged
	}
	return current, err
}

// patch is a JSON patch. It tests only the fields that a change depends on: a test of the resource
// version would fail on every unrelated write, and could starve the cordon of a busy Node.
type patch struct {
	operations          []operation
	labels, annotations keys
}

// newPatch begins a patch that fails on any other object of the same name.
func newPatch(uid string, shape model.Shape) *patch {
	p := &patch{}
	p.labels = keys{patch: p, path: "/metadata/labels", exists: shape.HasLabels, blank: shape.Blank}
	p.annotations = keys{patch: p, path: "/metadata/annotations", exists: shape.HasAnnotations, blank: shape.Blank}
	p.op("test", "/metadata/uid", quote(uid))
	return p
}

func (p *patch) op(op, path string, value json.RawMessage) {
	p.operations = append(p.operations, operation{op, path, value})
}

func (p *patch) encode() []byte {
	text, _ := json.Marshal(p.operations) // it holds only strings and valid JSON
	return text
}

func (p *patch) request(segments ...string) conn.Request {
	return patchRequest(types.JSONPatchType, p.encode(), segments...)
}

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// absent is the value against which the API server passes a test if the key is not there.
const absent = "null"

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
	case slices.Contains(k.blank, key):
		k.patch.op("test", k.pathOf(key), quote(""))
	case value != "":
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

// dryRunPatch asks whether the API server would take a merge patch of a Node.
func (c *Client) dryRunPatch(ctx context.Context, name, body string, result runtime.Object) error {
	return c.api.Do(ctx, patchRequest(types.MergePatchType, []byte(body), nodesPath, name).With("dryRun", metav1.DryRunAll), result)
}
