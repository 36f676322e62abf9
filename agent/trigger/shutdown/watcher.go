package shutdown

import (
	"context"
	"errors"
	"time"

	"bowout/systemd"
)

const (
	// idleInterval bounds how long a hung bus goes unnoticed.
	idleInterval = 10 * time.Second
	// pendingInterval bounds how long a cancellation does: most send no signal.
	pendingInterval = 250 * time.Millisecond
	// Retries start fast, since a restart of logind takes a moment, and slow down.
	firstRetry, lastRetry = 50 * time.Millisecond, 2 * time.Second
	// signalPatience is how long fresh facts may keep a signal from its report.
	signalPatience = 250 * time.Millisecond
	// startAllowance is the time that logind gets, after its limit, to start the shutdown.
	startAllowance = 5 * time.Second
)

// watcher is the one goroutine that talks to logind.
type watcher struct {
	*Trigger
	logind *systemd.Logind
	// vouched is true if this run of logind granted the lock that is held.
	vouched bool
	// earlier is the note of a previous run, until it is resumed or found stale.
	earlier *note
	limits  chan observation
	retry   time.Duration
}

func (w *watcher) watch(ctx context.Context) {
	defer w.disconnect()
	for ctx.Err() == nil {
		var signals <-chan systemd.Signal
		var gone <-chan struct{}
		if w.logind != nil {
			signals, gone = w.logind.Signals(), w.logind.Gone()
		}
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			w.hear(ctx, signal)
		case <-gone:
			w.hearQueued(ctx)
			w.disconnect()
		case <-w.wake:
		case <-time.After(w.interval()):
		}
		w.look(ctx)
	}
}

func (w *watcher) interval() time.Duration {
	switch {
	case w.current() != nil:
		return pendingInterval
	case w.retry > 0:
		return w.retry
	}
	return idleInterval
}

func (w *watcher) disconnect() {
	if w.logind != nil {
		w.logind.Close()
	}
	w.logind, w.vouched = nil, false
}

// hear acts on a signal that a shutdown has begun. The opposite signal needs
// nothing but the look that follows.
func (w *watcher) hear(ctx context.Context, signal systemd.Signal) {
	if !signal.Preparing || w.current() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, signalPatience)
	defer cancel()
	_, _ = w.survey(ctx) // The last survey stands in for one that fails.
	n := w.noteFrom(signal.At)
	n.Action = signal.Action
	w.earlier = nil
	w.begin(n)
	w.publish()
}

func (w *watcher) hearQueued(ctx context.Context) {
	for w.logind != nil && len(w.logind.Signals()) > 0 {
		w.hear(ctx, <-w.logind.Signals())
	}
}

func (w *watcher) noteFrom(since time.Time) note {
	limit := w.options.Window
	w.locked(func() {
		if w.facts.limit > 0 || w.facts.trouble == nil && w.facts.known {
			limit = w.facts.limit
		}
	})
	n := newNote(since, min(w.options.Window, limit), limit)
	n.Logind = w.logind.ID()
	return n
}

// look brings everything in line with what logind says now.
func (w *watcher) look(ctx context.Context) {
	err := w.consult(ctx)
	if ctx.Err() != nil {
		return // A call that was cut short says nothing, and must not cost the stored lock.
	}
	if err == nil {
		w.retry = 0
	} else {
		w.retry = min(max(2*w.retry, firstRetry), lastRetry)
		w.cope(ctx, err)
	}
	w.locked(func() { w.facts.trouble = err })
	w.publish()
}

func (w *watcher) consult(ctx context.Context) (err error) {
	if w.logind == nil {
		if w.logind, err = w.system.Logind(ctx); err != nil {
			return err
		}
	}
	preparing, err := w.logind.Preparing(ctx)
	if err != nil {
		return err
	}
	if preparing {
		// The signal, which tells the true start, may be waiting behind this look.
		w.hearQueued(ctx)
		return w.join(ctx)
	}
	if p := w.current(); p != nil {
		if !w.calledOff(ctx, p.Deadline) {
			return nil
		}
		w.cancel(p)
		w.vouched = false
	}
	if w.earlier != nil && w.resumeIfStopping(ctx) {
		return nil
	}
	w.forgetEarlier()
	w.locked(func() { w.facts.known = true })
	return w.protect(ctx)
}

// calledOff confirms that a shutdown which logind does not know is over: one
// that skipped logind, or outlived it, is still going on. If systemd cannot
// be asked, logind is believed once the deadline has passed.
func (w *watcher) calledOff(ctx context.Context, deadline time.Time) bool {
	stopping, _, err := w.system.Stopping(ctx)
	return !stopping && ctx.Err() == nil && (err == nil || time.Now().After(deadline))
}

// protect makes sure of the lock while no shutdown is pending.
func (w *watcher) protect(ctx context.Context) error {
	if !w.vouched {
		if err := w.takeLock(ctx); err != nil {
			return err
		}
	}
	listed, err := w.survey(ctx)
	if err != nil {
		return err
	}
	if !listed {
		if err := w.takeLock(ctx); err != nil {
			return err
		}
	}
	var seen observation
	w.locked(func() { seen = observation{w.facts.limit, w.facts.kubelet} })
	select {
	case <-w.limits:
	default:
	}
	w.limits <- seen
	return nil
}

func (w *watcher) takeLock(ctx context.Context) error {
	lock, err := w.logind.Inhibit(ctx, Who, "Drain the node before it goes down")
	if w.vouched = err == nil; err != nil {
		return err
	}
	w.locked(func() {
		// Stop may have begun and released a shutdown in the meantime.
		if w.pending != nil && w.pending.Released {
			_ = lock.Close()
			return
		}
		w.setLock(lock)
	})
	return nil
}

// survey reads the limit and the locks, and reports whether ours is among them.
func (w *watcher) survey(ctx context.Context) (listed bool, err error) {
	limit, err := w.logind.Limit(ctx)
	if err != nil {
		return false, err
	}
	w.locked(func() { w.facts.limit = limit })
	locks, err := w.logind.Inhibitors(ctx)
	if err != nil {
		return false, err
	}
	w.locked(func() { w.facts.kubelet = locks.DelayedBy("kubelet") })
	return locks.DelayedBy(Who), nil
}

// join takes up a shutdown that is pending although its signal was not heard.
func (w *watcher) join(ctx context.Context) error {
	if w.current() != nil {
		return nil
	}
	_, err := w.survey(ctx)
	switch n := w.earlier; {
	case n != nil && !n.expired() && (n.Logind == w.logind.ID() || w.holding()):
		w.resume()
	case n != nil && w.resumeIfStopping(ctx):
	default:
		guess := w.noteFrom(time.Now())
		guess.Guessed = true
		w.earlier = nil
		w.begin(guess)
	}
	return err
}

// cope does what can be done without logind.
func (w *watcher) cope(ctx context.Context, trouble error) {
	w.hearQueued(ctx)
	if errors.Is(trouble, systemd.ErrShuttingDown) {
		return // The next look finds the shutdown.
	}
	// A logind that is merely slow would still be heard on this connection.
	deaf := !errors.Is(trouble, systemd.ErrNoReply)
	if deaf {
		w.disconnect()
	}
	// The store loses its lock when the unit stops, so a note that comes with
	// one is not left over from before a soft reboot.
	if w.earlier != nil && !w.earlier.expired() && w.holding() {
		w.resume()
	}
	w.askSystemd(ctx)
	w.locked(func() {
		// A lock whose signal nobody can hear only makes a shutdown wait out the
		// whole limit. Without it, the unit's stop gets to drain at once.
		if deaf && w.pending == nil && ctx.Err() == nil {
			w.setLock(nil)
		}
	})
}

// askSystemd settles whether the host is going down, where systemd alone can:
// at any time that logind cannot still be delaying a shutdown.
func (w *watcher) askSystemd(ctx context.Context) {
	p := w.current()
	var known bool
	w.locked(func() { known = w.facts.known })
	if p == nil && known || p != nil && !p.expired() {
		return
	}
	stopping, _, err := w.system.Stopping(ctx)
	switch {
	case err != nil:
	case stopping && w.earlier != nil:
		w.resume()
	case !stopping && (w.earlier == nil || w.earlier.expired()):
		w.cancel(p)
		w.forgetEarlier()
		w.locked(func() { w.facts.known = true })
	}
}

func (w *watcher) holding() (held bool) {
	w.locked(func() { held = w.lock != nil })
	return held
}

func (w *watcher) resume() {
	w.begin(*w.earlier)
	w.earlier = nil
}

func (w *watcher) resumeIfStopping(ctx context.Context) bool {
	stopping, _, _ := w.system.Stopping(ctx)
	if stopping {
		w.resume()
	}
	return stopping
}

func (w *watcher) forgetEarlier() {
	if w.earlier != nil {
		w.earlier = nil
		_ = writeNote(w.options.RunDir, nil) // A note that stays is found stale again.
	}
}
