package systemd_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"bowout/systemd"
	"bowout/systemd/logindtest"
)

func connect(t *testing.T, h *logindtest.Host) *systemd.Logind {
	t.Helper()
	logind, err := h.System.Logind(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(logind.Close)
	return logind
}

func TestOnlyLogindsOwnSignalIsDelivered(t *testing.T) {
	t.Parallel()
	h := logindtest.New(t, logindtest.State{})
	logind := connect(t, h)
	h.Signal(":1.99", true)
	h.Signal(logindtest.Owner, false)
	if signal := <-logind.Signals(); signal.Preparing {
		t.Error("another client's signal was delivered")
	}
}

func TestALockThatComesTooLateIsClosed(t *testing.T) {
	t.Parallel()
	h := logindtest.New(t, logindtest.State{Fault: logindtest.LogindHung})
	logind := connect(t, h)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := logind.Inhibit(ctx, "bowout", "test"); !errors.Is(err, systemd.ErrNoReply) {
		t.Fatalf("got %v, want %v", err, systemd.ErrNoReply)
	}
	h.Set(func(s *logindtest.State) { s.Fault = logindtest.Healthy })
	for end := time.Now().Add(30 * time.Second); h.State().Granted == 0 || h.State().Locks > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("the late lock is still open: %+v", h.State())
		}
	}
}

func TestOnlyATrustedUsersDelayOfAShutdownCounts(t *testing.T) {
	t.Parallel()
	me := uint32(os.Geteuid())
	for lock, want := range map[systemd.Inhibitor]bool{
		{Who: "bowout", What: "sleep:shutdown", Mode: "delay"}:        true,
		{Who: "bowout", What: "shutdown", Mode: "delay", UID: me}:     true,
		{Who: "bowout", What: "shutdown", Mode: "delay", UID: me + 1}: false,
		{Who: "bowout", What: "sleep", Mode: "delay"}:                 false,
		{Who: "bowout", What: "shutdown", Mode: "block"}:              false,
		{Who: "backup", What: "shutdown", Mode: "delay"}:              false,
	} {
		if got := (systemd.Inhibitors{lock}).DelayedBy("bowout"); got != want {
			t.Errorf("%+v: got %t", lock, got)
		}
	}
}

func TestTheVersionLosesItsDecoration(t *testing.T) {
	t.Parallel()
	version, err := logindtest.New(t, logindtest.State{}).System.Version(t.Context())
	if version != 257 || err != nil {
		t.Errorf("got %d, %v", version, err)
	}
}
