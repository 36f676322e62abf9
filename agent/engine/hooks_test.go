package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func withHooks() engine.Options {
	options := watching(0)
	options.HookTimeout = time.Minute
	return options
}

// listHooks answers every request for a list. A hook is POINT/NAME, or POINT/NAME=RESULT if it has ended or is running.
// A name such as 45m is its own timeout.
func (r *rig) listHooks(hooks ...string) (last pass.ListHooks) {
	r.Helper()
	lists := take[pass.ListHooks](r)
	wantOrder(r, "a request for the list of hooks", len(lists), ">", 0)
	for ; len(lists) > 0; lists = take[pass.ListHooks](r) {
		last = lists[0]
		listed := pass.HooksListed{Restore: last.Restore}
		for _, text := range hooks {
			point, rest, _ := strings.Cut(text, "/")
			name, result, _ := strings.Cut(rest, "=")
			hook := pass.Hook{Point: pass.HookPoint(point), Name: name, Result: pass.HookResult(result)}
			if result == "running" {
				hook.Result, hook.Started = "", r.now
			}
			hook.Timeout, _ = time.ParseDuration(name)
			listed.Hooks = append(listed.Hooks, hook)
		}
		r.send(listed)
	}
	return last
}

// wantHook checks which hook the engine has asked to run since the last call.
func (r *rig) wantHook(name string) (run pass.RunHook) {
	r.Helper()
	var got []string
	for _, run = range take[pass.RunHook](r) {
		got = append(got, string(run.Point)+"/"+run.Name)
	}
	wantEqual(r, "the hook", strings.Join(got, " "), name)
	return run
}

func (r *rig) endHook(run pass.RunHook, result pass.HookResult) {
	hook := pass.Hook{Point: run.Point, Name: run.Name, Result: result}
	if hook.Failed() {
		hook.Detail = "exit status 1"
	}
	r.send(pass.HookEnded{Hook: hook})
}

func (r *rig) wantHookResults(want string) {
	r.Helper()
	var got []string
	for _, hook := range r.m.Status().Hooks {
		got = append(got, hook.Name+"="+string(hook.Result))
	}
	wantEqual(r, "the results", strings.Join(got, " "), want)
}

func graced(p *model.Pod, grace time.Duration) *model.Pod {
	return with(p, func(p *model.Pod) { p.Grace = grace })
}

func TestHooksRunInOrderAtTheirPoints(t *testing.T) {
	r := newRig(t, withHooks(), app("web"), daemon("logs"))
	r.holdWrites = true
	shutdown := r.shutDown(5 * time.Minute)
	r.listHooks("before/a", "before/b", "drained/c")
	r.wantHook("")
	r.finishWrite()
	a := r.wantHook("before/a")
	wantEqual(r, "its facts", a.Node, "worker-1")
	wantEqual(r, "its facts", a.Cause.Name, "shutdown")
	r.wantTime("its facts", a.Deadline, shutdown.Deadline)
	wantEqual(r, "its facts", a.Limit, time.Minute)
	r.wantPhase(pass.PhaseDraining, "the before hook a")
	r.endHook(a, pass.HookFailed)
	r.wantStops("")
	r.endHook(r.wantHook("before/b"), pass.HookRan)
	web := r.wantStops("web")
	r.wantHook("")
	r.exit(web)
	r.wantStops("")
	r.endHook(r.wantHook("drained/c"), pass.HookRan)
	r.exit(r.wantStops("logs"))
	r.want(r.released(), "the release, and one warning")
	wantEqual(r, "the release, and one warning", r.warned(pass.NoteHook), 1)
	r.wantHookResults("a=failed b=ran c=ran")

	r.reboot()
	r.listHooks("after/d")
	r.wantHook("")
	r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
	r.listHooks("after/d")
	d := r.wantHook("after/d")
	wantEqual(r, "a node that takes no traffic yet", d.Cause.Name, "shutdown")
	r.want(r.node.Marks.Cordoned, "a node that takes no traffic yet")
	r.want(r.node.Marks.Excluded, "a node that takes no traffic yet")
	r.endHook(d, pass.HookRan)
	r.want(r.inService(), "a restore, with nothing owed")
	r.want(slices.Contains(take[pass.RememberHooks](r), pass.RememberHooks{}), "a restore, with nothing owed")
}

func TestAHostWithNoHooksWaitsForNothingAndWritesNoMore(t *testing.T) {
	var writes []int
	for _, options := range []engine.Options{watching(0), withHooks()} {
		r := newRig(t, options, app("web"))
		list := func() {
			if options.HookTimeout > 0 {
				r.listHooks()
			}
		}
		r.setCondition("A", "True")
		r.want(r.node.Marks.Cordoned, "a cordon that does not wait for the list")
		list()
		r.exit(r.wantStops("web"))
		r.setCondition("A", "False")
		list()
		r.want(r.inService(), "a restore, and no word of hooks")
		r.want(!r.told("hook"), "a restore, and no word of hooks")
		writes = append(writes, r.writes)
	}
	if writes[0] != writes[1] {
		t.Errorf("looking for hooks changes the number of writes: %v", writes)
	}
}

func TestHooksThatHangCostNoPodItsGrace(t *testing.T) {
	options := withHooks()
	options.HookTimeout = time.Hour
	r := newRig(t, options, graced(app("web"), 50*s), graced(daemon("logs"), 45*s))
	shutdown := r.shutDown(2 * time.Minute)
	r.listHooks("before/a", "before/b", "drained/c")
	a := r.wantHook("before/a")
	r.pass(a.Limit)
	r.endHook(a, pass.HookTimedOut)
	wantOrder(r, "some time left for the next hook", r.wantHook("before/b").Limit, ">=", 2*s)

	web, _ := next[pass.Stop](r)
	wantEqual(r, "the hook killed, and the workload's whole grace", web[0].Grace, 50*s)
	wantEqual(r, "the hook killed, and the workload's whole grace", len(take[pass.StopHook](r)), 1)
	r.exit(web)
	r.wantHook("drained/c")
	logs, _ := next[pass.Stop](r)
	wantEqual(r, "the per-node pod's whole grace, which is more than its reserve", logs[0].Grace, 45*s)
	r.want(r.now.Add(45*s).Before(shutdown.Deadline), "the per-node pod's whole grace, which is more than its reserve")
	r.wantHookResults("a=timed-out b=timed-out c=timed-out")
}

func TestHooksOnAnEmptyNodeEndBeforeTheRelease(t *testing.T) {
	r := newRig(t, withHooks())
	r.shutDown(20 * s)
	r.listHooks("before/a", "drained/b")
	r.wantHook("before/a")
	r.pass(18 * s)
	r.want(!r.released(), "the host held for the hook")
	r.pass(s - ms)
	r.want(r.released(), "a drained node, released in time")
	wantEqual(r, "a drained node, released in time", r.drain().Outcome, pass.OutcomeDrained)
	r.wantHookResults("a=timed-out b=skipped")
}

func TestAShutdownWaitsOnlyBrieflyForTheListOrTheCordon(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	r.shutDown(time.Minute)
	_, waited := next[pass.Stop](r)
	wantEqual(r, "an eviction after 2 s with no list", waited, 2*s)
	r.want(r.told("could not be read"), "an eviction after 2 s with no list")

	r = newRig(t, withHooks(), app("web"))
	r.cutOff()
	r.shutDown(time.Minute)
	r.listHooks("before/a")
	_, waited = next[pass.RunHook](r)
	wantEqual(r, "the hook after 2 s with no API server", waited, 2*s)
}

func TestWorkloadsDoNotWaitForAHookWhileTheKubeletKillsThem(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	seen := host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute)})
	seen.Host.KubeletShutdown = true
	r.send(seen)
	r.listHooks("before/a")
	r.wantHook("before/a")
	r.wantStops("web")
}

func TestAFailedHookUndoesADrainWithNoDeadlineUntilLater(t *testing.T) {
	for name, arise := range map[string]func(*rig){
		"condition": func(r *rig) { r.setCondition("A", "True") },
		"advice":    func(r *rig) { r.list(pass.Notice{ID: "rebalance", Advice: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withHooks(), app("web"))
			arise(r)
			var waits []time.Duration
			for _, failing := range []string{"before/a", "before/a", "drained/c"} {
				r.want(r.listHooks(failing, strings.Replace(failing, "/", "/later-", 1)).Afresh, "no result kept from the last try")
				if failing == "drained/c" {
					r.exit(r.wantStops("web"))
				}
				run := r.wantHook(failing)
				wantEqual(r, "its cause", run.Cause.Name, name)
				r.want(run.Deadline.IsZero(), "its cause")
				r.endHook(run, pass.HookFailed)
				r.pass(ms)
				r.wantStops("")
				r.listHooks("after/z")
				r.endHook(r.wantHook("after/z"), pass.HookRan)
				r.want(r.inService(), "the drain undone")
				wantEqual(r, "the drain undone", r.drain().Outcome, pass.OutcomeCancelled)
				r.wantPhase(pass.PhaseQueued, "exit status 1")
				lists, waited := next[pass.ListHooks](r)
				r.effects, waits = append(r.effects, lists[0]), append(waits, waited)
			}
			wantOrder(r, "waits that grow", waits[0], ">", 20*s)
			wantOrder(r, "waits that grow", waits[1], ">", waits[0])
			wantOrder(r, "waits that grow", waits[2], ">", waits[1])
		})
	}
}

func TestAConditionThatIsUnknownAfterAnUndoIsStillTriedAgain(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	r.setCondition("A", "True")
	r.listHooks("before/a")
	r.endHook(r.wantHook("before/a"), pass.HookFailed)
	r.setCondition("A", "Unknown")
	r.listHooks()
	r.want(r.inService(), "the drain undone")
	r.pass(30 * s)
	r.listHooks()
	r.wantStops("web")
}

func TestANoticeWithNoDeadlineGoesOnAfterAFailedHook(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	r.list(pass.Notice{ID: "terminating", NoDeadline: true})
	r.listHooks("before/a")
	r.endHook(r.wantHook("before/a"), pass.HookFailed)
	r.wantStops("web")
}

func TestAShutdownThatJoinsADrainRunsNoHookTwiceAndCutsOneShort(t *testing.T) {
	r := newRig(t, withHooks(), app("web"), daemon("logs"))
	r.setCondition("A", "True")
	r.listHooks("before/a", "drained/b")
	r.endHook(r.wantHook("before/a"), pass.HookRan)
	r.exit(r.wantStops("web"))
	r.wantHook("drained/b")
	r.shutDown(40 * s)
	logs, waited := next[pass.Stop](r)
	wantEqual(r, "the hook waited for until only the grace is left", waited, 29*s)
	wantEqual(r, "the hook waited for until only the grace is left", logs[0].Grace, 10*s)
	wantEqual(r, "the hook waited for until only the grace is left", len(take[pass.ListHooks](r)), 0)
	r.wantHook("")
}

func TestANewProcessRunsOnlyTheHooksThatHaveNotEnded(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	shutdown := r.shutDown(5 * time.Minute)
	r.restart(shutdown)
	r.want(!r.listHooks("before/a=ran", "before/b").Afresh, "the host's results kept")
	r.wantHook("before/b")
}

func TestABootDoesNotRepeatTheHooksOfADrainThatHadFinished(t *testing.T) {
	r := newRig(t, withHooks())
	r.setCondition("A", "True")
	r.listHooks()
	r.reboot()
	r.listHooks("before/a")
	r.wantHook("")
	r.wantPhase(pass.PhaseDrained, "")
}

func TestACancelledShutdownKillsItsHookAndRunsTheAfterHooks(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	r.shutDown(time.Minute)
	r.listHooks("before/a")
	r.wantHook("before/a")
	r.send(host(nil))
	wantEqual(r, "the hook killed", len(take[pass.StopHook](r)), 1)
	r.listHooks("after/z")
	r.wantHook("after/z")

	r.shutDown(time.Minute)
	wantEqual(r, "the after hook killed, and all run anew", len(take[pass.StopHook](r)), 1)
	r.want(r.listHooks("before/a").Afresh, "the after hook killed, and all run anew")
	r.wantHook("before/a")
}

// failAfterHook leaves a node whose cause has ended, and whose second after hook has failed.
func failAfterHook(r *rig) {
	r.setCondition("A", "True")
	r.listHooks()
	r.setCondition("A", "False")
	r.listHooks("after/y", "after/z")
	r.endHook(r.wantHook("after/y"), pass.HookRan)
	r.endHook(r.wantHook("after/z"), pass.HookFailed)
}

func TestAFailedAfterHookIsRetriedAndKeepsTheCordon(t *testing.T) {
	r := newRig(t, withHooks())
	failAfterHook(r)
	for range 20 {
		r.wantPhase(pass.PhaseRestoring, "the after hook z to succeed (exit status 1)")
		lists, waited := next[pass.ListHooks](r)
		wantOrder(r, "a pause, under the cordon", waited, ">", s)
		wantOrder(r, "a pause, under the cordon", waited, "<=", time.Minute)
		r.want(r.node.Marks.Cordoned, "a pause, under the cordon")
		r.effects = append(r.effects, lists[0])
		r.listHooks("after/y=ran", "after/z=failed")
		r.endHook(r.wantHook("after/z"), pass.HookFailed)
	}
	wantEqual(r, "one warning", r.warned(pass.NoteHook), 1)
	r.pass(time.Minute)
	r.listHooks("after/y=ran")
	r.want(r.inService(), "a restore once the hook is removed")
}

func TestAFailedAfterHookKeepsTheRecordButNotAgainstAnOperator(t *testing.T) {
	r := newRig(t, withHooks())
	r.changeNode(func(n *model.Node) { n.Marks.Cordoned = true })
	failAfterHook(r)
	r.want(r.node.Marks.Record != "", "the record kept under someone else's cordon")
	r.changeNode(uncordon)
	r.want(r.inService(), "the uncordon to stand")
	r.pass(2 * s)
	r.listHooks("after/z=failed")
	r.wantHook("after/z")
}

func TestAfterHooksRunAfterADrainThatLeftNoRecord(t *testing.T) {
	r := newRig(t, withHooks())
	r.send(host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), PowerCut: true}))
	owed := take[pass.RememberHooks](r)
	wantEqual(r, "the debt remembered", len(owed), 1)
	wantEqual(r, "the debt remembered", owed[0].Owed.Name, "poweroff")

	r.node.Marks, r.node.BootID = model.Marks{}, "boot-2"
	r.reboot()
	wantEqual(r, "no hook after a boot as such", len(take[pass.ListHooks](r)), 0)
	r.send(pass.HooksRecalled(owed[0]))
	r.listHooks("after/z")
	wantEqual(r, "the hook, and no cordon", r.wantHook("after/z").Cause.Name, "poweroff")
	r.want(r.inService(), "the hook, and no cordon")
}

func TestAHookWhoseResultNeverComesIsGivenUpOn(t *testing.T) {
	r := newRig(t, withHooks(), app("web"))
	r.setCondition("A", "True")
	r.listHooks("before/a")
	r.pass(66 * s)
	r.wantHookResults("a=timed-out")
	wantEqual(r, "the drain undone", r.drain().Outcome, pass.OutcomeCancelled)
}

func TestAListOfAfterHooksThatNeverComesIsReportedAndKeepsTheCordon(t *testing.T) {
	r := newRig(t, withHooks())
	r.shutDown(time.Minute)
	r.listHooks()
	r.reboot()
	r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
	r.pass(time.Minute)
	r.send()
	r.want(r.told("their directory could not be read"), "a warning, and the cordon kept")
	r.want(r.node.Marks.Cordoned, "a warning, and the cordon kept")
}
