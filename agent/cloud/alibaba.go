package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

const alibabaAddress = "http://100.100.100.200"

type alibaba struct {
	client *client
	// token is nil until one was asked for, and empty if the service gives none.
	token atomic.Pointer[string]
}

func (a *alibaba) read(ctx context.Context, _ string) reading {
	if token := a.token.Load(); token != nil {
		r := a.get(ctx, *token)
		if !errors.Is(r.err, statusError(http.StatusUnauthorized)) && !errors.Is(r.err, statusError(http.StatusForbidden)) {
			return r
		}
	}
	token, err := a.newToken(ctx)
	if err != nil {
		return reading{err: fmt.Errorf("get a metadata token: %w", err)}
	}
	a.token.Store(&token)
	return a.get(ctx, token)
}

// newToken returns "" if the service refuses, since only an instance in hardened mode needs a token.
func (a *alibaba) newToken(ctx context.Context) (string, error) {
	got, err := a.client.do(ctx, request{
		method: http.MethodPut,
		path:   "/latest/api/token",
		header: http.Header{"X-Aliyun-Ecs-Metadata-Token-Ttl-Seconds": {"21600"}},
	})
	switch {
	case errors.As(err, new(statusError)):
		return "", nil
	case err != nil:
		return "", err
	case !isToken(got.body):
		return "", nil
	}
	return string(got.body), nil
}

func (a *alibaba) get(ctx context.Context, token string) reading {
	header := http.Header{}
	if token != "" {
		header.Set("X-Aliyun-Ecs-Metadata-Token", token)
	}
	got, err := a.client.do(ctx, request{method: http.MethodGet, path: "/latest/meta-data/instance/spot/termination-time", header: header})
	return parseTerminationTime(got.body, err, time.RFC3339, time.UTC)
}
