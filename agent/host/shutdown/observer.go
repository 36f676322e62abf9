package shutdown

import (
	"context"
	"errors"
	"reflect"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd"
)

// An observer that is told to stop gets lastLookTimeout to ask whether the host is going
// down, which is slow only if systemd is. It then needs saveAllowance for its report.
const lastLookTimeout, saveAllowance = 5 * time.Second, 5 * time.Second

// Observer reports a shutdown as a Trigger does, for an agent with dry-run on. It takes
// no lock, leaves logind's limit alone and orders no unit.
type Observer struct {
	options Options
	system  systemd.System

	// Only Run's goroutine uses the rest.
	logind   *systemd.Logind
	host     pass.Host
	pending  *savedShutdown
	report   func(pass.Host)
	reported pass.Host
}

// NewObserver returns an Observer, which does nothing until Run.
func NewObserver(options Options) *Observer { return &Observer{options: options} }

// Run calls report, which must not block, with the whole state at each change. When ctx
// ends it looks once more, since the stop may be the first sign that the host is going down.
func (o *Observer) Run(ctx context.Context, report func(pass.Host)) {
	o.report = report
	defer o.disconnect()
	for retry := time.Duration(0); ctx.Err() == nil; {
		err := o.look(ctx)
		if ctx.Err() != nil {
			break // A cancelled call is not logind's failure.
		}
		o.publish(err)
		pause := idleInterval
		if retry = min(max(2*retry, firstRetry), lastRetry); err != nil {
			pause = retry
		} else {
			retry = 0
		}
		if o.pending != nil {
			pause = pendingInterval
		}
		o.wait(ctx, pause)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookTimeout)
	defer cancel()
	o.options.Notifier.ExtendStop(lastLookTimeout + saveAllowance)
	o.lastLook(ctx)
}

func (o *Observer) wait(ctx context.Context, pause time.Duration) {
	var signals <-chan systemd.Signal
	var gone <-chan struct{}
	if o.logind != nil {
		signals, gone = o.logind.Signals(), o.logind.Gone()
	}
	select {
	case signal := <-signals:
		o.hear(signal)
	case <-gone:
		o.disconnect()
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// hear reports at once: nothing holds the host while logind is asked for more.
func (o *Observer) hear(signal systemd.Signal) {
	if signal.Preparing && o.pending == nil {
		o.begin(signal.At).Action = signal.Action
		o.publish(nil)
	}
}

func (o *Observer) hearQueued() {
	for o.logind != nil && len(o.logind.Signals()) > 0 {
		o.hear(<-o.logind.Signals())
	}
}

func (o *Observer) disconnect() {
	o.hearQueued()
	if o.logind != nil {
		o.logind.Close()
		o.logind = nil
	}
}

// begin gives a shutdown the deadline that a Trigger would have had.
func (o *Observer) begin(since time.Time) *savedShutdown {
	hold := o.options.Window
	if !o.options.ManageLogind && o.host.Limit > 0 {
		hold = min(hold, o.host.Limit)
	}
	n := newSavedShutdown(since, hold, o.host.Limit)
	n.Released, n.DryRun = true, true
	o.pending = &n
	return o.pending
}

func (o *Observer) look(ctx context.Context) (err error) {
	defer func() {
		// If logind is only slow, its signals still arrive on this connection.
		if err != nil && !errors.Is(err, systemd.ErrNoReply) && ctx.Err() == nil {
			o.disconnect()
		}
	}()
	if o.logind == nil {
		if o.logind, err = o.system.Logind(ctx); err != nil {
			return err
		}
	}
	if o.pending == nil {
		if err := o.readLimitAndLocks(ctx); err != nil {
			return err
		}
	}
	preparing, err := o.logind.Preparing(ctx)
	if err != nil {
		return err
	}
	o.host.Known = true
	if preparing {
		o.hearQueued()
	}
	switch {
	case preparing && o.pending == nil:
		o.begin(time.Now()).Guessed = true
	case !preparing && o.pending != nil:
		if stopping, _, err := o.system.Stopping(ctx); err == nil && !stopping {
			o.pending = nil
			_ = writeSavedShutdown(o.options.RunDir, nil) // If the file stays, it expires.
		}
	}
	return nil
}

func (o *Observer) readLimitAndLocks(ctx context.Context) error {
	limit, err := o.logind.Limit(ctx)
	if err != nil {
		return err
	}
	locks, err := o.logind.Inhibitors(ctx)
	if err == nil {
		o.host.Limit, o.host.KubeletShutdown = limit, locks.DelayedBy("kubelet")
	}
	return err
}

func (o *Observer) lastLook(ctx context.Context) {
	since := time.Now()
	if o.hearQueued(); o.pending != nil {
		return
	}
	// The signal may still be on its way through the bus. It comes before the answer to any call.
	if o.logind != nil {
		ctx, cancel := context.WithTimeout(ctx, signalReadTimeout)
		defer cancel()
		_, _ = o.logind.Preparing(ctx)
	}
	// Only the unit would have drained in a shutdown that skips logind.
	if o.hearQueued(); o.pending != nil || !o.options.Notifier.Supervised() {
		return
	}
	if stopping, action, _ := o.system.Stopping(ctx); stopping {
		n := o.begin(since)
		n.Action, n.Bypass, n.Deadline = action, true, since.Add(o.options.Window)
		o.publish(nil)
	}
}

func (o *Observer) publish(logindErr error) {
	host := o.host
	if n := o.pending; n != nil {
		heard := n.PowerCut
		if n.PowerCut = heard || powerCutRequested(o.options.RunDir); n.PowerCut && !heard {
			_ = writeSavedShutdown(o.options.RunDir, n) // Without it, bowout poweroff only waits until the agent has gone.
		}
		host.Known, host.Shutdown = true, n.shutdown()
	} else if logindErr != nil {
		host.Problems = append(host.Problems, LogindProblem(logindErr))
	}
	if !reflect.DeepEqual(host, o.reported) {
		o.reported = host
		o.report(host)
	}
}
