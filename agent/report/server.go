package report

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"bowout/agent/problem"
	"bowout/agent/text"
)

const (
	// listenRetry is short because the port's holder is often this agent's predecessor.
	listenRetry = 2 * time.Second
	// maxConnections keeps clients from using up the memory and the descriptors that a drain needs.
	maxConnections = 32
)

// connections closes the least recently used connection when there are too many. To stop
// accepting instead would let idle clients fail the liveness probe, and so kill the agent.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.open, conn); i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	} else if state != http.StateNew {
		return
	}
	if state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		_ = c.open[0].Close()
		c.open = slices.Delete(c.open, 0, 1)
	}
}

// serve answers scrapes and probes. A port that is taken is waited for.
func (r *Reporter) serve(ctx context.Context) {
	if r.opts.MetricsAddress == "" {
		return
	}
	server := &http.Server{
		Handler: r.handler(), ErrorLog: log.New(io.Discard, "", 0), MaxHeaderBytes: 16 << 10,
		ReadTimeout: sendTimeout, WriteTimeout: sendTimeout, IdleTimeout: 2 * time.Minute, ConnState: new(connections).track,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	logger := r.opts.Log.WithField(fieldEvent, string(noteMetrics))
	for warned := false; ; warned = true {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.opts.MetricsAddress)
		if err == nil {
			logger.Infof("serving /metrics, /healthz and /readyz on %s", listener.Addr())
			err = server.Serve(listener)
		}
		if !warned && ctx.Err() == nil {
			logger.WithField(fieldCode, string(problem.MetricsUnavailable)).
				Warnf("no metrics or probes until the address can be listened on; drains are not affected: %v; set metrics-address to another, or to off", err)
		}
		select {
		case <-time.After(listenRetry):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Reporter) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		r.writeMetrics(w)
		writeRuntime(w)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s := r.snapshot(); !s.Protected && !s.observed() {
			http.Error(w, text.Clean(strings.TrimSuffix("not protected: "+problem.Join(s.Problems), ": ")), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}
