package shutdown

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/systemd"
	"bowout/systemd/logindtest"
)

func TestEachFaultHasItsOwnMessageAndPassesWithNoRestart(t *testing.T) {
	t.Parallel()
	for fault, cause := range map[logindtest.Fault]error{
		logindtest.NoSocket: systemd.ErrNoBus, logindtest.BusHung: systemd.ErrBusHung, logindtest.NoOwner: systemd.ErrNoLogind,
		logindtest.LogindHung: systemd.ErrNoReply, logindtest.Denied: systemd.ErrDenied,
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			t.Parallel()
			r := protected(t, time.Minute, nil)
			r.fail(fault)
			r.await("the cause", failsWith(cause))
			if fault == logindtest.LogindHung {
				r.awaitLocks(1) // Its signal would still be heard.
			} else {
				r.awaitLocks(0)
			}
			r.fail(logindtest.Healthy)
			r.await("the lock", locked)
			r.awaitLocks(1)
			r.shutDown()
		})
	}
}

func TestTheDeadlineUsesTheLimitAsItIsAtTheSignal(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Minute, nil)
	r.host.Set(func(s *hostState) { s.Limit = 30 * time.Second })
	if s := r.shutDown(); s.Deadline.Sub(s.Since) != 30*time.Second || s.Guessed || s.Bypass {
		t.Errorf("got %+v, want 30 s from the signal", s)
	}
}

func TestTheHostIsReleasedWhileTheBusAndTheAgentAreBothStuck(t *testing.T) {
	t.Parallel()
	r := protected(t, 3*time.Second, nil)
	s := r.shutDown()
	r.fail(logindtest.BusHung)
	stuck := make(chan struct{})
	defer close(stuck)
	r.setReport(func(pass.Host) { <-stuck })
	r.awaitLocks(0)
	if early := time.Until(s.Deadline); early > model.ReleaseMargin {
		t.Errorf("released %s before the deadline", early)
	}
}

func TestReleaseByOnlyTightensAndOnlyThePresentShutdown(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Hour, nil)
	r.ReleaseBy(time.Now())
	r.shutDown()
	r.staysHeld()
	r.ReleaseBy(time.Now().Add(50 * time.Millisecond))
	r.ReleaseBy(time.Now().Add(time.Minute))
	r.awaitLocks(0)
	r.await("the shutdown to outlast the release", func(h pass.Host) bool { return goingDown(h) && !h.Locked })

	r.host.Set(func(s *hostState) { s.Preparing = false })
	r.await("the lock, after a silent cancellation", locked)
	r.shutDown()
	r.staysHeld()
}

func TestACancellationBySignalKeepsTheLockAndRemovesTheNote(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Hour, nil)
	r.shutDown()
	r.host.Signal(logindtest.Owner, false)
	r.await("the cancellation", locked)
	r.awaitLocks(1)
	if n := readSavedShutdown(r.options.RunDir); n != nil {
		t.Errorf("the note is still there: %+v", n)
	}
}

func TestAShutdownThatGoesOnIsNotTakenForCancelled(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*hostState){
		"the bus goes":                  func(s *hostState) { s.Fault = logindtest.NoSocket },
		"logind goes":                   func(s *hostState) { s.Fault = logindtest.NoOwner },
		"logind forgets, systemd stops": func(s *hostState) { s.Preparing, s.Stopping = false, true },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := protected(t, time.Hour, nil)
			r.shutDown()
			r.host.Set(change)
			r.staysHeld()
		})
	}
}

func TestAShutdownThatOutlivesLogindsLimitOnARunningSystemIsOver(t *testing.T) {
	t.Parallel()
	r := start(t, logindtest.New(t, hostState{Limit: time.Second}), Options{Window: time.Second})
	r.await("the lock", locked)
	r.shutDown()
	r.fail(logindtest.NoOwner)
	r.await("the end of the shutdown", func(h pass.Host) bool { return h.Known && !goingDown(h) })
}

func TestARestartResumesUnderTheFirstDeadline(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Minute, nil)
	first := r.shutDown()
	r.end()
	again := start(t, r.host, Options{Window: time.Hour}).await("the shutdown", goingDown).Shutdown
	if !again.Since.Equal(first.Since) || !again.Deadline.Equal(first.Deadline.Round(0)) || again.Guessed {
		t.Errorf("resumed as %+v, want %+v", again, first)
	}
}

func TestAPendingShutdownWithNoUsableNoteIsAGuess(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*savedShutdown){
		"another boot":   func(n *savedShutdown) { n.BootID = "earlier" },
		"another logind": func(n *savedShutdown) { n.Logind = "before a soft reboot" },
		"expired":        func(n *savedShutdown) { n.Uptime -= 2 * time.Hour },
		"empty":          func(n *savedShutdown) { *n = savedShutdown{} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := protected(t, time.Minute, nil)
			first := r.shutDown()
			r.end()
			n := readSavedShutdown(r.options.RunDir)
			spoil(n)
			if err := writeSavedShutdown(r.options.RunDir, n); err != nil {
				t.Fatal(err)
			}
			again := start(t, r.host, Options{Window: time.Minute}).await("the shutdown", goingDown).Shutdown
			if !again.Guessed || again.Since.Equal(first.Since) {
				t.Errorf("got %+v, want a guess", again)
			}
		})
	}
}

func TestANoteOfAShutdownThatIsOverRaisesNothing(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Minute, nil)
	r.shutDown()
	r.end()
	r.host.Set(func(s *hostState) { s.Preparing = false })
	again := start(t, r.host, Options{Window: time.Minute})
	again.await("the lock", locked)
	again.end()
	if first := again.seen[0]; !locked(first) || readSavedShutdown(r.options.RunDir) != nil {
		t.Errorf("the first report is %+v and the note %+v", first, readSavedShutdown(r.options.RunDir))
	}
}

func TestSettingTheClockDoesNotMoveAResumedDeadline(t *testing.T) {
	t.Parallel()
	dir, n := t.TempDir(), newSavedShutdown(time.Now(), time.Minute, time.Minute)
	n.Since, n.Deadline = n.Since.Add(time.Hour), n.Deadline.Add(time.Hour)
	if err := writeSavedShutdown(dir, &n); err != nil {
		t.Fatal(err)
	}
	if left := time.Until(readSavedShutdown(dir).Deadline); left > time.Minute || left < time.Minute-patience {
		t.Errorf("%s are left of a minute", left)
	}
}

func TestANoteThatCannotBeWrittenCostsOnlyAWarning(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Minute, nil)
	if err := os.Mkdir(filepath.Join(r.options.RunDir, savedShutdownFile), 0o755); err != nil {
		t.Fatal(err)
	}
	r.shutDown()
	r.await("the warning", warns("run-dir"))
}

func TestAnOrdinaryStopRaisesNothing(t *testing.T) {
	r := protected(t, time.Hour, asUnit(t))
	r.Stop(t.Context())
	if p := r.current(); p != nil {
		t.Errorf("raised %+v", p.savedShutdown)
	}
}

func TestAPodDoesNotDrainAtItsStop(t *testing.T) {
	t.Parallel()
	r := protected(t, time.Hour, nil)
	r.host.Set(func(s *hostState) { s.Stopping = true })
	r.Stop(t.Context())
	if p := r.current(); p != nil {
		t.Errorf("raised %+v", p.savedShutdown)
	}
}

func TestTheUnitsStopHoldsAStoppingSystemUntilTheRelease(t *testing.T) {
	r := protected(t, time.Hour, asUnit(t))
	r.host.Set(func(s *hostState) { s.Stopping = true })
	stopped := make(chan struct{})
	go func() { r.Stop(t.Context()); close(stopped) }()
	first := *r.await("the shutdown", goingDown).Shutdown
	if !first.Bypass || first.Deadline.Sub(first.Since) != time.Hour {
		t.Errorf("got %+v, want a bypass with the whole window", first)
	}
	r.staysHeld()
	select {
	case <-stopped:
		t.Fatal("Stop returned before the release")
	default:
	}
	r.ReleaseBy(time.Now())
	<-stopped

	r.Stop(t.Context())
	if again := r.last().Shutdown; *again != first {
		t.Errorf("a second stop raised %+v", again)
	}
}
