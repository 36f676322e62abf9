package kube

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"bowout/agent/problem"
)

// acceptMetadata spares the server each Node's status, which lists its images.
const acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// NodeNames lists the Nodes that a label selector picks, in order of their names. A pageSize of 0 is no limit.
func (c *Client) NodeNames(ctx context.Context, selector string, pageSize int64) ([]string, error) {
	var names []string
	for next := ""; ; {
		var page metav1.PartialObjectMetadataList
		err := doJSON(ctx, c, acceptMetadata, &page, func(conn *connection) *rest.Request {
			return source{path: nodesPath, labels: selector}.page(conn, pageSize, next)
		})
		if answerOf(err).Code == problem.APIForbidden {
			return nil, problem.Wrap(problem.RightsMissing, errors.New("these credentials may not list the Nodes"), "use an administrator's")
		}
		if err != nil {
			return nil, fmt.Errorf("list the Nodes: %w", err)
		}
		for i := range page.Items {
			names = append(names, page.Items[i].Name)
		}
		if next = page.Continue; next == "" {
			return names, nil
		}
	}
}
