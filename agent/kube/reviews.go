package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/kube/conn"
)

// The reviews ask the API server about bowout's own credentials. Their types are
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

// review is a SelfSubjectAccessReview or a SelfSubjectReview.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ResourceAttributes access `json:"resourceAttributes"`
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
