package lab

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Proxy stands between one agent and the API server, and fails on demand without affecting
// other tests. Give its URL as the "api-server" setting. Clients keep their identity.
type Proxy struct {
	URL string

	cluster        *Cluster
	faultyListener *faultyListener

	mu        sync.Mutex
	delay     time.Duration
	rules     []*Rule
	watches   context.Context //nolint:containedctx // Its end is the signal that ends open watches.
	endWatch  context.CancelFunc
	expired   map[string]bool
	upstreams map[string]*http.Transport
}

// Rule answers some requests in the API server's place.
type Rule struct {
	match   func(*http.Request) bool
	answer  http.HandlerFunc
	hits    atomic.Int32
	removed atomic.Bool
}

// Hits returns how many requests the rule has answered.
func (r *Rule) Hits() int { return int(r.hits.Load()) }

// Remove lets the requests through again.
func (r *Rule) Remove() { r.removed.Store(true) }

// Proxy starts a healthy proxy.
func (s *Scene) Proxy() *Proxy {
	s.t.Helper()
	p := &Proxy{cluster: s.Cluster, upstreams: map[string]*http.Transport{}}
	p.watches, p.endWatch = context.WithCancel(s.t.Context())
	// A real node has a loopback of its own.
	address := cmp.Or(s.options.Address, "127.0.0.1")
	serving, err := s.ca.issueTLS(Identity{User: "proxy"}, net.ParseIP(address))
	Must(s.t, err)
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", net.JoinHostPort(address, "0"))
	Must(s.t, err)
	p.faultyListener = &faultyListener{Listener: listener}
	server := &httptest.Server{Listener: p.faultyListener, EnableHTTP2: true, Config: &http.Server{Handler: http.HandlerFunc(p.serve)}}
	server.TLS = &tls.Config{Certificates: serving, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	p.URL = server.URL
	s.t.Cleanup(func() {
		p.Down()
		_ = server.Config.Close()
	})
	return p
}

// Down drops every connection, and each new one at once.
func (p *Proxy) Down() { p.faultyListener.set(linkDown) }

// Blackhole makes every connection, open or new, swallow what it is sent. Those
// connections stay dead after [Proxy.Heal], as when a firewall has lost their state.
func (p *Proxy) Blackhole() { p.faultyListener.set(linkBlackholed) }

// Heal ends [Proxy.Down] and [Proxy.Blackhole].
func (p *Proxy) Heal() { p.faultyListener.set(linkUp) }

// Slow delays every request.
func (p *Proxy) Slow(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// ExpireWatches ends every watch, and answers the next attempt to resume each with 410 Gone.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endWatch()
	p.watches, p.endWatch = context.WithCancel(context.Background())
	p.expired = map[string]bool{"/api/v1/pods": true, "/api/v1/nodes": true}
}

// Answer answers the requests that match accepts. The oldest such rule wins.
func (p *Proxy) Answer(match func(*http.Request) bool, answer http.HandlerFunc) *Rule {
	p.mu.Lock()
	defer p.mu.Unlock()
	rule := &Rule{match: match, answer: answer}
	p.rules = append(p.rules, rule)
	return rule
}

// Evictions matches the evictions of pods whose names start with a prefix.
func Evictions(prefix string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/eviction") && strings.Contains(r.URL.Path, "/pods/"+prefix)
	}
}

// Failure answers with a Status object, as the API server does.
func Failure(code int32, reason metav1.StatusReason, message string, causes ...metav1.StatusCause) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(code))
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
			Details: &metav1.StatusDetails{Causes: causes},
		})
	}
}

// Overloaded answers as the API server's flow control does: 429 in plain text.
func Overloaded(retryAfter time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	delay, rules, watches := p.delay, p.rules, p.watches
	watching := r.URL.Query().Has("watch")
	expired := watching && p.expired[r.URL.Path]
	if watching {
		delete(p.expired, r.URL.Path)
	}
	p.mu.Unlock()

	if !sleep(r.Context(), delay) {
		return
	}
	for _, rule := range rules {
		if !rule.removed.Load() && rule.match(r) {
			rule.hits.Add(1)
			rule.answer(w, r)
			return
		}
	}
	if expired {
		Failure(http.StatusGone, metav1.StatusReasonExpired, "too old resource version")(w, r)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if watching {
		defer context.AfterFunc(watches, cancel)()
	}
	p.Forward(w, r.WithContext(ctx))
}

// Forward passes a request to the API server, for a rule that only wants to act before or after it.
func (p *Proxy) Forward(w http.ResponseWriter, r *http.Request) {
	transport, err := p.upstream(r.TLS.PeerCertificates)
	if err != nil {
		Failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")(w, r)
		return
	}
	target := &url.URL{Scheme: "https", Host: "127.0.0.1:" + apiPort}
	(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}).ServeHTTP(w, r)
}

// upstream returns a transport that presents a certificate for the same subject as the client's.
func (p *Proxy) upstream(chain []*x509.Certificate) (*http.Transport, error) {
	ca, subject := p.cluster.ca, ""
	if len(chain) > 0 {
		usage := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		if _, err := chain[0].Verify(x509.VerifyOptions{Roots: ca.pool(), KeyUsages: usage}); err != nil {
			return nil, err
		}
		subject = chain[0].Subject.String()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if transport := p.upstreams[subject]; transport != nil {
		return transport, nil
	}
	config := &tls.Config{RootCAs: ca.pool()}
	if len(chain) > 0 {
		var err error
		config.Certificates, err = ca.issueTLS(Identity{User: chain[0].Subject.CommonName, Groups: chain[0].Subject.Organization})
		if err != nil {
			return nil, err
		}
	}
	p.upstreams[subject] = &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	return p.upstreams[subject], nil
}
