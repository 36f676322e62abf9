package lab

import (
	"net"
	"sync"
	"sync/atomic"
)

type linkState int

const (
	linkUp linkState = iota
	linkDown
	linkBlackholed
)

// faultyListener is a listener whose connections can be dropped or blackholed, below TLS.
type faultyListener struct {
	net.Listener

	mu    sync.Mutex
	state linkState
	conns []*faultyConn
}

func (w *faultyListener) Accept() (net.Conn, error) {
	inner, err := w.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &faultyConn{Conn: inner}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.conns = append(w.conns, conn)
	conn.enter(w.state)
	return conn, nil
}

func (w *faultyListener) set(state linkState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state = state
	for _, conn := range w.conns {
		conn.enter(state)
	}
}

type faultyConn struct {
	net.Conn

	silent atomic.Bool
}

func (c *faultyConn) enter(state linkState) {
	switch state {
	case linkDown:
		_ = c.Close()
	case linkBlackholed:
		c.silent.Store(true)
	case linkUp:
	}
}

func (c *faultyConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.silent.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
