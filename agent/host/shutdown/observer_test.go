package shutdown

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd"
	"bowout/systemd/logindtest"
)

// observing is a rig that has an Observer in place of its Trigger.
func observing(t *testing.T, options Options) *rig {
	t.Helper()
	r := &rig{t: t, host: logindtest.New(t, hostState{Limit: 5 * time.Second})}
	options.Window, options.RunDir = time.Minute, filepath.Join(r.host.System.Root, "run")
	observer := NewObserver(options)
	observer.system = r.host.System
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		observer.Run(ctx, func(h pass.Host) {
			r.seenMu.Lock()
			defer r.seenMu.Unlock()
			r.seen = append(r.seen, h)
		})
	})
	r.end = func() { cancel(); running.Wait() }
	t.Cleanup(r.end)
	r.await("logind's answer", func(h pass.Host) bool { return h.Known })
	return r
}

func TestAnObserverGivesEachShutdownTheDeadlineThatItWouldHaveHad(t *testing.T) {
	for manage, want := range map[bool]time.Duration{true: time.Minute, false: 5 * time.Second} {
		r := observing(t, Options{ManageLogind: manage})
		for range 2 {
			if n := r.shutDown(); n.Deadline.Sub(n.Since) != want {
				t.Errorf("manage-logind %t: held for %s, want %s", manage, n.Deadline.Sub(n.Since), want)
			}
			r.host.Set(func(s *hostState) { s.Preparing = false })
			r.await("the cancellation", func(h pass.Host) bool { return h.Shutdown == nil })
		}
		if got := r.host.State(); got.Granted != 0 || r.host.System.LimitFiles().Own() != 0 {
			t.Errorf("it took a lock or raised the limit: %+v", got)
		}
	}
}

func TestAnObserversStopIsAShutdownOnlyIfSystemdSaysSo(t *testing.T) {
	unit := asUnit(t)
	for _, stopping := range []bool{false, true} {
		r := observing(t, Options{Notifier: unit})
		r.host.Set(func(s *hostState) { s.Stopping = stopping })
		r.end()
		if n := r.last().Shutdown; (n != nil && n.Bypass) != stopping {
			t.Errorf("stopping is %t, and it reported %+v", stopping, n)
		}
	}
}

func TestPoweroffHearsThatTheAgentOnlyObserves(t *testing.T) {
	r := observing(t, Options{})
	request, err := RequestPowerCut(filepath.Join(r.host.System.Root, "run"))
	if err != nil {
		t.Fatal(err)
	}
	defer request.Close()
	if n := r.shutDown(); !n.PowerCut {
		t.Errorf("it reported %+v", n)
	}
	if err := request.Await(t.Context()); !errors.Is(err, ErrDryRun) {
		t.Errorf("got %v, want %v", err, ErrDryRun)
	}
}

func TestStandingDownLeavesALimitThatTheKubeletNeeds(t *testing.T) {
	for _, kubelet := range []bool{false, true} {
		host := logindtest.New(t, hostState{Limit: time.Minute, Kubelet: kubelet})
		host.Write(systemd.DropIn, "[Login]\nInhibitDelayMaxSec=60\n")
		if err := standDown(t.Context(), host.System, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(filepath.Join(host.System.Root, systemd.DropIn)); (err == nil) != kubelet {
			t.Errorf("the kubelet's lock is %t, and of the drop-in: %v", kubelet, err)
		}
	}
}
