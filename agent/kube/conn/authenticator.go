package conn

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/transport"

	"bowout/agent/problem"
)

// A plugin's time-out starts short, so that one hang costs a drain little. It doubles
// after each time-out, so that a slow plugin still gets through.
const shortestPluginTimeout, longestPluginTimeout = 5 * time.Second, 30 * time.Second

// authenticator keeps a plugin's grant across connections, and runs the plugin once at a time.
type authenticator struct {
	plugin plugin

	mu      sync.Mutex
	grant   grant
	valid   bool
	timeout time.Duration
	running *pluginRun
}

// pluginRun is shared by every request that waits for it. err is set before done is closed.
type pluginRun struct {
	done chan struct{}
	err  error
}

// authenticatorFor returns the authenticator of a kubeconfig, which is new only if the plugin's settings are. c.connecting must be held.
func (c *Client) authenticatorFor(found credentials) (*authenticator, error) {
	wanted, err := newPlugin(found.config, c.options.Kubectl)
	if err != nil {
		return nil, err
	}
	if known := c.authenticators[found.source]; known != nil && reflect.DeepEqual(known.plugin, wanted) {
		return known, nil
	}
	made := &authenticator{plugin: wanted, timeout: shortestPluginTimeout}
	if c.options.Kubectl {
		made.timeout = longestPluginTimeout // a command may get no second try
	}
	c.authenticators[found.source] = made
	return made, nil
}

// refresh waits for a valid grant. If ctx ends first, the plugin runs on for the next caller.
func (a *authenticator) refresh(ctx context.Context) error {
	a.mu.Lock()
	if a.valid && (a.grant.expires.IsZero() || time.Now().Before(a.grant.expires)) {
		a.mu.Unlock()
		return nil
	}
	if a.running == nil {
		a.running = &pluginRun{done: make(chan struct{})}
		go a.runPlugin(context.WithoutCancel(ctx), a.running, a.timeout)
	}
	run := a.running
	a.mu.Unlock()
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return a.failure(fmt.Errorf("it has not finished: %w", ctx.Err()))
	}
}

func (a *authenticator) runPlugin(ctx context.Context, run *pluginRun, timeout time.Duration) {
	if !a.plugin.Attended {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	began := time.Now()
	granted, err := a.plugin.run(ctx)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		a.grant, a.valid = granted, true
		a.timeout = min(max(3*time.Since(began), shortestPluginTimeout), longestPluginTimeout)
	case ctx.Err() != nil:
		run.err = a.failure(fmt.Errorf("it did not finish within %s, and was killed", timeout.Round(time.Second)))
		a.timeout = min(2*timeout, longestPluginTimeout)
	default:
		run.err = a.failure(err)
	}
	a.running = nil
	close(run.done)
}

func (a *authenticator) failure(err error) error {
	return problem.Wrap(problem.PluginFailed, fmt.Errorf("the credential plugin %s failed: %w", a.plugin.Command, err), "run it by hand, with the kubeconfig's arguments")
}

func (a *authenticator) last() grant {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.grant
}

// install makes a transport present the last grant. The transport never runs the plugin.
func (a *authenticator) install(config *transport.Config) {
	config.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: func() (*tls.Certificate, error) { return a.last().certificate, nil }}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return grantTransport{a, next} })
}

type grantTransport struct {
	from *authenticator
	next http.RoundTripper
}

func (t grantTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	used := t.from.last()
	if used.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+used.token)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.from.mu.Lock()
		defer t.from.mu.Unlock()
		t.from.valid = t.from.valid && t.from.grant != used
	}
	return response, err
}
