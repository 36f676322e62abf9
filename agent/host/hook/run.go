package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/text"
	"bowout/systemd"
)

// wrapper runs the hook $1 for the attempt in the directory $2. It leaves the exit status in a file and
// opens the pipe for reading too, so that neither is lost, and no write fails, while no agent runs.
const wrapper = `"$1" 1<>"$2/` + outputFile + `" 2>&1; echo $? >"$2/` + statusFile + `"`

const (
	// The wait between two looks at a hook that prints nothing grows from the first to the second.
	leastPause, longestPause = 2 * time.Millisecond, 50 * time.Millisecond
	// askEvery is how often systemd is asked whether a hook that has left no status still runs.
	askEvery = time.Second / 2
	// stopTimeout is how long a killed hook may take to end before the next one starts regardless.
	stopTimeout = time.Second
)

// run must be called with the lane's lock held. kill says whether the end of ctx is to kill the hook.
func (r *Runner) run(ctx context.Context, l *lane, run pass.RunHook, kill func() bool) pass.Hook {
	hook := pass.Hook{Point: run.Point, Name: run.Name}
	fail := func(result pass.HookResult, detail string) pass.Hook {
		hook.Result, hook.Detail, hook.Ended = result, text.Clean(detail), time.Now()
		return hook
	}
	// The file may have changed since it was listed.
	files := r.Dir.Files(run.Point)
	switch i := slices.IndexFunc(files, func(f File) bool { return f.Name == run.Name }); {
	case i < 0:
		return fail(pass.HookSkipped, "not run: it is no longer there")
	case files[i].Ignored != "":
		return fail(pass.HookSkipped, "not run: "+files[i].Ignored)
	case files[i].Refusal.Code != "":
		return fail(pass.HookRefused, "refused: "+files[i].Refusal.String())
	}

	a := attemptIn(r.dirOf(l, hook))
	output, err := r.begin(ctx, l, a, run)
	if err != nil {
		if ctx.Err() == nil || kill() {
			r.stop(ctx, l) // the request may have arrived, and only its answer been lost
		}
		return fail(pass.HookSkipped, "could not be started: "+err.Error())
	}
	defer output.close()
	result, detail := r.await(ctx, l, a, output)
	if result != pass.HookRan && (ctx.Err() == nil || kill()) {
		r.stop(ctx, l)
	}
	output.read()
	lines, omitted := output.lines()
	changed := l.changed(hook, string(result)+detail)
	if changed {
		r.logOutput(hook, lines, omitted)
	}
	hook.Started = a.Started
	hook = fail(result, detail+lastWords(result, lines))
	if ctx.Err() == nil || kill() {
		if err := a.end(hook); err != nil && changed {
			r.tell("cannot save the result of %s: %v", hook.Title(), err)
		}
	}
	return hook
}

// lastWords is what a failed hook's detail quotes of its output.
func lastWords(result pass.HookResult, lines []string) string {
	if result == pass.HookRan || len(lines) == 0 {
		return ""
	}
	return ": " + lines[len(lines)-1]
}

func (r *Runner) logOutput(hook pass.Hook, lines []string, omitted int64) {
	if omitted > 0 {
		r.tell("%s/%s: (%d bytes of output are left out)", hook.Point, hook.Name, omitted)
	}
	for _, line := range lines {
		r.tell("%s/%s: %s", hook.Point, hook.Name, line)
	}
}

func unitName(l *lane) string { return "hook-" + l.name }

// begin starts a hook, or joins the attempt that an earlier process began.
func (r *Runner) begin(ctx context.Context, l *lane, a *attempt, run pass.RunHook) (*output, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if a.underWay() {
		runs, err := r.System.ScriptRuns(ctx, unitName(l))
		if _, exited := a.status(); runs || exited || err != nil {
			return openOutput(a.dir)
		}
	}
	r.stop(ctx, l) // any hook that still runs was given up on
	overflow := filepath.Join(state.Overflow(r.RunDir), "hook-"+string(run.Point)+"-"+run.Name)
	if err := a.begin(run.Limit, overflow); err != nil {
		return nil, err
	}
	output, err := openOutput(a.dir)
	if err != nil {
		return nil, err
	}
	err = r.System.StartScript(ctx, systemd.Script{
		Name: unitName(l), Description: "bowout's " + string(run.Point) + " hook " + run.Name,
		Text: wrapper, Args: []string{r.Dir.pathOf(run.Point, run.Name), a.dir}, Env: r.environment(run), Limit: run.Limit,
	})
	if err != nil {
		output.close()
		return nil, errors.Join(err, os.Remove(filepath.Join(a.dir, attemptFile)))
	}
	return output, nil
}

// environment is all that a hook is told. Text from the cluster is only ever a variable's value.
func (r *Runner) environment(run pass.RunHook) []string {
	var deadline string
	if !run.Deadline.IsZero() {
		deadline = run.Deadline.UTC().Format(time.RFC3339)
	}
	return []string{
		"HOME=/root",
		"BOWOUT_NODE_NAME=" + clip(text.Clean(cmp.Or(run.Node, r.NodeName))),
		"BOWOUT_CAUSE=" + clip(text.Clean(run.Cause.Name)),
		"BOWOUT_CAUSE_DETAIL=" + clip(text.Clean(run.Cause.Detail)),
		"BOWOUT_DEADLINE=" + deadline,
		"BOWOUT_HOOK_POINT=" + string(run.Point),
		"BOWOUT_HOOK_SECONDS=" + strconv.Itoa(int(run.Limit/time.Second)),
	}
}

// await goes by the status file, so a systemd that is busy or restarts costs no result.
func (r *Runner) await(ctx context.Context, l *lane, a *attempt, output *output) (result pass.HookResult, detail string) {
	ends := time.Now().Add(min(a.Limit, time.Until(a.Started.Add(a.Limit))))
	asked, vanished := time.Now(), false
	for pause := leastPause; ; pause = min(2*pause, longestPause) {
		if output.read() {
			pause = leastPause
		}
		switch status, exited := a.status(); {
		case exited:
			return judge(status)
		case !time.Now().Before(ends):
			return pass.HookTimedOut, a.overdue()
		case ctx.Err() != nil:
			return pass.HookFailed, "killed, since the drain could not wait for it"
		case vanished:
			return pass.HookFailed, "its unit ended with no exit status; see journalctl -u 'bowout-" + unitName(l) + "-*'"
		}
		if time.Since(asked) >= askEvery {
			asking, cancel := context.WithTimeout(ctx, askEvery)
			runs, err := r.System.ScriptRuns(asking, unitName(l))
			cancel()
			asked, vanished = time.Now(), err == nil && !runs
		}
		time.Sleep(pause)
	}
}

// judge reads an exit status as the shell gives it.
func judge(status int) (result pass.HookResult, detail string) {
	if status == 0 {
		return pass.HookRan, ""
	}
	return pass.HookFailed, "exit status " + strconv.Itoa(status)
}

// stop ends the lane's hook with all its processes. Should that fail, systemd does so at the hook's limit.
func (r *Runner) stop(ctx context.Context, l *lane) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = r.System.StopScripts(ctx, unitName(l))
}
