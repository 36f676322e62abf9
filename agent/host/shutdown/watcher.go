package shutdown

import (
	"context"
	"errors"
	"time"

	"bowout/agent/problem"
	"bowout/agent/when"
	"bowout/systemd"
)

const (
	// idleInterval bounds how long a hung bus goes unnoticed.
	idleInterval = 10 * time.Second
	// pendingInterval bounds how long a cancelled shutdown goes unnoticed: most cancellations send no signal.
	pendingInterval = 250 * time.Millisecond
	// Retries start fast, since a restart of logind takes a moment, and slow down.
	firstRetry, lastRetry = 50 * time.Millisecond, 2 * time.Second
	// signalReadTimeout bounds how long rereading logind's limit may delay the report of a signal.
	signalReadTimeout = 250 * time.Millisecond
	// startAllowance is the time that logind gets, after its limit, to start the shutdown.
	startAllowance = 5 * time.Second
)

// watcher is the one goroutine that talks to logind.
type watcher struct {
	*Trigger
	logind *systemd.Logind
	// lockGranted is true if this run of logind granted the lock that is held.
	lockGranted bool
	// earlier is the shutdown that a previous run saved, until it is resumed or found stale.
	earlier *savedShutdown
	// inheritedExpiry came with an inherited lock, and is zero once logind has said that no shutdown is pending.
	inheritedExpiry time.Time
	limits          chan observation
	retry           time.Duration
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
			w.handleSignal(ctx, signal)
		case <-gone:
			w.handleQueuedSignals(ctx)
			w.disconnect()
		case flushed := <-w.flush:
			w.flushSignals(ctx)
			close(flushed)
		case <-w.wake:
		case <-time.After(w.interval()):
		}
		w.reconcile(ctx)
	}
}

func (w *watcher) interval() time.Duration {
	switch {
	case w.current() != nil:
		return pendingInterval
	case w.retry > 0:
		return w.retry
	case w.AliveEvery() > 0:
		return min(idleInterval, w.AliveEvery()) // Each poll renews the lock's expiry.
	}
	return idleInterval
}

func (w *watcher) disconnect() {
	if w.logind != nil {
		w.logind.Close()
	}
	w.logind, w.lockGranted = nil, false
}

// handleSignal acts on a signal that a shutdown has begun. A cancellation is left
// to the reconcile that follows.
func (w *watcher) handleSignal(ctx context.Context, signal systemd.Signal) {
	if !signal.Preparing || w.current() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, signalReadTimeout)
	defer cancel()
	_, _ = w.readLimitAndLocks(ctx) // On failure, the values last read are used.
	n := w.shutdownSince(signal.At)
	n.Action = signal.Action
	w.earlier = nil
	w.begin(n)
	w.publish()
}

func (w *watcher) handleQueuedSignals(ctx context.Context) {
	for w.logind != nil && len(w.logind.Signals()) > 0 {
		w.handleSignal(ctx, <-w.logind.Signals())
	}
}

// flushSignals handles the signals that are still on the bus, which come before the answer to any call.
func (w *watcher) flushSignals(ctx context.Context) {
	if w.logind != nil {
		ctx, cancel := context.WithTimeout(ctx, signalReadTimeout)
		defer cancel()
		_, _ = w.logind.Preparing(ctx)
	}
	w.handleQueuedSignals(ctx)
}

func (w *watcher) shutdownSince(since time.Time) savedShutdown {
	limit := w.options.Window
	w.locked(func() {
		if w.facts.limit > 0 || w.facts.logindErr == nil && w.facts.known {
			limit = w.facts.limit
		}
	})
	hold := min(w.options.Window, limit)
	if w.options.DryRun && w.options.ManageLogind {
		hold = w.options.Window // The limit would have been raised.
	}
	n := newSavedShutdown(since, hold, limit)
	n.Logind = w.logind.ID()
	return n
}

// reconcile updates the lock and the shutdown from logind's present state, and publishes them.
func (w *watcher) reconcile(ctx context.Context) {
	err := w.syncWithLogind(ctx)
	if ctx.Err() != nil {
		return // A cancelled call is not logind's failure, and must not drop the stored lock.
	}
	if err == nil {
		w.retry = 0
	} else {
		w.retry = min(max(2*w.retry, firstRetry), lastRetry)
		w.handleLogindError(ctx, err)
	}
	w.locked(func() { w.facts.logindErr = err })
	w.publish()
}

func (w *watcher) syncWithLogind(ctx context.Context) (err error) {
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
		// The signal has the true start time, and may have been queued during this call.
		w.handleQueuedSignals(ctx)
		return w.adoptPendingShutdown(ctx)
	}
	if p := w.current(); p != nil {
		if !w.shutdownCancelled(ctx, p.Deadline) {
			return nil
		}
		w.cancel(p)
		w.lockGranted = false
	}
	if w.earlier != nil && w.resumeIfStopping(ctx) {
		return nil
	}
	w.forgetEarlier()
	w.inheritedExpiry = time.Time{}
	w.locked(func() { w.facts.known, w.facts.noShutdownAt = true, time.Now() })
	if w.options.DryRun {
		_, err := w.readLimitAndLocks(ctx)
		return err
	}
	return w.ensureLock(ctx)
}

// shutdownCancelled asks systemd whether a shutdown that logind does not list is over. One
// that skipped logind, or outlived it, is still going on. If systemd cannot
// be asked, logind is believed once the deadline has passed.
func (w *watcher) shutdownCancelled(ctx context.Context, deadline time.Time) bool {
	stopping, _, err := w.system.Stopping(ctx)
	return !stopping && ctx.Err() == nil && (err == nil || time.Now().After(deadline))
}

// ensureLock takes the lock, unless it is held and listed, while no shutdown is pending.
func (w *watcher) ensureLock(ctx context.Context) error {
	if !w.lockGranted {
		if err := w.takeLock(ctx); err != nil {
			return err
		}
	}
	listed, err := w.readLimitAndLocks(ctx)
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
	w.lockGranted = err == nil
	if err != nil {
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

// readLimitAndLocks reads the limit and the locks, and reports whether ours is among them.
func (w *watcher) readLimitAndLocks(ctx context.Context) (listed bool, err error) {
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

// adoptPendingShutdown handles a shutdown that is pending although its signal was not received.
func (w *watcher) adoptPendingShutdown(ctx context.Context) error {
	if w.current() != nil {
		return nil
	}
	_, err := w.readLimitAndLocks(ctx)
	switch n := w.earlier; {
	case n != nil && !n.expired() && (n.Logind == w.logind.ID() || w.holding()):
		w.resume()
	case n != nil && w.resumeIfStopping(ctx):
	default:
		guess := w.shutdownSince(time.Now())
		guess.Guessed = true
		// The last run may have stalled before the signal, with the host held ever since.
		guess.Deadline = when.Soonest(guess.Deadline, w.inheritedExpiry)
		w.earlier = nil
		w.begin(guess)
	}
	return err
}

// handleLogindError falls back on systemd and the saved shutdown, and drops a useless lock.
func (w *watcher) handleLogindError(ctx context.Context, logindErr error) {
	w.handleQueuedSignals(ctx)
	if errors.Is(logindErr, systemd.ErrShuttingDown) {
		return // The next reconcile finds the shutdown.
	}
	// If logind is only slow, its signals still arrive on this connection.
	signalsLost := !errors.Is(logindErr, systemd.ErrNoReply)
	if signalsLost {
		w.disconnect()
	}
	// systemd empties the descriptor store when the unit stops. So if a lock was
	// inherited, the saved shutdown is not left over from before a soft reboot.
	if w.earlier != nil && !w.earlier.expired() && w.holding() {
		w.resume()
	}
	w.askSystemd(ctx)
	w.locked(func() {
		// With no way to receive the signal, the lock only makes a shutdown wait out the
		// whole limit. Without it, the unit's stop gets to drain at once.
		if signalsLost && w.pending == nil && ctx.Err() == nil {
			w.setLock(nil)
		}
	})
}

// askSystemd finds out whether the host is going down without logind. systemd does not
// know of a shutdown that logind is still delaying, so it is not asked during one.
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
		_ = writeSavedShutdown(w.options.RunDir, nil) // If the file stays, the next run finds it stale again.
	}
}

// LogindProblem describes an error from the systemd package as a reason for having no lock.
func LogindProblem(err error) problem.Problem {
	code := problem.LogindFailed
	switch {
	case errors.Is(err, systemd.ErrNoBus):
		code = problem.BusMissing
	case errors.Is(err, systemd.ErrBusHung):
		code = problem.BusHung
	case errors.Is(err, systemd.ErrNoLogind):
		code = problem.LogindMissing
	case errors.Is(err, systemd.ErrNoReply):
		code = problem.LogindHung
	case errors.Is(err, systemd.ErrDenied):
		code = problem.BusDenied
	case errors.Is(err, systemd.ErrShuttingDown):
		code = problem.HostGoingDown
	}
	return problem.Fail(code, err.Error(), systemd.Fix(err))
}
