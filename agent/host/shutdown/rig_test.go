package shutdown

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/systemd"
	"bowout/systemd/logindtest"
)

type hostState = logindtest.State

const patience = 30 * time.Second

// rig is a running Trigger on a fake host.
type rig struct {
	*Trigger
	t    *testing.T
	host *logindtest.Host
	// end stops the Trigger as a crash would: with no call of Stop.
	end func()

	seenMu sync.Mutex
	seen   []pass.Host
}

func start(t *testing.T, host *logindtest.Host, options Options) *rig {
	t.Helper()
	options.RunDir = filepath.Join(host.System.Root, "run")
	r := &rig{Trigger: New(options), t: t, host: host}
	r.system = host.System
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.Run(ctx, func(h pass.Host) {
			r.seenMu.Lock()
			defer r.seenMu.Unlock()
			r.seen = append(r.seen, h)
		})
	})
	r.end = func() { cancel(); running.Wait() }
	t.Cleanup(r.end)
	return r
}

// protected starts a Trigger whose window fits logind's limit, and waits for its lock.
func protected(t *testing.T, window time.Duration, notifier *systemd.Notifier) *rig {
	t.Helper()
	r := start(t, logindtest.New(t, hostState{Limit: time.Hour}), Options{Window: window, Notifier: notifier})
	r.await("the lock", locked)
	return r
}

func asUnit(t *testing.T) *systemd.Notifier {
	t.Helper()
	path := "@" + filepath.Base(filepath.Dir(t.TempDir()))
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() { // Reading closes any descriptor that was sent along.
		for err := error(nil); err == nil; {
			_, _, err = socket.ReadFrom(make([]byte, 4096))
		}
	}()
	t.Setenv("NOTIFY_SOCKET", path)
	return systemd.NewNotifier()
}

func (r *rig) last() pass.Host {
	r.seenMu.Lock()
	defer r.seenMu.Unlock()
	if len(r.seen) == 0 {
		return pass.Host{}
	}
	return r.seen[len(r.seen)-1]
}

func (r *rig) await(what string, holds func(pass.Host) bool) pass.Host {
	r.t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if h := r.last(); holds(h) {
			return h
		} else if time.Now().After(end) {
			r.t.Fatalf("still waiting for %s; the report is %+v and the host %+v", what, h, r.host.State())
		}
	}
}

func (r *rig) awaitLocks(count int) {
	r.t.Helper()
	r.await("logind's count of locks", func(pass.Host) bool { return r.host.State().Locks == count })
}

func (r *rig) awaitLimit(limit time.Duration) {
	r.t.Helper()
	r.await("a limit of "+limit.String(), func(h pass.Host) bool { return h.Limit == limit })
}

func (r *rig) shutDown() pass.Shutdown {
	r.t.Helper()
	r.host.Signal(logindtest.Owner, true)
	return *r.await("the shutdown", goingDown).Shutdown
}

func (r *rig) fail(fault logindtest.Fault) {
	r.host.Set(func(s *hostState) { s.Fault = fault })
	r.reconcileSoon()
}

// staysHeld fails if the shutdown is withdrawn or released during several polls.
func (r *rig) staysHeld() {
	r.t.Helper()
	for end := time.Now().Add(4 * pendingInterval); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if r.last().Shutdown == nil || r.host.State().Locks != 1 {
			r.t.Fatalf("no longer held: the report is %+v and the host %+v", r.last(), r.host.State())
		}
	}
}

func locked(h pass.Host) bool    { return h.Locked && h.Known && h.Shutdown == nil }
func started(h pass.Host) bool   { return locked(h) && !h.Starting }
func goingDown(h pass.Host) bool { return h.Shutdown != nil }

func warns(text string) func(pass.Host) bool {
	return func(h pass.Host) bool { return strings.Contains(problem.Join(h.Warnings()), text) }
}

func failsWith(cause error) func(pass.Host) bool {
	code := map[error]problem.Code{
		systemd.ErrNoBus: problem.BusMissing, systemd.ErrBusHung: problem.BusHung, systemd.ErrDenied: problem.BusDenied,
		systemd.ErrNoLogind: problem.LogindMissing, systemd.ErrNoReply: problem.LogindHung, systemd.ErrShuttingDown: problem.HostGoingDown,
	}[cause]
	return func(h pass.Host) bool {
		if h.Locked || len(h.Problems) == 0 {
			return false
		}
		got := h.Problems[0]
		worded := strings.HasPrefix(got.Text, cause.Error()) && got.Fix == systemd.Fix(cause)
		return worded && got.Code == code && got.Severity == problem.Failed
	}
}
