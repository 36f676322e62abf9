package kubelet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/kubelet"
	"bowout/agent/problem"
	"bowout/systemd"
	"bowout/test/compat"
)

const (
	arm     = "arm for 20.5s: systemctl kill --signal=CONT -- node.service"
	sigstop = "signal main of node.service: stopped (signal)"
	sigcont = "signal all of node.service: continued"
	disarm  = "disarm"
)

// host is a systemd with one service, in which process 42 runs.
type host struct {
	runDir, program string
	service         systemd.Service
	// calls are those that change something. One that starts with failing fails.
	calls   []string
	failing string
	armTime time.Duration
	guard   string
	// scopes are the answers to come about the containers' scopes.
	scopes [][]string
}

func newHost(t *testing.T) *host {
	return &host{runDir: t.TempDir(), program: "kubelet", service: systemd.Service{State: "active", MainPID: 42}}
}

// process is a new process of bowout.
func (h *host) process() *kubelet.Pauser {
	status := "Name:\t" + h.program + "\nUid:\t0\t0\t0\t0\nNSpid:\t42\n"
	return kubelet.NewPauser(h, fstest.MapFS{"42/status": {Data: []byte(status)}}, h.runDir, h.runDir+"/no.sock")
}

func (h *host) call(ctx context.Context, format string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call := fmt.Sprintf(format, args...)
	h.calls = append(h.calls, call)
	if h.failing != "" && strings.HasPrefix(call, h.failing) {
		return errors.New("refused")
	}
	return nil
}

func (h *host) Units(context.Context, []string) ([]systemd.Unit, error) { return nil, nil }

func (h *host) UnitOf(context.Context, uint32) (string, error) { return "node.service", nil }

func (h *host) Service(context.Context, string) (systemd.Service, error) { return h.service, nil }

func (h *host) Kill(ctx context.Context, unit string, whom systemd.Processes, signal syscall.Signal) error {
	return h.call(ctx, "signal %s of %s: %s", whom, unit, signal)
}

func (h *host) Run(ctx context.Context, script systemd.Script) error {
	return h.call(ctx, "run %s %s", script.Text, script.Args)
}

func (h *host) Arm(ctx context.Context, guard systemd.Guard) error {
	defer time.Sleep(h.armTime)
	h.guard = guard.Name
	return h.call(ctx, "arm for %s: %s", guard.After, strings.Join(guard.Command, " "))
}

func (h *host) Disarm(ctx context.Context, name string) error {
	if name != h.guard {
		return nil
	}
	return h.call(ctx, disarm)
}

func (h *host) RunningUnits(context.Context, ...string) (scopes []string, err error) {
	scopes, h.scopes = h.scopes[0], h.scopes[1:]
	return scopes, nil
}

func (h *host) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(h.calls, want) {
		t.Errorf("the calls are %q, want %q", h.calls, want)
	}
	h.calls = nil
}

func pauseFor(t *testing.T, k *kubelet.Pauser, limit time.Duration) (failure problem.Problem) {
	synctest.Test(t, func(t *testing.T) {
		failure = k.Pause(t.Context(), pass.PauseKubelet{Until: time.Now().Add(limit)}).Failure
	})
	return failure
}

func TestTheKubeletIsSignalledOnlyUnderAGuard(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*host)
		calls   []string
		failure string
	}{
		"its own unit":             {func(*host) {}, []string{arm, sigstop}, ""},
		"under a supervisor":       {func(h *host) { h.service.MainPID = 7 }, []string{`arm for 20.5s: sh -c kill -CONT "$1" || true - 42`, `run kill -STOP "$1" [42]`}, ""},
		"a long watchdog":          {func(h *host) { h.service.Watchdog = 43 * time.Second }, []string{arm, sigstop}, ""},
		"a short watchdog":         {func(h *host) { h.service.Watchdog = 30 * time.Second }, []string{strings.Replace(arm, "20.5s", "14s", 1), sigstop}, ""},
		"too short a watchdog":     {func(h *host) { h.service.Watchdog = 7 * time.Second }, nil, "watchdog of 7s"},
		"k3s":                      {func(h *host) { h.program = "k3s-server" }, nil, "not a process of its own"},
		"no kubelet":               {func(h *host) { h.program = "sshd" }, nil, "cannot find the kubelet"},
		"no guard":                 {func(h *host) { h.failing = arm }, []string{arm, sigcont, disarm}, "nothing would resume it: refused"},
		"a signal that may be out": {func(h *host) { h.failing = sigstop }, []string{arm, sigstop, sigcont, disarm}, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			c.change(h)
			_, probed := h.process().Probe(t.Context())
			if (probed.Code != "") != (c.calls == nil) {
				t.Errorf("the probe says %q", probed)
			}
			failure := pauseFor(t, h.process(), 20*time.Second)
			if (failure.Code == "") != (c.failure == "") || !strings.Contains(failure.Text, c.failure) {
				t.Errorf("the failure is %q, want %q", failure, c.failure)
			}
			h.wantCalls(t, c.calls...)
		})
	}
}

func TestNoSignalFollowsAGuardThatMayHaveFired(t *testing.T) {
	h := newHost(t)
	h.armTime = 1600 * time.Millisecond
	if failure := pauseFor(t, h.process(), time.Second); failure.Code == "" || slices.Contains(h.calls, sigstop) {
		t.Errorf("the failure is %q, after %q", failure, h.calls)
	}
}

func TestTheGuardStaysUntilAResumeHasWorked(t *testing.T) {
	h := newHost(t)
	k := h.process()
	pauseFor(t, k, 20*time.Second)
	h.failing = sigcont
	if failure := k.Resume(t.Context()).Failure; failure.Code != problem.KubeletNotResumed {
		t.Errorf("the failure is %q", failure)
	}
	h.wantCalls(t, arm, sigstop, sigcont)
	h.failing = ""
	for range 2 {
		if failure := k.Resume(t.Context()).Failure; failure.Code != "" {
			t.Error(failure)
		}
	}
	h.wantCalls(t, sigcont, disarm)
}

func TestALaterProcessEndsAPauseAndOnlyAPause(t *testing.T) {
	h := newHost(t)
	h.process().Resume(t.Context())
	pauseFor(t, h.process(), 20*time.Second)
	h.wantCalls(t, arm, sigstop)
	h.process().Resume(t.Context())
	h.process().Resume(t.Context())
	h.wantCalls(t, sigcont, disarm)
}

func TestThePauseOfAnEarlierReleaseIsEnded(t *testing.T) {
	h := newHost(t)
	h.runDir = compat.Dir(t, "e8a0bcc/run")
	h.process().Resume(t.Context())
	h.wantCalls(t, sigcont)
}

func TestALaterProcessResumesAKubeletThatIsOutsideItsUnit(t *testing.T) {
	h := newHost(t)
	h.service.MainPID = 7
	pauseFor(t, h.process(), 20*time.Second)
	h.calls = nil
	h.process().Resume(t.Context())
	h.wantCalls(t, sigcont, `run kill -CONT "$1" || true [42]`, disarm)
}

func TestWithNoRuntimeTheEndOfAScopeIsAnExit(t *testing.T) {
	h := newHost(t)
	h.scopes = [][]string{{"a"}, {"a", "b"}, {"a", "b"}, {"b"}, {"b"}}
	synctest.Test(t, func(t *testing.T) { h.process().AwaitExit(t.Context(), pass.AwaitExit{}) })
	if len(h.scopes) != 1 {
		t.Errorf("the wait ended with %d answers to come, want 1", len(h.scopes))
	}
}

func TestAPauseSaysWhetherTheKubeletHasASupervisor(t *testing.T) {
	for mainPID, want := range map[uint32]bool{42: false, 7: true} {
		h := newHost(t)
		h.service.MainPID = mainPID
		if got := h.process().Pause(t.Context(), pass.PauseKubelet{Until: time.Now().Add(time.Minute)}); got.Supervised != want {
			t.Errorf("with the main process %d: got %+v", mainPID, got)
		}
	}
}
