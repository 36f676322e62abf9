package shutdown

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/systemd"
	"bowout/systemd/logindtest"
)

func setting(seconds string) string { return "[Login]\nInhibitDelayMaxSec=" + seconds + "\n" }

func TestASlowReloadCostsNeitherTheLockNorTheWindow(t *testing.T) {
	t.Parallel()
	host := logindtest.New(t, hostState{Limit: 5 * time.Second, ReloadTakes: 2 * time.Second})
	r := start(t, host, Options{Window: 2 * time.Minute, ManageLogind: true})
	r.await("the new limit", func(h pass.Host) bool {
		if started(h) && h.Limit != 2*time.Minute && len(h.Warnings()) == 0 {
			t.Fatalf("the start ended with no word of the short limit: %+v", h)
		}
		return started(h) && h.Limit == 2*time.Minute && len(h.Warnings()) == 0
	})
	if s := r.shutDown(); s.Deadline.Sub(s.Since) != 2*time.Minute {
		t.Errorf("got %+v, want two minutes", s)
	}
	if s := host.State(); s.Granted != 1 || s.Locks != 1 {
		t.Errorf("one lock was not held throughout: %+v", s)
	}
}

func TestTheDropInFollowsTheSettings(t *testing.T) {
	t.Parallel()
	host := logindtest.New(t, hostState{Limit: 5 * time.Second})
	for _, step := range []struct {
		options Options
		limit   time.Duration
	}{
		{Options{Window: 2 * time.Minute, ManageLogind: true}, 2 * time.Minute},
		{Options{Window: 19500 * time.Millisecond, ManageLogind: true}, 20 * time.Second},
		{Options{Window: 20 * time.Second}, 5 * time.Second},
	} {
		r := start(t, host, step.options)
		r.awaitLimit(step.limit)
		r.end()
	}
	if files := host.System.LimitFiles(); len(files) > 0 {
		t.Errorf("left behind: %v", files)
	}
}

func TestTheLimitIsNotLoweredUnderAKubeletThatMayLeanOnIt(t *testing.T) {
	t.Parallel()
	host := logindtest.New(t, hostState{Limit: time.Minute, Kubelet: true})
	host.Write(systemd.DropIn, setting("60"))
	l := limiter{Trigger: New(Options{Window: 20 * time.Second, ManageLogind: true})}
	l.system = host.System
	for _, step := range []struct {
		kubelet bool
		limit   time.Duration
	}{{true, time.Minute}, {false, 20 * time.Second}} {
		files, err := l.adjust(t.Context(), observation{time.Minute, step.kubelet})
		if err != nil || files.Own() != step.limit {
			t.Errorf("with kubelet %t the drop-in says %s (%v), want %s", step.kubelet, files.Own(), err, step.limit)
		}
	}
}

func TestAShortLimitNamesItsCause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path, text, want string
		manage           bool
		code             problem.Code
	}{
		"a later file":     {"/etc/systemd/logind.conf.d/zzz.conf", setting("5"), "zzz.conf, which overrides", true, problem.LimitOverridden},
		"not managed":      {"/usr/lib/systemd/logind.conf.d/u.conf", setting("5"), "u.conf); raise", false, problem.LimitShort},
		"cannot write":     {"/run/systemd/logind.conf.d", "not a directory", "(its default), and raising that failed", true, problem.LimitNotRaised},
		"not yet reloaded": {"/etc/systemd/logind.conf", setting("90"), "its files say 1m30s", false, problem.LimitNotLoaded},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := logindtest.New(t, hostState{Limit: 5 * time.Second})
			host.Write(c.path, c.text)
			r := start(t, host, Options{Window: time.Minute, ManageLogind: c.manage})
			if h := r.await("the start to end, with the lock", started); !warns(c.want)(h) || h.Problems[0].Code != c.code {
				t.Errorf("no warning says %q with the code %s: %+v", c.want, c.code, h)
			}
		})
	}
}
