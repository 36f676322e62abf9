package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"bowout/agent/problem"
	"bowout/agent/task"
)

const (
	// AWS, GCE and Azure answer here, and an address needs no working DNS.
	linkLocal      = "http://169.254.169.254"
	requestTimeout = 2 * time.Second
	maxReply       = 256 << 10
)

// A throttledError is a 429.
type throttledError struct{ retryAfter time.Duration }

func (throttledError) Error() string { return "the metadata service is throttling requests (HTTP 429)" }

type client struct {
	base    string
	timeout time.Duration
	// A bare transport follows no redirect, and with no Proxy it ignores the
	// environment's: either would carry a token off the machine.
	transport *http.Transport
}

type request struct {
	method, path string
	header       http.Header
	body         []byte
	// wait is how long the server may hold the request.
	wait time.Duration
}

type reply struct {
	body []byte
	etag string
}

// A statusError is any answer but 200 and 429.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the metadata service answered HTTP %d %s", int(e), http.StatusText(int(e)))
}

func newClient(base string) (*client, error) {
	u, err := url.Parse(base)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" ||
		u.User != nil || strings.ContainsAny(base, "?#") {
		return nil, errors.New("metadata-url must have the form http://HOST[:PORT], with no user or query")
	}
	return &client{
		base:    strings.TrimRight(base, "/"),
		timeout: requestTimeout,
		transport: &http.Transport{
			DisableCompression:     true,
			MaxIdleConnsPerHost:    4,
			MaxResponseHeaderBytes: 16 << 10,
		},
	}, nil
}

func (c *client) do(ctx context.Context, r request) (reply, error) {
	limit := c.timeout + r.wait
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, fmt.Errorf("build a request for %s: %w", r.path, err)
	}
	req.Header = r.header
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return reply{}, c.unreachable(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch {
	case err != nil:
		return reply{}, c.unreachable(ctx, err)
	case resp.StatusCode == http.StatusTooManyRequests:
		return reply{}, throttledError{task.RetryAfter(resp.Header, time.Now())}
	case resp.StatusCode != http.StatusOK:
		return reply{}, statusError(resp.StatusCode)
	case len(body) > maxReply:
		return reply{}, fmt.Errorf("the reply is larger than %d KiB", maxReply>>10)
	}
	return reply{body: bytes.TrimSpace(body), etag: resp.Header.Get("ETag")}, nil
}

// unreachable words a network error the same way each time that it happens.
// The local port in Go's own message would make every retry look like a change.
func (c *client) unreachable(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return problem.Wrap(problem.FeedUnreachable, fmt.Errorf("%s did not answer in time", c.base), "")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if errors.As(err, new(*net.DNSError)) {
		err = errors.New("its host name did not resolve")
	}
	return problem.Wrap(problem.FeedUnreachable, fmt.Errorf("cannot read from %s: %w", c.base, err), "")
}
