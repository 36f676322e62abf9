package hook

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/test/compat"
)

func TestAHookIsToldTheNodeTheCauseAndTheDeadlineAsText(t *testing.T) {
	r := newRig(t)
	r.hook("before/it's $HOME", `env | grep ^BOWOUT_ | sort >env`)
	got := r.Runner.Run(t.Context(), pass.RunHook{
		Point: pass.PointBefore, Name: "it's $HOME", Node: "worker-1", Cause: pass.HookCause{Name: "notice", Detail: "$(touch x)\n"},
		Deadline: time.Date(2026, 1, 1, 0, 2, 0, 0, time.UTC), Limit: time.Hour,
	}, func() bool { return false })
	want(t, "the result", got.Hook.Result, pass.HookRan)
	want(t, "the environment", r.read("env"), `BOWOUT_CAUSE=notice
BOWOUT_CAUSE_DETAIL=$(touch x)\n
BOWOUT_DEADLINE=2026-01-01T00:02:00Z
BOWOUT_HOOK_POINT=before
BOWOUT_HOOK_SECONDS=3600
BOWOUT_NODE_NAME=worker-1
`)
}

func TestOnlyTheEndOfTheOutputIsLoggedAndItIsCleaned(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", `seq 200000; printf '%01000d\n' 7; printf '\033[2Jno\377 disk\n\n' >&2; exit 3`)
	want(t, "the detail", r.finish("before/10-x").Detail, `exit status 3: \x1b[2Jno\xff disk`)
	want(t, "the number of lines", len(r.notes), mostLines+1)
	wantPart(t, "the first line", r.notes[0], "bytes of output are left out")
	want(t, "the number of clipped lines", r.logged("before/10-x: "+strings.Repeat("0", longestLine)+"..."), 1)
}

func TestAHookIsKilledAtItsLimitEvenIfItPrintsWithoutEnd(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", "yes")
	got := r.runHook(t.Context(), "before/10-x", 100*time.Millisecond, false)
	want(t, "the result", got.Result, pass.HookTimedOut)
	wantPart(t, "the detail", got.Detail, "limit of 100ms")
	want(t, "whether it runs", r.runs(), false)
}

func TestAHookThatIsNoLongerWaitedForIsKilledAndNotRunAgain(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", "echo >began; sleep 1000")
	r.runHook(r.until("began"), "before/10-x", time.Hour, false)
	want(t, "whether it runs", r.runs(), false)
	r.crash()
	want(t, "the results", r.results(pass.ListHooks{}), "10-x=failed")
}

func TestAHookWhoseUnitIsKilledHasFailed(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", "kill -KILL 0")
	wantPart(t, "the detail", r.finish("before/10-x").Detail, "no exit status")
}

func TestAHookThatCannotStartIsReported(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", "")
	r.system.refusal = errors.New("transaction is destructive")
	want(t, "the hook", r.finish("before/10-x").String(), "the before hook 10-x: could not be started: transaction is destructive")
}

const waitsForGo = "echo run >>runs; until [ -e go ]; do sleep 0.01; done; echo last words; exit 4"

func TestTheNextAgentTakesOverAHookThatStillRuns(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", waitsForGo)
	r.runHook(r.until("runs"), "before/10-x", time.Hour, true)
	r.crash()
	want(t, "the results", r.results(pass.ListHooks{}), "10-x=")
	time.AfterFunc(50*time.Millisecond, func() { _ = os.WriteFile(r.path("go"), nil, 0o600) })
	wantPart(t, "the detail", r.finish("before/10-x").Detail, "exit status 4")
	want(t, "the runs", r.read("runs"), "run\n")
}

func TestAHookThatEndsWhileNoAgentRunsKeepsItsResult(t *testing.T) {
	r := newRig(t)
	r.hook("before/10-x", waitsForGo)
	r.runHook(r.until("runs"), "before/10-x", time.Hour, true)
	r.write("go", "")
	for r.runs() {
		time.Sleep(time.Millisecond)
	}
	r.crash()
	// A hook that printed into a pipe with no reader would have died of SIGPIPE.
	want(t, "the detail", r.List(t.Context(), pass.ListHooks{}).Hooks[0].Detail, "exit status 4")
}

func TestResultsLastUntilTheirDrainIsOver(t *testing.T) {
	for name, over := range map[string]func(*rig){
		"the engine knows it":   func(r *rig) { r.results(pass.ListHooks{Afresh: true}) },
		"an after hook has run": func(r *rig) { r.finish("after/30-z") },
		"the node is restored":  func(r *rig) { r.Remember(r.Context(), pass.RememberHooks{}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for _, name := range []string{"before/10-x", "drained/20-y", "after/30-z"} {
				r.hook(name, "")
			}
			r.finish("before/10-x")
			r.crash()
			want(t, "the results", r.results(pass.ListHooks{}), "10-x=ran 20-y=")
			over(r)
			want(t, "the results", r.results(pass.ListHooks{}), "10-x= 20-y=")
		})
	}
}

func TestThatAfterHooksAreOwedIsKeptOnlyIfThereAreAny(t *testing.T) {
	r := newRig(t)
	owed := pass.RememberHooks{Owed: pass.HookCause{Name: "poweroff"}}
	r.Remember(t.Context(), owed)
	want(t, "the recall with no hooks", r.Recall(), pass.HooksRecalled{})

	r.hook("after/10-x", "")
	r.Remember(t.Context(), owed)
	replaced, cancel := context.WithCancel(t.Context())
	cancel()
	r.Remember(replaced, pass.RememberHooks{})
	want(t, "the recall", r.Recall(), pass.HooksRecalled(owed))

	r.Remember(t.Context(), pass.RememberHooks{})
	want(t, "the recall after the restore", r.Recall(), pass.HooksRecalled{})
}

func TestChecksStopAtTheFirstRefusalAndLogOnlyAChange(t *testing.T) {
	r := newRig(t)
	r.hook("check/10-alerts", `[ -e quiet ] && echo none || { echo "firing for $BOWOUT_CAUSE of $BOWOUT_NODE_NAME"; exit 1; }`)
	r.hook("check/20-later", "echo run >>runs")
	check := func() string {
		return r.Check(t.Context(), "worker-1", pass.RunCheckHooks{Cause: model.Cause{Kind: model.Reboot}}).Refusal
	}
	for range 2 {
		want(t, "the refusal", check(), "the check hook 10-alerts: exit status 1: firing for reboot of worker-1")
	}
	r.write("quiet", "")
	for range 2 {
		want(t, "the refusal", check(), "")
	}
	want(t, "the later hook's runs", r.read("runs"), "run\nrun\n")
	want(t, "the log", strings.Join(r.notes, "; "), "check/10-alerts: firing for reboot of worker-1; check/10-alerts: none")
}

func TestTheFilesOfAnEarlierReleaseOpenWhole(t *testing.T) {
	r := New(Options{RunDir: compat.Dir(t, "e8a0bcc/run"), StateDir: compat.Dir(t, "e8a0bcc/state")})
	compat.WantWhole(t, "hooks.json", compat.Sample(t, "e8a0bcc/state/hooks.json"), owedHooks{r.Recall().Owed})
	a := attemptIn(r.dirOf(&r.drain, pass.Hook{Point: pass.PointBefore, Name: "10-fails"}))
	compat.WantWhole(t, "attempt.json", compat.Sample(t, "e8a0bcc/run/hooks/drain/before/10-fails/attempt.json"), a)
	status, _ := a.status()
	want(t, "the exit status", status, 3)
}

func TestAHookMayHaveATimeLimitOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.hook("drained/10-own", "# Installs updates.\n# bowout-timeout: 45m")
	r.hook("drained/20-plain", "echo bowout-timeout: 1s")
	r.hook("drained/30-typo", "#bowout-timeout: 45 min")
	listed := r.List(t.Context(), pass.ListHooks{}).Hooks
	want(t, "its own limit", listed[0].Timeout, 45*time.Minute)
	want(t, "the limit of one that has none", listed[1].Timeout, 0)
	wantPart(t, "a limit that cannot be read", r.finish("drained/30-typo").Detail, `refused: its bowout-timeout, "45 min"`)

	r.hook("check/10-own", "# bowout-timeout: 90s\necho $BOWOUT_HOOK_SECONDS >seconds")
	r.Check(t.Context(), "worker-1", pass.RunCheckHooks{})
	want(t, "a check hook's limit", r.read("seconds"), "90\n")
}
