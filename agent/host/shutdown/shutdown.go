// Package shutdown holds logind's delay lock and reports when the host is
// going down. It owns the release: once it has reported a shutdown, it lets
// the host go by the deadline whatever the rest of the agent does.
// It also keeps a host to one agent, watches the sentinel files, and asks logind to reboot.
package shutdown

import (
	"context"
	"os"
	"reflect"
	"sync"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/systemd"
)

// Who is the name under which logind lists the lock.
const Who = "bowout"

// Options are the settings of a Trigger.
type Options struct {
	// Window is the longest that a shutdown is held.
	Window time.Duration
	// ManageLogind allows raising logind's limit to Window.
	ManageLogind bool
	// RunDir keeps the file from which a drain resumes after a crash.
	RunDir   string
	Notifier *systemd.Notifier
	// DryRun only reports: it takes no lock, leaves logind's limit alone and orders no unit.
	// Each shutdown has the deadline that it would have had, and is released from the start.
	DryRun bool
}

// Trigger watches for the shutdown of the host.
type Trigger struct {
	options Options
	system  systemd.System
	// wake asks for a reconcile before the next poll.
	wake chan struct{}
	// flush asks the watcher to take in the signals that are on their way, and to close the channel then.
	flush chan chan struct{}
	// reconciledOnce is closed after Run's first reconcile.
	reconciledOnce chan struct{}

	// mu is never held across anything that can block: the release needs it.
	mu      sync.Mutex
	running bool
	// stopping is true from SIGTERM on.
	stopping bool
	lock     *os.File
	pending  *pending
	facts    facts

	// publishing keeps reports, and writes of the saved shutdown, in order.
	publishing  sync.Mutex
	report      func(pass.Host)
	reported    pass.Host
	saved       *savedShutdown
	saveErr     error
	savedExpiry time.Time
}

// facts is what has been learnt of the host, apart from a shutdown.
type facts struct {
	known   bool
	limit   time.Duration
	kubelet bool
	// noShutdownAt is when logind last said that no shutdown is pending.
	noShutdownAt time.Time
	// logindErr is why the last reconcile failed.
	logindErr                                 error
	limitWarning, orderWarning, commitWarning problem.Problem
	// limitTried and orderTried are true once that task has succeeded or failed.
	limitTried, orderTried bool
}

// New returns a Trigger, which does nothing until Run.
func New(options Options) *Trigger {
	return &Trigger{options: options, wake: make(chan struct{}, 1), flush: make(chan chan struct{}, 1), reconciledOnce: make(chan struct{})}
}

// Run holds the lock and calls report, which must not block, with the whole
// state at each change. It outlasts every failure, and returns when ctx ends.
// A lock in systemd's descriptor store stays there for the next run.
func (t *Trigger) Run(ctx context.Context, report func(pass.Host)) {
	t.setReport(report)
	t.locked(func() { t.running, t.lock = true, t.options.Notifier.InheritedLock() }) // After StandDown there is none.

	// Whatever waits for PID 1 or a disk runs in its own goroutine, so that it
	// never delays the report of a signal.
	var background sync.WaitGroup
	limits := make(chan observation, 1)
	w := &watcher{Trigger: t, limits: limits, earlier: readSavedShutdown(t.options.RunDir)}
	if w.holding() {
		w.inheritedExpiry = readLockExpiry(t.options.RunDir)
	}
	t.Alive()
	w.reconcile(ctx)
	close(t.reconciledOnce)
	if !t.options.DryRun {
		background.Go(func() { t.reconcileLimit(ctx, limits) })
		background.Go(func() { t.ensureStopOrder(ctx) })
	}
	// Without inotify, the regular poll finds the same changes later.
	background.Go(func() { _ = t.system.WatchLogind(ctx, t.reconcileSoon) })
	w.watch(ctx)
	background.Wait()

	t.setReport(nil)
	t.locked(func() {
		if t.pending != nil {
			t.pending.timer.Stop()
			t.pending.finish()
		}
		_ = t.lock.Close()
		t.running, t.lock, t.pending = false, nil, nil
	})
}

func (t *Trigger) reconcileSoon() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *Trigger) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *Trigger) setReport(report func(pass.Host)) {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	t.report = report
}

// publish saves the shutdown and then reports to the agent, in that order: a crash
// must not forget a deadline that the agent has acted on.
func (t *Trigger) publish() {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	if t.report == nil {
		return
	}
	t.takeUpPowerCut()
	host, current := t.snapshot()
	if !reflect.DeepEqual(current, t.saved) {
		t.saved, t.saveErr = current, writeSavedShutdown(t.options.RunDir, current)
	}
	t.saveLockExpiry()
	if current != nil && t.saveErr != nil {
		host.Problems = append(host.Problems, problem.Warn(problem.DeadlineUnsaved,
			"a crash would forget this shutdown's deadline: "+t.saveErr.Error(), "make run-dir writable"))
	}
	if !reflect.DeepEqual(host, t.reported) {
		t.reported = host
		t.report(host)
	}
}

func (t *Trigger) snapshot() (pass.Host, *savedShutdown) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.facts
	host := pass.Host{Known: f.known, Limit: f.limit, KubeletShutdown: f.kubelet}
	var current *savedShutdown
	if t.pending != nil {
		copied := t.pending.savedShutdown
		current, host.Shutdown = &copied, copied.shutdown()
	}
	if t.options.DryRun {
		if current == nil && f.logindErr != nil {
			host.Problems = append(host.Problems, LogindProblem(f.logindErr))
		}
		return host, current
	}
	switch {
	case current != nil && current.Released:
		host.Problems = append(host.Problems, problem.Fail(problem.HostGoingDown, "the lock has been released for the shutdown", ""))
	case f.logindErr != nil:
		host.Problems = append(host.Problems, LogindProblem(f.logindErr))
	case t.lock == nil:
		host.Problems = append(host.Problems, problem.Fail(problem.HostGoingDown, "the shutdown began before the lock could be taken", ""))
	default:
		host.Locked = true
		host.Starting = current == nil && (!f.limitTried || !f.orderTried)
	}
	for _, warning := range []problem.Problem{f.limitWarning, f.orderWarning, f.commitWarning} {
		if warning.Code != "" {
			host.Problems = append(host.Problems, warning)
		}
	}
	if f.kubelet {
		host.Problems = append(host.Problems, problem.Warn(problem.KubeletShutdown,
			"the kubelet holds a delay lock for its own graceful shutdown, so the order of a drain cannot be promised",
			"set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s in its config"))
	}
	return host, current
}
