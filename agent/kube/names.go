package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/kube/conn"
	"bowout/agent/problem"
)

// acceptMetadata spares the server each Node's status, which lists its images.
const acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// NodeNames lists the Nodes that a label selector picks, in order of their names. A pageSize of 0 is no limit.
func (c *Client) NodeNames(ctx context.Context, selector string, pageSize int64) (names []string, err error) {
	list := conn.Get(nodesPath).With(byLabel, selector)
	list.Accept = acceptMetadata
	err = eachItem(ctx, c, list, pageSize, func(n *metav1.PartialObjectMetadata) { names = append(names, n.Name) })
	if conn.AnswerOf(err).Code == problem.APIForbidden {
		return nil, problem.Wrap(problem.RightsMissing, errors.New("these credentials may not list the Nodes"), "use an administrator's")
	}
	if err != nil {
		return nil, listError("the Nodes", err)
	}
	return names, nil
}
