package kube

import (
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"bowout/agent/problem"
)

// pageSize is kubectl's.
const pageSize = 500

// followPages calls read with each page's continue token, and stops when it returns none.
func followPages(what string, read func(token string) (next string, err error)) (err error) {
	for token := ""; ; {
		switch token, err = read(token); {
		case answerOf(err).Code == problem.APIForbidden:
			return fmt.Errorf("these credentials may not list %s: use an administrator's", what)
		case err != nil:
			return fmt.Errorf("list %s: %w", what, err)
		case token == "":
			return nil
		}
	}
}

func (s source) page(conn *connection, limit int64, token string) *rest.Request {
	return s.request(conn).Param("limit", strconv.FormatInt(limit, 10)).Param("continue", token)
}

// eachPage lists a collection of a kind that the codecs know. what names it in an error.
func eachPage[L any, P interface {
	*L
	runtime.Object
	GetContinue() string
}](ctx context.Context, c *Client, what string, from source, visit func(page P),
) error {
	return followPages(what, func(token string) (string, error) {
		page := P(new(L))
		err := c.do(ctx, page, func(conn *connection) *rest.Request { return from.page(conn, pageSize, token) })
		if err == nil {
			visit(page)
		}
		return page.GetContinue(), err
	})
}

// eachItem lists a collection of any other kind, as JSON. To teach the codecs a kind costs every agent memory.
func eachItem[T any](ctx context.Context, c *Client, what string, from source, visit func(item *T)) error {
	return followPages(what, func(token string) (string, error) {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		err := doJSON(ctx, c, runtime.ContentTypeJSON, &page, func(conn *connection) *rest.Request { return from.page(conn, pageSize, token) })
		for i := range page.Items {
			visit(&page.Items[i])
		}
		return page.Metadata.Continue, err
	})
}
