package conn

import (
	"context"
	"net"
	"sync"
	"time"

	"bowout/agent/task"
)

// nameHeadStart is how long a dial by name has before the remembered address is tried too.
const nameHeadStart = 100 * time.Millisecond

// addressBook remembers where each name last led, so that a drain does not depend on a name server.
type addressBook struct {
	mu    sync.Mutex
	known map[string]string
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

type dialResult struct {
	conn net.Conn
	err  error
}

// dial races the name against its last address. The dial by name runs to its end even
// if it loses, so that a slow name server still corrects an address that has changed.
// It relies on dial to have a time-out.
func (b *addressBook) dial(ctx context.Context, dial dialFunc, network, name string) (net.Conn, error) {
	byName := func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx, network, name)
		if err == nil {
			b.remember(name, conn.RemoteAddr().String())
		}
		return conn, err
	}
	address := b.lookUp(name)
	if address == "" || address == name {
		return byName(ctx)
	}

	settled, settle := context.WithCancel(ctx)
	defer settle()
	headStart, endHeadStart := context.WithCancel(settled)
	defer endHeadStart()
	named, remembered := make(chan dialResult), make(chan dialResult)
	offer := func(to chan<- dialResult, conn net.Conn, err error) {
		select {
		case to <- dialResult{conn, err}:
		case <-settled.Done():
			if err == nil {
				_ = conn.Close() // nothing was sent on it
			}
		}
	}
	go func() {
		conn, err := byName(context.WithoutCancel(ctx))
		offer(named, conn, err)
		if err != nil {
			endHeadStart()
		}
	}()
	go func() {
		task.Sleep(headStart, nameHeadStart)
		conn, err := dial(settled, network, address)
		offer(remembered, conn, err)
	}()

	var nameErr error
	for range 2 {
		var result dialResult
		select {
		case result = <-named:
			nameErr = result.err
		case result = <-remembered:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if result.err == nil {
			return result.conn, nil
		}
	}
	return nil, nameErr
}

func (b *addressBook) lookUp(name string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known[name]
}

func (b *addressBook) remember(name, address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known == nil {
		b.known = map[string]string{}
	}
	b.known[name] = address
}
