package hooks_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/hooks"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func condition() pass.Demand {
	return pass.Demand{Active: []model.Cause{{Kind: model.Condition}}, HostKnown: true}
}
func shutdown() pass.Demand {
	return pass.Demand{Active: []model.Cause{{Kind: model.Shutdown}}, HostKnown: true}
}
func noCause() pass.Demand { return pass.Demand{HostKnown: true} }
func before() pass.Hook    { return pass.Hook{Point: pass.PointBefore, Name: "a"} }
func drained() pass.Hook   { return pass.Hook{Point: pass.PointDrained, Name: "b"} }
func after() pass.Hook     { return pass.Hook{Point: pass.PointAfter, Name: "z"} }
func atBefore() pass.Progress {
	return pass.Progress{HasDrain: true, Hooks: pass.HooksDue{Before: true}}
}

// rig is a Plan on a cordoned node that is Ready.
type rig struct {
	*testing.T
	*hooks.Plan
	p    *pass.Pass
	view pass.View
}

func newRig(t *testing.T) *rig {
	node := &model.Node{BootID: "boot", Marks: model.Marks{Cordoned: true}, Conditions: []model.StatusCondition{{Type: "Ready", Status: "True"}}}
	return &rig{t, hooks.New(hooks.Options{Timeout: time.Minute, BootID: "boot"}), pass.New(1, time.Unix(1e9, 0)), pass.View{Node: node}}
}

func (r *rig) drain(demand pass.Demand, progress pass.Progress) (failure string) {
	r.Holds(r.p, demand)
	return r.Plan.Run(r.p, demand, progress, r.view).HookFailed
}

// begin takes a drain to the start of its first hook.
func (r *rig) begin(demand pass.Demand, listed ...pass.Hook) {
	r.drain(demand, atBefore())
	r.Apply(r.p, pass.HooksListed{Hooks: listed})
	r.drain(demand, atBefore())
}

func (r *rig) restore() pass.RestoreWait { return r.Restore(r.p, noCause(), r.view, false) }

// beginRestore takes a restore to the start of its hook.
func (r *rig) beginRestore() {
	r.Apply(r.p, pass.HooksRecalled{Owed: pass.HookCause{Name: "shutdown"}})
	r.restore()
	r.Apply(r.p, pass.HooksListed{Restore: true, Hooks: []pass.Hook{after()}})
	r.restore()
}

func (r *rig) end(hook pass.Hook, result pass.HookResult) {
	r.Apply(r.p, pass.HookEnded{Hook: ended(hook, result)})
}

func ended(hook pass.Hook, result pass.HookResult) pass.Hook {
	hook.Result = result
	return hook
}

func (r *rig) status(phase pass.Phase) pass.Status {
	status := pass.Status{Phase: phase}
	r.Describe(&status)
	return status
}

// wantSaid checks how many notes since the last check have a phrase.
func (r *rig) wantSaid(phrase string, times int) {
	r.Helper()
	notes := r.p.End("").Notes
	if got := slices.DeleteFunc(slices.Clone(notes), func(n pass.Note) bool { return !strings.Contains(n.Text, phrase) }); len(got) != times {
		r.Errorf("want %q %d times in %+v", phrase, times, notes)
	}
}

func (r *rig) wantEffects(want ...pass.Effect) {
	r.Helper()
	if got := r.p.End("").Effects; !slices.Equal(got, want) {
		r.Errorf("the effects are %+v, want %+v", got, want)
	}
}

func TestAProcessThatStartsInADrainOwesTheAfterHooksForItsCause(t *testing.T) {
	r := newRig(t)
	r.drain(shutdown(), atBefore())
	r.wantEffects(pass.ListHooks{}, pass.RememberHooks{Owed: pass.HookCause{Name: "shutdown"}})
}

func TestAHookThatEndedBeforeARestartIsNamed(t *testing.T) {
	r := newRig(t)
	r.begin(shutdown(), ended(before(), pass.HookRan), drained())
	r.wantSaid("is not run again", 1)
}

func TestAFailureThatAFinishedDrainWentPastDoesNotUndoItAfterARestart(t *testing.T) {
	r, finished := newRig(t), pass.Progress{HasDrain: true, Outcome: pass.OutcomeDrained}
	r.drain(condition(), finished)
	r.Apply(r.p, pass.HooksListed{Hooks: []pass.Hook{ended(before(), pass.HookFailed)}})
	if failure := r.drain(condition(), finished); failure != "" {
		t.Errorf("undone for %s", failure)
	}
}

func TestAnUndoIsAnnouncedOnceEachTimeThatItBecomesDue(t *testing.T) {
	r := newRig(t)
	r.begin(condition(), before())
	r.end(before(), pass.HookFailed)
	for range 2 {
		r.drain(condition(), atBefore())
		r.drain(condition(), atBefore())
		r.wantSaid("the drain is undone", 1)
		if failure := r.drain(shutdown(), atBefore()); failure != "" {
			t.Errorf("a shutdown is undone for %s", failure)
		}
	}
}

func TestNoHookOutlastsTheReleaseOfTheHost(t *testing.T) {
	r, released := newRig(t), shutdown()
	r.begin(shutdown(), before(), drained())
	released.Released = r.p.Now
	r.drain(released, atBefore())
	if got := r.status("").Hooks; len(got) != 2 || got[0].Result != pass.HookTimedOut || got[1].Result != pass.HookSkipped {
		t.Errorf("got %+v", got)
	}
}

func TestTheDrainedPointKeepsTheTimeAtWhichItWasReached(t *testing.T) {
	r, atDrained := newRig(t), pass.Progress{HasDrain: true, Hooks: pass.HooksDue{Drained: true}}
	r.begin(shutdown(), drained())
	reached := r.p.Now
	for range 2 {
		r.drain(shutdown(), atDrained)
		r.p.Now = r.p.Now.Add(time.Second)
	}
	if got := r.Holds(r.p, shutdown()).DrainedSince; !got.Equal(reached) {
		t.Errorf("got %s, want %s", got, reached)
	}
}

func TestAHookShowsWhenItReallyStarted(t *testing.T) {
	earlier := time.Unix(1e9-5, 0)
	for result, want := range map[pass.HookResult]time.Time{pass.HookRan: earlier, pass.HookRefused: {}, pass.HookSkipped: {}} {
		r, answer := newRig(t), ended(before(), result)
		r.begin(shutdown(), before())
		if got := r.status("").Hooks; len(got) != 1 {
			t.Errorf("while it runs: %+v", got)
		}
		answer.Started = earlier
		r.Apply(r.p, pass.HookEnded{Hook: answer})
		if got := r.status("").Hooks[0].Started; !got.Equal(want) {
			t.Errorf("%s: got %s, want %s", result, got, want)
		}
	}
}

func TestLateAnswersToEarlierRequestsAreDropped(t *testing.T) {
	r := newRig(t)
	r.drain(shutdown(), atBefore())
	r.Apply(r.p, pass.HooksListed{Restore: true, Hooks: []pass.Hook{after()}})
	if !r.Holds(r.p, shutdown()).Listing {
		t.Error("a drain took the list of a restore")
	}
	r.begin(shutdown(), before())
	r.end(after(), pass.HookRan)
	if got := r.Holds(r.p, shutdown()).Before; got != before().Title() {
		t.Errorf("after another hook's result, the drain waits for %q", got)
	}

	r = newRig(t)
	r.Apply(r.p, pass.HooksRecalled{Owed: pass.HookCause{Name: "shutdown"}})
	r.restore()
	r.Apply(r.p, pass.HooksListed{Hooks: []pass.Hook{before()}})
	if got, want := r.restore(), (pass.RestoreWait{Listing: true, Hooks: true}); got != want {
		t.Errorf("after the list of a drain, got %+v, want %+v", got, want)
	}
}

func TestAFailureInADrainThatEndsARestoreIsNotTriedAgain(t *testing.T) {
	r := newRig(t)
	r.beginRestore()
	r.begin(shutdown(), before())
	r.end(before(), pass.HookFailed)
	r.wantSaid("it is tried again", 0)
}

func TestAnAfterHookThatFailsInANewWayWarnsAgainAndIsTriedSoon(t *testing.T) {
	r := newRig(t)
	r.beginRestore()
	for range 10 {
		r.end(after(), pass.HookFailed)
		r.p.Now = r.p.Now.Add(time.Minute)
		if wait := r.restore(); wait.Listing || !wait.Hooks {
			t.Errorf("while the list for another try is read: %+v", wait)
		}
		r.Apply(r.p, pass.HooksListed{Restore: true, Hooks: []pass.Hook{after()}})
		r.restore()
	}
	r.wantSaid("it is tried again", 1)
	r.end(after(), pass.HookTimedOut)
	r.wantSaid("it is tried again", 1)
	r.p.Now = r.p.Now.Add(2 * time.Second)
	r.restore()
	r.wantEffects(pass.ListHooks{Restore: true})
}

func TestAfterHooksWaitForTheHostsWordAndTheNetwork(t *testing.T) {
	r := newRig(t)
	r.Apply(r.p, pass.HooksRecalled{Owed: pass.HookCause{Name: "shutdown"}})
	r.Restore(r.p, pass.Demand{}, r.view, false)
	r.wantEffects()
	r.Restore(r.p, noCause(), r.view, true)
	r.Apply(r.p, pass.HooksListed{Restore: true, Hooks: []pass.Hook{after()}})
	r.Restore(r.p, noCause(), r.view, true)
	r.wantEffects(pass.ListHooks{Restore: true})
	if got := r.status(pass.PhaseRestoring).Waiting; got != "" {
		t.Errorf("a node with no network is said to wait for %s", got)
	}
}

func TestOnlyANodeThatIsBeingRestoredIsSaidToWaitForAnAfterHook(t *testing.T) {
	r := newRig(t)
	r.beginRestore()
	for phase, want := range map[pass.Phase]string{pass.PhaseRestoring: after().Title(), pass.PhaseCordoned: after().Title(), pass.PhaseInService: ""} {
		if got := r.status(phase).Waiting; got != want {
			t.Errorf("%s: got %q, want %q", phase, got, want)
		}
	}
}

func TestTheHostForgetsTheResultsOnceAndOnlyAfterTheRecordIsGone(t *testing.T) {
	r := newRig(t)
	r.view.Record = &model.Record{}
	r.beginRestore()
	r.end(after(), pass.HookRan)
	r.p.End("")
	r.restore()
	r.restore()
	r.wantEffects()
	r.view.Record = nil
	r.restore()
	r.restore()
	r.wantEffects(pass.RememberHooks{})
}
