package shutdown

import (
	"context"
	"os"
	"sync"
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

const (
	// exitAllowance is how long after the deadline systemd kills an agent that has not exited.
	exitAllowance = time.Second
	// askAllowance is the time that a stop gets to find out whether the host is going down.
	askAllowance = 20 * time.Second
)

// pending is a shutdown that is under way.
type pending struct {
	savedShutdown
	releaseAt time.Time
	timer     *time.Timer
	// over is closed, by finish, once the host is no longer held.
	over   chan struct{}
	finish func()
}

// begin arms the release of a shutdown, unless one is already under way. The
// caller publishes afterwards.
func (t *Trigger) begin(n savedShutdown) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending != nil || !t.running {
		return
	}
	if t.options.DryRun {
		n.DryRun, n.Released = true, true
	}
	p := &pending{savedShutdown: n, releaseAt: n.Deadline.Add(-model.ReleaseMargin), over: make(chan struct{})}
	p.finish = sync.OnceFunc(func() { close(p.over) })
	if n.Released {
		p.releaseAt = time.Now()
	}
	p.timer = time.AfterFunc(time.Until(p.releaseAt), func() { t.release(p) })
	t.pending, t.facts.known = p, true
	t.feedWatchdog()
}

// ReleaseBy lets the host go at the given time, or now if that has passed. It
// only ever brings the release forward, applies to the present shutdown alone,
// and does not block.
func (t *Trigger) ReleaseBy(at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.pending; p != nil && !p.Released && at.Before(p.releaseAt) {
		p.releaseAt = at
		p.timer.Reset(time.Until(at))
	}
}

func (t *Trigger) release(p *pending) {
	t.locked(func() {
		// A timer that fired as its shutdown was cancelled must not release the new lock.
		if t.pending == p {
			t.setLock(nil)
			p.Released = true
			t.feedWatchdog()
			p.finish()
		}
	})
	t.publish()
}

// cancel forgets a shutdown that has been called off, if there is one.
func (t *Trigger) cancel(p *pending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p != nil && p == t.pending {
		p.timer.Stop()
		p.finish()
		t.pending = nil
		t.feedWatchdog()
	}
}

// setLock replaces the lock, here and in the descriptor store. It needs mu.
func (t *Trigger) setLock(lock *os.File) {
	switch {
	case lock != nil:
		t.options.Notifier.StoreLock(lock)
	case t.lock != nil:
		t.options.Notifier.DropLock()
	}
	_ = t.lock.Close()
	t.lock = lock
}

func (t *Trigger) current() *pending {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pending
}

// Stop is for SIGTERM, and must be called while Run still runs. If the host is
// going down it blocks until the release; under the unit, that includes a
// shutdown that skipped logind. An ordinary stop or restart returns at once.
// A dry run returns once it has reported the shutdown.
func (t *Trigger) Stop(ctx context.Context) {
	var running bool
	t.locked(func() { running, t.stopping = t.running, true })
	if !running {
		return
	}
	if t.current() == nil {
		t.options.Notifier.ExtendStop(min(askAllowance, t.options.Window))
	}
	select {
	case <-t.reconciledOnce:
	case <-ctx.Done():
		return
	}
	if t.options.DryRun && t.current() == nil {
		t.awaitSignals()
	}
	if t.current() == nil && t.options.Notifier.Supervised() {
		since := time.Now()
		// If systemd cannot be asked, assume an ordinary stop, which must never drain.
		if stopping, action, _ := t.system.Stopping(ctx); stopping {
			n := newSavedShutdown(since, t.options.Window, t.options.Window)
			n.Action, n.Bypass = action, true
			t.begin(n)
		}
	}
	p := t.current()
	if p == nil {
		return
	}
	if t.options.DryRun {
		t.options.Notifier.ExtendStop(askAllowance) // for the report
		t.publish()
		return
	}
	t.options.Notifier.ExtendStop(max(time.Until(p.Deadline), 0) + exitAllowance)
	t.Alive()
	go t.publish()
	if t.options.Notifier.Supervised() {
		go t.commit(ctx)
	}
	select {
	case <-p.over:
	case <-ctx.Done():
	}
}

// awaitSignals is for a dry run, whose SIGTERM can overtake logind's signal since nothing holds the host.
func (t *Trigger) awaitSignals() {
	flushed := make(chan struct{})
	select {
	case t.flush <- flushed:
	default:
	}
	select {
	case <-flushed:
	case <-time.After(2 * signalReadTimeout):
	}
}

// commit keeps a pod that starts during the drain from cancelling the shutdown.
func (t *Trigger) commit(ctx context.Context) {
	if err := t.system.CommitShutdown(ctx); err != nil && ctx.Err() == nil {
		t.locked(func() {
			t.facts.commitWarning = problem.Warn(problem.ShutdownUncommitted, err.Error(), "if the host stays up with its services stopped, reset it")
		})
		t.publish()
	}
}
