package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/task"
)

// Can asks whether the credentials may make a request as the agent makes it: for
// its own Node, or its own node's pods. The resource is name[.group][/subresource].
func (c *Client) Can(ctx context.Context, verb, resource, namespace string) (bool, error) {
	id, err := c.Identity(ctx)
	if err != nil {
		return false, err
	}
	request := access{Verb: verb, Namespace: namespace}
	resource, request.Subresource, _ = strings.Cut(resource, "/")
	request.Resource, request.Group, _ = strings.Cut(resource, ".")
	switch {
	case request.Resource == "nodes":
		request.Name = id.Node
	case request.Resource == "pods" && (verb == "list" || verb == "watch"):
		request.FieldSelector.RawSelector = boundTo(id.Node)
	case id.Kubelet && strings.HasPrefix(request.Resource, "persistentvolume"):
		return true, nil // granted one by one, for the node's own pods
	}
	return c.allows(ctx, request)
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

// KubeletsReadDeployments asks whether an agent on a kubelet's credentials could read a Deployment's strategy. It takes an administrator.
func (c *Client) KubeletsReadDeployments(ctx context.Context) (bool, error) {
	asked := review{APIVersion: "authorization.k8s.io/v1", Kind: "SubjectAccessReview"}
	asked.Spec.Groups, asked.Spec.ResourceAttributes = []string{"system:nodes"}, access{Verb: "get", Group: "apps", Resource: "deployments"}
	err := c.review(ctx, &asked, "subjectaccessreviews")
	return asked.Status.Allowed, err
}

// reviewRights finds out ahead of a drain whether its writes would be forbidden,
// and asks again for as long as they would.
func (c *Client) reviewRights(ctx context.Context, report func(pass.Event)) {
	const again = 10 * time.Second
	if c.api.Urgent() {
		return // the drain itself finds out
	}
	for ; ctx.Err() == nil; task.Sleep(ctx, again) {
		var seen pass.RightsSeen
		for _, right := range [][2]string{{"patch", "nodes"}, {"create", "pods/eviction"}} {
			allowed, err := c.Can(ctx, right[0], right[1], "")
			if err != nil {
				return // a review that fails says nothing of the right
			}
			if !allowed {
				seen.Missing = append(seen.Missing, right[0]+" "+right[1])
			}
		}
		report(seen)
		if len(seen.Missing) == 0 {
			return
		}
	}
}

// HasSealPolicy reports whether the seal policy and its binding are installed.
func (c *Client) HasSealPolicy(ctx context.Context) (bool, error) {
	for _, kind := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		if err := c.get(ctx, nil, "/apis/admissionregistration.k8s.io/v1", kind, "bowout-seal"); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("look for the seal policy: %w", err)
		}
	}
	return true, nil
}

// The reviews ask the API server about credentials. Their types are
// spelled out here, since linking their two API groups costs every agent memory.

// access is a request that the credentials may or may not make.
type access struct {
	Verb          string         `json:"verb"`
	Group         string         `json:"group,omitempty"`
	Resource      string         `json:"resource"`
	Subresource   string         `json:"subresource,omitempty"`
	Namespace     string         `json:"namespace,omitempty"`
	Name          string         `json:"name,omitempty"`
	FieldSelector accessSelector `json:"fieldSelector,omitzero"`
}

type accessSelector struct {
	RawSelector string `json:"rawSelector"`
}

// review is a SelfSubjectAccessReview, a SubjectAccessReview or a SelfSubjectReview.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ResourceAttributes access   `json:"resourceAttributes"`
		Groups             []string `json:"groups,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Allowed  bool     `json:"allowed"`
		UserInfo userInfo `json:"userInfo"`
	} `json:"status,omitzero"`
}

type userInfo struct {
	Username string              `json:"username"`
	Extra    map[string][]string `json:"extra"`
}

func (c *Client) allows(ctx context.Context, request access) (bool, error) {
	asked := review{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}
	asked.Spec.ResourceAttributes = request
	if err := c.review(ctx, &asked, "selfsubjectaccessreviews"); err != nil {
		return false, fmt.Errorf("ask what the credentials may do: %w", err)
	}
	return asked.Status.Allowed, nil
}

func (c *Client) whoAmI(ctx context.Context) (userInfo, error) {
	asked := review{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"}
	err := c.review(ctx, &asked, "selfsubjectreviews")
	return asked.Status.UserInfo, err
}

// review fills in the status of asked.
func (c *Client) review(ctx context.Context, asked *review, resource string) error {
	body, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	request := conn.Request{Verb: http.MethodPost, Path: path.Join("/apis", asked.APIVersion, resource), ContentType: runtime.ContentTypeJSON, Body: body}
	return conn.DoJSON(ctx, c.api, request, asked)
}
