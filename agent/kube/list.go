package kube

import (
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/kube/conn"
	"bowout/agent/problem"
)

// pageSize is kubectl's.
const pageSize = 500

// The parameters that narrow a list.
const byField, byLabel = "fieldSelector", "labelSelector"

// fromCache lets the server answer a list from its cache, however old, which spares etcd.
func fromCache(list conn.Request) conn.Request { return list.With("resourceVersion", "0") }

// followPages is the one pager. It hands read the request for each page of a consistent list, until
// read returns no continue token. first and rest are the sizes of the pages, and 0 is no limit.
func followPages(list conn.Request, first, rest int64, read func(page conn.Request) (next string, err error)) (err error) {
	for limit, token := first, ""; ; limit = rest {
		token, err = read(list.With("limit", strconv.FormatInt(limit, 10)).With("continue", token))
		if err != nil || token == "" {
			return err
		}
	}
}

// listError explains why a command could not list what, and is nil if err is.
func listError(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case conn.AnswerOf(err).Code == problem.APIForbidden:
		return fmt.Errorf("these credentials may not list %s: use an administrator's", what)
	}
	return fmt.Errorf("list %s: %w", what, err)
}

// eachPage lists a collection of a kind that the codecs know. what names it in an error.
func eachPage[L any, P interface {
	*L
	runtime.Object
	GetContinue() string
}](ctx context.Context, c *Client, what string, list conn.Request, visit func(page P),
) error {
	return listError(what, followPages(list, pageSize, pageSize, func(request conn.Request) (string, error) {
		page := P(new(L))
		err := c.api.Do(ctx, request, page)
		if err == nil {
			visit(page)
		}
		return page.GetContinue(), err
	}))
}

// eachItem lists a collection of any other kind, as JSON. To teach the codecs a kind costs every agent memory.
func eachItem[T any](ctx context.Context, c *Client, list conn.Request, limit int64, visit func(item *T)) error {
	return followPages(list, limit, limit, func(request conn.Request) (string, error) {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		err := conn.DoJSON(ctx, c.api, request, &page)
		for i := range page.Items {
			visit(&page.Items[i])
		}
		return page.Metadata.Continue, err
	})
}
