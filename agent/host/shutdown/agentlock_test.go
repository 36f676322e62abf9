package shutdown

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func claimAs(t *testing.T, variable, dir string) (release func()) {
	t.Helper()
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv(variable, "set")
	release, err := TakeAgentLock(t.Context(), dir, func(holder string) { t.Errorf("had to wait for %s", holder) })
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func assertAgents(t *testing.T, dir, wantHolder, wantStandby string) {
	t.Helper()
	if holder, standby, err := Agents(dir); holder != wantHolder || standby != wantStandby || err != nil {
		t.Errorf("got %q, %q, %v; want %q, %q", holder, standby, err, wantHolder, wantStandby)
	}
}

func TestAStandbyLetsTheUnitRestartAndTakesOverWhenItStops(t *testing.T) {
	dir := t.TempDir()
	unit, pod := fmt.Sprint("systemd unit, pid ", os.Getpid()), fmt.Sprint("DaemonSet pod, pid ", os.Getpid())
	assertAgents(t, dir, "", "")
	release := claimAs(t, "INVOCATION_ID", dir)

	t.Setenv("KUBERNETES_SERVICE_HOST", "set")
	reported, claimed := make(chan string, 8), make(chan func())
	go func() {
		release, err := TakeAgentLock(t.Context(), dir, func(holder string) { reported <- holder })
		if err != nil {
			t.Error(err)
		}
		claimed <- release
	}()
	if holder := <-reported; holder != unit {
		t.Errorf("waiting for %q, want %q", holder, unit)
	}
	assertAgents(t, dir, unit, pod)

	release()
	time.Sleep(agentLockPoll) // The standby sees the claim free.
	claimAs(t, "INVOCATION_ID", dir)()

	release = <-claimed
	assertAgents(t, dir, pod, "")
	release()
	assertAgents(t, dir, "", "")
}

func TestAWaitForTheClaimEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	defer claimAs(t, "INVOCATION_ID", dir)()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := TakeAgentLock(ctx, dir, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnusableRunDirIsNamed(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(os.DevNull, "bowout")
	if _, err := TakeAgentLock(t.Context(), dir, nil); err == nil || !strings.Contains(err.Error(), os.DevNull) {
		t.Errorf("got %v", err)
	}
}
