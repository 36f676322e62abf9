//go:build vm

package vm

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// waitTimeout bounds every wait. It is set for an emulated CPU on a busy machine: these tests assert order, not speed.
const waitTimeout = 5 * time.Minute

// await polls until check returns nil. Its last error says what was missing.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for tick := time.Tick(time.Second); ; <-tick {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s, still waiting for %s: %v", waitTimeout, what, err)
		}
	}
}

// errorUnless returns an error if the check does not hold.
func errorUnless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// command runs a program beside the test, outside the VMs, and returns what it printed.
func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
