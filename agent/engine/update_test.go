package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

// updating returns a drained node in its turn, and the first of two hooks, which runs.
func updating(t *testing.T) (*turnRig, pass.RunHook) {
	t.Helper()
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.beginWithHooks("drained/45m", "drained/tidy")
	r.finishDrain()
	return r, r.wantHook("drained/45m")
}

func (r *turnRig) beginWithHooks(hooks ...string) {
	r.options.HookTimeout = time.Minute
	r.restart(nil)
	r.send(pass.SentinelSeen{})
	r.request(false)
	r.run(5 * s)
	r.listHooks(hooks...)
}

func TestABootInTheMiddleOfAnUpdateIsAHaltThatKeepsTheCordon(t *testing.T) {
	for _, finished := range []bool{false, true} {
		r, update := updating(t)
		if r.lock = "dpkg"; finished {
			r.endHook(update, pass.HookRan)
			r.endHook(r.wantHook("drained/tidy"), pass.HookRan)
			r.run(s)
		}
		r.reboot()
		r.send(pass.SentinelSeen{})
		r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
		r.run(s)
		if len(take[pass.ListHooks](r.rig)) > 0 {
			r.send(pass.HooksListed{Restore: true})
		}
		r.run(3 * time.Minute)
		wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), !finished)
		r.wantCordon(!finished)
	}
}

func TestAnUpdateStartsOnlyOnceEveryWorkloadHasGoneAndTheNodeSaysSo(t *testing.T) {
	server := with(app("engine"), func(p *model.Pod) { p.SharesMounts = true })
	r := newTurnRig(t, nil, server, app("web"))
	r.beginWithHooks("drained/45m")
	r.exit(r.wantStops("web"))
	r.run(5 * s)
	r.wantHook("")
	r.exit(r.wantStops("engine"))
	r.wantHook("")
	r.run(s)
	r.wantHook("drained/45m")
	wantEqual(r, "the update on the Node", r.state().Updating, "the drained hook 45m")
}

func TestATurnIsGivenBackIfItsBeforeHooksOutlastItsWindow(t *testing.T) {
	for takes, stops := range map[time.Duration]string{5 * time.Minute: "web", 40 * time.Minute: ""} {
		r := newTurnRig(t, func(settings *turn.Settings) { settings.Schedule.Windows, _ = turn.ParseWindows("00:00+10m") }, app("web"))
		r.beginWithHooks("before/45m")
		download := r.wantHook("before/45m")
		r.run(takes)
		wantNone[pass.StopHook](r.rig)
		r.endHook(download, pass.HookRan)
		r.run(s)
		if r.wantStops(stops); stops == "" {
			r.listHooks()
			r.run(10 * s)
			r.wantStep(model.StepWaiting, "its window")
		} else {
			r.pass(10 * time.Minute)
			r.run(s)
			r.wantStep(model.StepDraining, "")
		}
	}
}

func TestAnUpdateGetsAllOfItsOwnTimeAndTheNodeNamesIt(t *testing.T) {
	r, update := updating(t)
	wantEqual(r, "the cause that it is told", update.Cause.Name, "reboot")
	wantEqual(r, "its limit", update.Limit, 45*time.Minute)
	r.run(44 * time.Minute)
	wantEqual(r, "what the Node waits for", r.state().Waiting, "the drained hook 45m")
	wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), false)
	r.endHook(update, pass.HookRan)
	r.endHook(r.wantHook("drained/tidy"), pass.HookRan)
	r.run(3 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestAFailedUpdateIsAHaltThatKeepsTheCordonUntilItIsReleased(t *testing.T) {
	r, update := updating(t)
	r.endHook(update, pass.HookFailed)
	for _, happen := range []func(){func() {}, func() { r.restart(nil); r.send(pass.SentinelSeen{}) }, func() { r.bootAgain(pass.SentinelSeen{}) }} {
		happen()
		r.pass(time.Hour)
		r.run(s)
		r.wantStep(model.StepFailed, "an operator")
		r.wantPhrase("the failure", r.state().Failure(), "the drained hook 45m: exit status 1")
		wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
		r.wantCordon(true)
	}
	r.wantHook("")
	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
	r.run(s)
	r.listHooks()
	r.run(s)
	wantEqual(r, "in service", r.inService(), true)
	wantEqual(r, "in its turn until all is back", r.inTurn(), true)
	r.daemonReady(true)
	r.run(2 * time.Minute)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "the number of reboots", r.reboots, 0)
}

func TestNothingThatEndsATurnKillsItsUpdate(t *testing.T) {
	pause := func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn.Paused = "true" }) }
	for name, interrupt := range map[string]func(*turnRig){
		"a pause":     pause,
		"a cancel":    func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn.Request = "" }) },
		"an uncordon": func(r *turnRig) { r.changeNode(uncordon) },
		"a pause and a crash": func(r *turnRig) {
			pause(r)
			r.restart(nil)
			r.send(pass.SentinelSeen{})
			r.run(s)
			r.listHooks("drained/45m=running", "drained/tidy")
			r.wantHook("drained/45m")
		},
	} {
		for _, result := range []pass.HookResult{pass.HookRan, pass.HookFailed} {
			t.Run(name+", and it "+string(result), func(t *testing.T) {
				r, update := updating(t)
				interrupt(r)
				r.run(5 * s)
				r.pass(40 * time.Minute)
				wantNone[pass.StopHook](r.rig)
				wantEqual(r, "in its turn", r.peers()[1].HasTurn(), true)
				r.wantCordon(name != "an uncordon")
				if r.endHook(update, result); result == pass.HookRan {
					r.endHook(r.wantHook("drained/tidy"), pass.HookRan)
					r.run(s)
					r.listHooks()
				}
				r.run(time.Minute)
				wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), result == pass.HookFailed)
				wantEqual(r, "in its turn", r.peers()[1].HasTurn(), result == pass.HookFailed)
				wantEqual(r, "the number of reboots", r.reboots, 0)
				r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
				r.run(s)
				wantEqual(r, "a halt after a release", r.peers()[1].Halts(r.now), false)
			})
		}
	}
}

func TestTheNodeNamesThePodAndTheBudgetThatItsDrainWaitsFor(t *testing.T) {
	r := draining(t)
	r.answer(r.wantStops("web"), pass.Answer{Kind: pass.BudgetClosed, Budget: "quorum"})
	r.run(3 * s)
	wantEqual(r, "what the Node waits for", r.state().Waiting, "the pod default/web: disruption budget quorum allows no disruption")
	r.run(30 * time.Minute)
	r.wantPhrase("why the turn was undone", r.state().Undone, "disruption budget quorum")
}
