// Package conn carries requests to the API server: it finds the credentials, keeps a
// connection that works, and watches. It knows nothing of what the objects mean.
//
// Every request has a time-out. One is sent a second time only if the server cannot
// have acted on the first: it never left this host, or got a 401.
package conn

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

const (
	// requestTimeout outlasts the ten seconds for which the server itself retries an eviction.
	requestTimeout = 15 * time.Second
	// A connection is replaced after this much unanswered silence.
	urgentSilenceLimit, idleSilenceLimit = 3 * time.Second, 45 * time.Second
)

// Options say how to find the cluster.
type Options struct {
	// Kubeconfig is a path. If it is empty, the credentials are looked for.
	Kubeconfig string
	// TokenFile, if it exists, is tried before those credentials, at their API server.
	TokenFile string
	// Kubectl looks first where kubectl would, and lets a credential plugin use the terminal.
	Kubectl bool
	// Context names a context of the kubeconfig other than its current one.
	Context string
	// Server replaces the API server's address.
	Server    string
	UserAgent string
	// Root is put before the paths at which credentials are looked for.
	Root string
}

// Client is safe for concurrent use.
type Client struct {
	options Options
	codecs  runtime.NegotiatedSerializer

	// connecting lets one caller at a time read the credentials. It is apart from
	// mu so that a slow disk cannot block Reconnect.
	connecting sync.Mutex
	// lastGood is the last reading of the credentials that made a connection. connecting guards it.
	lastGood *credentials
	// authenticators are by kubeconfig. connecting guards the map.
	authenticators map[string]*authenticator
	addresses      addressBook

	mu   sync.Mutex
	conn *connection
	// proven is the last connection that answered. provenFailed is true once it has failed a probe.
	proven       *connection
	provenFailed bool
	// unheard is true if the last connection was dropped because a request was not heard.
	unheard bool
	urgent  bool
	// cancelSession ends the present session of the ListAndWatch whose pace is OwnNode.
	cancelSession context.CancelFunc
}

// New returns a client, which reads no file and opens no connection until it is used.
func New(options Options, codecs runtime.NegotiatedSerializer) *Client {
	return &Client{options: options, codecs: codecs, urgent: options.Kubectl, authenticators: map[string]*authenticator{}}
}

// Reconnect has the credentials read again and the connection replaced, since an idle one
// may have died unnoticed. The old connection stands by until the new one has answered.
// An urgent client, one with a drain or a restore to do, gives up sooner on a silent connection.
func (c *Client) Reconnect(urgent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.urgent = urgent
	c.dropConnection()
	if c.cancelSession != nil {
		c.cancelSession()
	}
}

// Urgent is what Reconnect was last told. A command begins urgent.
func (c *Client) Urgent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.urgent
}

// OnLoopback reports whether the API server was last reached through this host itself.
func (c *Client) OnLoopback() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.proven == nil {
		return false
	}
	host := c.proven.rest.Get().URL().Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Close lets go of the idle connections, for a command that goes on to another node.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range []*connection{c.conn, c.proven} {
		if conn != nil {
			conn.closeIdle()
		}
	}
}

// Request is one call to the API server.
type Request struct {
	Verb, Path string
	Query      url.Values
	// The body is Object, of a kind that the codecs know, or else Body, of the type ContentType.
	Object      runtime.Object
	Body        []byte
	ContentType string
	// Accept replaces the media types that are asked for.
	Accept string
}

// Get is the request that reads the object or list at a path.
func Get(segments ...string) Request {
	return Request{Verb: http.MethodGet, Path: path.Join(segments...)}
}

// With returns the request with one more parameter, unless its value is empty.
func (r Request) With(name, value string) Request {
	if value != "" {
		query := url.Values{}
		maps.Copy(query, r.Query)
		query.Set(name, value)
		r.Query = query
	}
	return r
}

// on starts a request that client-go will not repeat by itself: it would
// sleep on a Retry-After for up to 100 s.
func (r Request) on(conn *connection) *rest.Request {
	request := conn.rest.Verb(r.Verb).AbsPath(r.Path).MaxRetries(0)
	for name := range r.Query {
		request.Param(name, r.Query.Get(name))
	}
	if r.Accept != "" {
		request.SetHeader("Accept", r.Accept)
	}
	if r.Object != nil {
		request.Body(r.Object)
	} else if r.Body != nil {
		request.SetHeader("Content-Type", r.ContentType).Body(r.Body)
	}
	return request
}

// Do sends a request, and decodes the answer into result unless that is nil.
func (c *Client) Do(ctx context.Context, request Request, result runtime.Object) error {
	return c.call(ctx, func(ctx context.Context, conn *connection) error {
		answer := request.on(conn).Do(ctx)
		if result == nil {
			return answer.Error()
		}
		return answer.Into(result)
	})
}

// DoJSON is Do for a kind that the codecs do not know.
func DoJSON[T any](ctx context.Context, c *Client, request Request, result *T) error {
	request.Accept = cmp.Or(request.Accept, runtime.ContentTypeJSON)
	return c.call(ctx, func(ctx context.Context, conn *connection) error {
		answer := request.on(conn).Do(ctx)
		if err := answer.Error(); err != nil {
			return err
		}
		body, _ := answer.Raw() // its error is the one above
		return json.Unmarshal(body, result)
	})
}

// Stream hands the answer to read as it arrives, so that it is never held whole.
func (c *Client) Stream(ctx context.Context, request Request, read func(io.Reader) error) error {
	return c.call(ctx, func(ctx context.Context, conn *connection) error {
		body, err := request.on(conn).Stream(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		return read(body)
	})
}

// call gives one exchange a connection and a time-out.
func (c *Client) call(ctx context.Context, request exchange) error {
	err := c.send(ctx, func(ctx context.Context, conn *connection) error {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return request(timed, conn)
	})
	if err != nil {
		return oneLineError{err}
	}
	return nil
}
