package sim

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
)

// hooks is the host's hooks, and what it keeps of them. The zero value has none.
type hooks struct {
	files []*hookFile
	// results and running are lost in a boot, which bootID shows. owed is on the disk.
	bootID  string
	results map[*hookFile]pass.Hook
	running *hookRun
	owed    pass.HookCause
	// undone is false from the start of a drain's hook until every after hook has succeeded.
	undone bool
	// failed is true once a drain's hook has failed or been killed.
	failed bool
}

type hookFile struct {
	pass.Hook
	takes time.Duration
	// Until mendedAt it fails, or with hangs never ends.
	mendedAt time.Time
	hangs    bool
	// ranIn is the start of the shutdown in which it last began.
	ranIn time.Time
	// hadNoTime is true if a deadline came near before it had begun, and it has not begun since.
	hadNoTime bool
}

// undoDrain reports whether a hook has failed or had no time, which undoes a drain once the host is not going down.
func (h *hooks) undoDrain() bool {
	return h.failed || slices.ContainsFunc(h.files, func(f *hookFile) bool { return f.hadNoTime })
}

// timeHooks records which hooks have not begun by the earliest moment at which a deadline may overtake them.
func (w *world) timeHooks(deadline time.Time, stands func() bool) {
	w.after(time.Until(span{time.Now(), deadline}.earliestLastSafe()), func() {
		h := w.hooksOfThisBoot()
		for _, file := range h.files {
			begun := h.results[file].Result != "" || h.running != nil && h.running.file == file
			if stands() && !begun && file.Point != pass.PointAfter {
				file.hadNoTime = true
			}
		}
	})
}

type hookRun struct {
	file *hookFile
	// by waits for the result, with reply.
	by    *process
	reply func(pass.HookEnded)
}

func (w *world) drawHooks() {
	w.options.HookTimeout = oneOf(&w.scheduler, 3*time.Second, time.Minute)
	w.hooks.undone = true
	for _, point := range []pass.HookPoint{pass.PointBefore, pass.PointDrained, pass.PointAfter} {
		for _, name := range []string{"10", "20"}[:oneOf(&w.scheduler, 0, 1, 1, 2)] {
			file := &hookFile{Hook: pass.Hook{Point: point, Name: name}, takes: w.between(0, 2.5), hangs: w.chance(0.5)}
			if w.chance(0.3) {
				file.mendedAt = time.Now().Add(w.between(0, 90))
			}
			w.hooks.files = append(w.hooks.files, file)
		}
	}
}

func (w *world) hooksOfThisBoot() *hooks {
	h := &w.hooks
	if h.bootID != w.host.bootID {
		h.bootID, h.results, h.running = w.host.bootID, map[*hookFile]pass.Hook{}, nil
	}
	return h
}

func (w *world) endHook(run *hookRun, result pass.HookResult) {
	h := w.hooksOfThisBoot()
	if run == nil || h.running != run {
		return
	}
	ended := run.file.Hook
	ended.Result = result
	w.logf("%s ends: %s", ended.Title(), result)
	h.running, h.results[run.file] = nil, ended
	h.failed = h.failed || ended.Point != pass.PointAfter && ended.Failed()
	h.undone = h.undone || ended.Point == pass.PointAfter && !h.afterHookOwed()
	w.see("after hook retried", ended.Point == pass.PointAfter && ended.Failed())
	run.reply(pass.HookEnded{Hook: ended})
}

func (h *hooks) afterHookOwed() bool {
	return slices.ContainsFunc(h.files, func(f *hookFile) bool { return f.Point == pass.PointAfter && h.results[f].Result != pass.HookRan })
}

type hookHost struct{ *process }

func (p hookHost) Recall() pass.HooksRecalled {
	return blockingCall(context.Background(), &p.w.scheduler, "hooks recall", func(reply func(pass.HooksRecalled)) {
		reply(pass.HooksRecalled{Owed: p.w.hooks.owed})
	})
}

func (p hookHost) Remember(ctx context.Context, remember pass.RememberHooks) {
	blockingCall(ctx, &p.w.scheduler, "hooks remember", func(reply func(bool)) {
		defer reply(true)
		if h := p.w.hooksOfThisBoot(); ctx.Err() == nil {
			h.owed = remember.Owed
			if h.owed.Name == "" {
				clear(h.results)
			}
		}
	})
}

func (p hookHost) List(ctx context.Context, list pass.ListHooks) pass.HooksListed {
	return blockingCall(ctx, &p.w.scheduler, "hooks list", func(reply func(pass.HooksListed)) {
		if ctx.Err() != nil {
			return
		}
		h := p.w.hooksOfThisBoot()
		isAfter := func(f *hookFile) bool { return f.Point == pass.PointAfter }
		undoing := slices.ContainsFunc(slices.Collect(maps.Keys(h.results)), isAfter) || h.running != nil && isAfter(h.running.file)
		if !list.Restore && (list.Afresh || undoing) {
			h.running = nil
			clear(h.results)
		}
		listed := pass.HooksListed{Restore: list.Restore}
		for _, file := range h.files {
			if hook, ended := h.results[file]; isAfter(file) == list.Restore {
				if !ended {
					hook = file.Hook
				}
				listed.Hooks = append(listed.Hooks, hook)
			}
		}
		reply(listed)
	})
}

func (p hookHost) Run(ctx context.Context, run pass.RunHook, exiting func() bool) pass.HookEnded {
	w := p.w
	var began *hookRun
	ended := blockingCall(ctx, &w.scheduler, "hooks run", func(reply func(pass.HookEnded)) {
		if ctx.Err() == nil {
			began = w.runHook(p.process, run, reply)
		}
	})
	if ctx.Err() != nil && !exiting() {
		p.submit("hooks kill", func() {
			w.see("hook cut short", w.host.shutdown != nil)
			w.endHook(began, pass.HookFailed)
		})
	}
	return ended
}

func (w *world) runHook(by *process, asked pass.RunHook, reply func(pass.HookEnded)) *hookRun {
	h := w.hooksOfThisBoot()
	file := h.files[slices.IndexFunc(h.files, func(f *hookFile) bool { return f.Point == asked.Point && f.Name == asked.Name })]
	if run := h.running; run != nil && run.file == file {
		w.see("hook outlives its agent", run.by != by)
		run.by, run.reply = by, reply
		return run
	}
	if ended := h.results[file]; ended.Result == pass.HookRan || ended.Failed() && file.Point != pass.PointAfter {
		reply(pass.HookEnded{Hook: ended}) // it has ended since the list
		return nil
	}
	w.logf("%s starts, with %s", file.Title(), asked.Limit)
	w.checkHookStart(file, asked)
	run := &hookRun{file, by, reply}
	file.hadNoTime = false
	h.running, h.undone = run, h.undone && file.Point == pass.PointAfter
	takes, result := file.takes, pass.HookRan
	if time.Now().Before(file.mendedAt) {
		result = pass.HookFailed
	}
	if takes > asked.Limit || file.hangs && result == pass.HookFailed {
		takes, result = asked.Limit, pass.HookTimedOut
	}
	w.see("hook fails with no deadline", result != pass.HookRan && asked.Deadline.IsZero() && file.Point != pass.PointAfter)
	w.after(takes, func() { w.endHook(run, result) })
	return run
}

func (w *world) checkHookStart(file *hookFile, asked pass.RunHook) {
	switch shutdown := w.host.shutdown; {
	case asked.Limit <= 0 || asked.Limit > w.options.HookTimeout:
		w.breakRule("hook-timeout", "%s gets %s", file.Title(), asked.Limit)
	case shutdown == nil:
	case file.Point == pass.PointAfter:
		w.breakRule("the order of hooks", "%s starts while the host is going down", file.Title())
	case file.ranIn.Equal(shutdown.Since):
		w.breakRule("the order of hooks", "%s runs twice in one shutdown", file.Title())
	default:
		file.ranIn = shutdown.Since
	}
}

// checkHooksAtStop allows a hard deadline to overtake a hook, which is then killed.
func (w *world) checkHooksAtStop(by *process, p *pod, hard bool) {
	h := w.hooksOfThisBoot()
	for _, file := range h.files {
		// A notice with no deadline goes on after a failure.
		result := h.results[file].Result
		passed := result == pass.HookRan || (result != "" || file.hadNoTime) && !w.history.noticeAt.from.IsZero()
		if file.Point == pass.PointBefore && by.isAgent() && !hard && !passed && w.host.boots == 1 {
			w.breakRule("the order of hooks", "%s is stopped with no deadline, and %s has not succeeded", p.Name, file.Title())
		}
	}
}

func (w *world) checkHooksAtMark(by *process, mark pass.Mark) {
	uncordons := by.isAgent() && mark.From.Marks.Cordoned && !mark.To.Cordoned
	if h := w.hooksOfThisBoot(); uncordons && !h.undone && h.afterHookOwed() {
		w.breakRule("the order of hooks", "the node is uncordoned before its after hooks have succeeded")
	}
}

func (w *world) checkHooksAtEnd() {
	if h := w.hooksOfThisBoot(); h.owed.Name != "" || !h.undone && h.afterHookOwed() {
		w.fail(5, "the after hooks are still owed")
	}
}

// Hooks get seeds of their own, so that they draw nothing from the others'.
func TestThePromisesHoldWithHooks(t *testing.T) {
	from, count, seen := *first, *seeds/2, map[string]bool{}
	if *seed != 0 {
		from, count = *seed, 1
	}
	for n, failures := from, 0; n < from+count && failures < *stopAfter; n++ {
		var w *world
		synctest.Test(t, func(*testing.T) {
			w = newWorld(n, *seed != 0)
			w.drawHooks()
			w.run()
		})
		for _, line := range w.trace {
			t.Log(line)
		}
		for what, happened := range w.seen {
			seen[what] = seen[what] || happened
		}
		if w.broken != "" {
			failures++
			t.Errorf("%s\nreplay it with: make simulate SEED=%d", w.broken, n)
		}
	}
	for _, what := range []string{"after hook retried", "hook cut short", "hook outlives its agent", "hook fails with no deadline"} {
		if !seen[what] && count >= 300 && !t.Failed() {
			t.Errorf("no seed had: %s", what)
		}
	}
}

// Check completes agent.Hooks. The model has no reboots in turn, and so no check hooks.
func (hookHost) Check(context.Context, string, pass.RunCheckHooks) pass.CheckHooksRan {
	return pass.CheckHooksRan{}
}
