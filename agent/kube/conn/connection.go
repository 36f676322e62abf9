package conn

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// connection is one reading of the credentials, and the transport made from it.
type connection struct {
	credentials
	rest      *rest.RESTClient
	transport *http.Transport
	made      time.Time
	// authenticator is nil unless the credentials come from a plugin.
	authenticator *authenticator
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	for {
		c.mu.Lock()
		conn, urgent := c.conn, c.urgent
		c.mu.Unlock()
		if conn != nil {
			return conn, nil
		}
		conn, err := c.newConnection(ctx, urgent)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		if c.urgent == urgent {
			c.conn, c.unheard = conn, false
		}
		c.mu.Unlock()
	}
}

func (c *Client) newConnection(ctx context.Context, urgent bool) (*connection, error) {
	c.mu.Lock()
	proven, unheard := c.proven, c.unheard
	c.mu.Unlock()
	var conn *connection
	found, err := findCredentials(c.options)
	if err == nil {
		conn, err = c.chooseConnection(ctx, found, proven, unheard, urgent)
	}
	switch {
	case err == nil:
		c.lastGood = &conn.credentials
	case c.lastGood != nil:
		// The kubeconfig may be in mid-rewrite. Use the last good credentials, so that a drain goes on.
		return c.connectWith(*c.lastGood, urgent)
	}
	return conn, err
}

func (c *Client) connectWith(found credentials, urgent bool) (*connection, error) {
	config := rest.CopyConfig(found.config)
	config.UserAgent, config.QPS = c.options.UserAgent, -1 // the engine does the pacing
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.GroupVersion, config.NegotiatedSerializer = &corev1.SchemeGroupVersion, c.codecs
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

	conn := &connection{credentials: found, made: time.Now()}
	if err := c.open(conn, config, urgent); err != nil {
		return nil, problem.Wrap(problem.KubeconfigUnusable, fmt.Errorf("cannot use the credentials in %s: %w", found.source, err), "")
	}
	return conn, nil
}

// open makes its own transport because client-go's is shared for the life of the
// process, and takes 45 s to notice that a connection is dead.
func (c *Client) open(conn *connection, config *rest.Config, urgent bool) error {
	config.ExecProvider = nil // client-go must not run it
	wrappers, err := config.TransportConfig()
	if err != nil {
		return err
	}
	// As in kubectl, credentials in the kubeconfig itself win over its plugin.
	if conn.config.ExecProvider != nil && !wrappers.HasTokenAuth() && !wrappers.HasBasicAuth() && !wrappers.HasCertAuth() {
		if conn.authenticator, err = c.authenticatorFor(conn.credentials); err != nil {
			return err
		}
		conn.authenticator.install(wrappers)
	}
	tlsConfig, err := transport.TLSConfigFor(wrappers)
	if err != nil {
		return err
	}
	silence := idleSilenceLimit
	if urgent {
		silence = urgentSilenceLimit
	}
	dialer := &net.Dialer{
		Timeout: min(silence, requestTimeout/2),
		// Behind a proxy that speaks only HTTP/1 there are no pings, so only TCP keep-alives find a dead connection.
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: silence / 3, Interval: silence / 3, Count: 2},
	}
	conn.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.addresses.dial(ctx, dialer.DialContext, network, address)
		},
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: dialer.Timeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: silence / 3, PingTimeout: silence * 2 / 3},
		IdleConnTimeout:     requestTimeout,
		MaxIdleConnsPerHost: 32,
		DisableCompression:  true,
	}
	if conn.config.Proxy != nil {
		conn.transport.Proxy = conn.config.Proxy
	}
	authenticated, err := transport.HTTPWrappersForConfig(wrappers, conn.transport)
	if err != nil {
		return err
	}
	conn.rest, err = rest.RESTClientForConfigAndClient(config, &http.Client{Transport: authenticated})
	return err
}

// authenticate runs the credential plugin, if there is one and its last grant will not do.
func (conn *connection) authenticate(ctx context.Context) error {
	if conn.authenticator == nil {
		return nil
	}
	return conn.authenticator.refresh(ctx)
}

// closeIdle lets requests under way finish.
func (conn *connection) closeIdle() {
	// Closing a TLS connection writes to it, which can block.
	go conn.transport.CloseIdleConnections()
}

// dropConnection makes the next call reconnect. A connection that has answered stays open, to stand by. c.mu must be held.
func (c *Client) dropConnection() {
	if c.conn != nil && c.conn != c.proven {
		c.conn.closeIdle()
	}
	c.conn = nil
}

// reconnectAfter has the credentials read again if they, or the connection, may be at fault.
func (c *Client) reconnectAfter(conn *connection, err error) {
	kind := AnswerOf(err).Kind
	switch {
	case pass.NotHeard(kind):
	case (kind == pass.Forbidden || kind == pass.ServerError) && time.Since(conn.made) > urgentSilenceLimit:
	default:
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == conn {
		c.unheard = pass.NotHeard(kind)
		c.dropConnection()
	}
}

// chooseConnection connects with the first of the credentials found that works. last is the
// connection that last answered, if any, and failed says whether a request has failed since.
// A host with one kubeconfig, or with one that is known to work, makes no probe.
func (c *Client) chooseConnection(ctx context.Context, found []credentials, last *connection, failed, urgent bool) (*connection, error) {
	if last != nil && exists(last.source) {
		// An outage must not move the agent to a kubeconfig that is left over from another cluster.
		found = slices.DeleteFunc(found, func(other credentials) bool {
			return other.source != last.source && !sameAuthority(other, last.credentials)
		})
		i := slices.IndexFunc(found, func(other credentials) bool { return other.source == last.source })
		if i < 0 {
			found, i = slices.Insert(found, 0, last.credentials), 0 // it may be in mid-rewrite
		}
		if !failed {
			found = found[i : i+1]
		}
	}
	if len(found) == 1 {
		return c.connectWith(found[0], urgent)
	}

	ctx, cancel := context.WithTimeout(ctx, urgentSilenceLimit)
	defer cancel()
	conns, results := make([]*connection, len(found)), make([]chan error, len(found))
	for i, candidate := range found {
		results[i] = make(chan error, 1)
		conn, err := c.connectWith(candidate, urgent)
		if err != nil {
			results[i] <- err
			continue
		}
		conns[i] = conn
		go func() {
			err := conn.authenticate(ctx)
			if err == nil {
				err = conn.probe(ctx)
			}
			results[i] <- err
		}()
	}
	// The connections that are not chosen close when they have been idle.
	var first error
	for i, result := range results {
		err := <-result
		if err == nil {
			return conns[i], nil
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("none of the %d kubeconfigs found works; with %s: %w", len(found), found[0].source, first)
}

func sameAuthority(a, b credentials) bool {
	return a.config.CAFile == b.config.CAFile && bytes.Equal(a.config.CAData, b.config.CAData)
}
