package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// updating returns a drained node in its turn, and the first of two hooks, which runs.
func updating(t *testing.T) (*turnRig, pass.RunHook) {
	t.Helper()
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.options.HookTimeout = time.Minute
	r.restart(nil)
	r.send(pass.SentinelSeen{})
	r.request(false)
	r.run(5 * s)
	r.listHooks("drained/45m", "drained/tidy")
	r.finishDrain()
	return r, r.wantHook("drained/45m")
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
