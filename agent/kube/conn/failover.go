package conn

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/task"
)

const (
	// connectHeadStart is how long a new connection has to open before the previous one is probed.
	connectHeadStart = 200 * time.Millisecond
	// previousProbeTimeout is paid at most once, and only if the new connection fails too.
	previousProbeTimeout = time.Second
)

// An exchange is one request and the reading of its answer.
type exchange func(context.Context, *connection) error

// send makes an exchange on the current connection. Until that has answered, the previous
// one stands by. It is used only once it has answered a probe, since it may have died
// silently, and only for a request that the server cannot have acted on.
func (c *Client) send(ctx context.Context, request exchange) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	previous := c.standby(conn)
	if previous == nil {
		_, err := c.attempt(ctx, conn, request)
		return err
	}

	// Whichever comes first decides: the new connection opens, or the previous one answers.
	var decided atomic.Bool
	trying, abandon := context.WithCancel(ctx)
	defer abandon()
	headStart, endHeadStart := context.WithCancel(ctx)
	defer endHeadStart()
	overtaken := make(chan bool, 1)
	go func() {
		task.Sleep(headStart, connectHeadStart)
		won := !decided.Load() && c.stillAnswers(ctx, previous) && decided.CompareAndSwap(false, true)
		if won {
			abandon()
		}
		overtaken <- won
	}()
	var opened atomic.Bool
	heard, err := c.attempt(httptrace.WithClientTrace(trying, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if decided.CompareAndSwap(false, true) {
			opened.Store(true)
		}
	}}), conn, request)
	endHeadStart()

	if heard {
		return err
	}
	neverSent := !opened.Load()
	if neverSent && <-overtaken || !neverSent && AnswerOf(err).Kind == pass.Unauthorized && c.stillAnswers(ctx, previous) {
		return request(ctx, previous)
	}
	return err
}

// attempt makes an exchange on one connection, and reports whether it got past authentication.
func (c *Client) attempt(ctx context.Context, conn *connection, request exchange) (heard bool, err error) {
	// No error is no proof: client-go turns a watch that cannot connect into an empty one.
	var answered atomic.Bool
	if err = conn.authenticate(ctx); err == nil {
		err = request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}), conn)
	}
	heard = answered.Load() && !pass.NotHeard(AnswerOf(err).Kind)
	if heard {
		c.noteAnswer(conn)
	}
	if err != nil && ctx.Err() == nil {
		c.reconnectAfter(conn, err)
	}
	return heard, err
}

// standby is the previous connection, for as long as conn has not answered.
func (c *Client) standby(conn *connection) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.proven == conn || c.provenFailed {
		return nil
	}
	return c.proven
}

// noteAnswer retires the previous connection, now that the current one has answered.
func (c *Client) noteAnswer(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn != c.conn {
		return
	}
	if c.proven != nil && c.proven != conn {
		c.proven.closeIdle()
	}
	c.proven, c.provenFailed = conn, false
}

// stillAnswers probes the previous connection, and gives it up if it fails.
func (c *Client) stillAnswers(ctx context.Context, previous *connection) bool {
	timed, cancel := context.WithTimeout(ctx, previousProbeTimeout)
	defer cancel()
	if previous.probe(timed) == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil && c.proven == previous {
		c.provenFailed = true
		previous.closeIdle()
	}
	return false
}

// probe returns an error unless a request gets past authentication. A refusal will do.
func (conn *connection) probe(ctx context.Context) error {
	if err := Get("/version").on(conn).Do(ctx).Error(); pass.NotHeard(AnswerOf(err).Kind) {
		return err
	}
	return nil
}
