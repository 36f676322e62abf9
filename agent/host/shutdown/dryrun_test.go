package shutdown

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd"
	"bowout/systemd/logindtest"
)

// observing starts a Trigger for a dry run, and waits until it has heard from logind.
func observing(t *testing.T, options Options) *rig {
	t.Helper()
	options.Window, options.DryRun = time.Minute, true
	r := start(t, logindtest.New(t, hostState{Limit: 5 * time.Second}), options)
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
		r.Stop(t.Context())
		if n := r.last().Shutdown; (n != nil && n.Bypass) != stopping {
			t.Errorf("stopping is %t, and it reported %+v", stopping, n)
		}
	}
}

func TestAnObserversStopWaitsForASignalThatIsOnItsWay(t *testing.T) {
	for range 10 {
		r := observing(t, Options{})
		r.host.Signal(logindtest.Owner, true)
		r.Stop(t.Context())
		if got := r.last(); got.Shutdown == nil || got.Shutdown.Guessed || len(got.Problems) > 0 {
			t.Fatalf("at the stop it had reported %+v", got)
		}
	}
}

func TestAnObserverReportsThatLogindIsGone(t *testing.T) {
	r := observing(t, Options{})
	if got := r.last().Problems; len(got) > 0 {
		t.Errorf("with logind well, the problems are %v", got)
	}
	r.fail(logindtest.NoOwner)
	r.await("the failure", failsWith(systemd.ErrNoLogind))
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
