package engine_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

const sentinel = "/run/reboot-required"

// turnRig also answers for the other Nodes, logind and the check hooks.
type turnRig struct {
	*rig
	others           []model.Peer
	lock, hook, deny string
	// refusal is logind's answer to the reboot itself, and listFails the API server's to a list.
	refusal, listFails string
	lists              int
	following          bool
	reboots, checks    int
	// closed is the pod that a budget would not let go, and peerDown what is wrong with the rest of the control plane.
	closed, peerDown string
	// count is the one budget or Service, if it has a name.
	count    model.HealthyCount
	lastTurn pass.LastTurn
}

func newTurnRig(t *testing.T, change func(*turn.Settings), pods ...*model.Pod) *turnRig {
	t.Helper()
	settings := turn.Settings{Mode: turn.WhenNeeded, Timeout: 30 * time.Minute, Soak: time.Minute}
	if change != nil {
		change(&settings)
	}
	r := &turnRig{rig: newRig(t, engine.Options{Reboots: settings}, pods...), others: []model.Peer{{PeerFacts: model.PeerFacts{Name: "other", Ready: true}}}}
	if settings.Mode == turn.WhenNeeded {
		r.send(pass.SentinelSeen{})
	}
	return r
}

func (r *turnRig) peers() []model.Peer {
	facts := model.PeerFacts{Name: r.node.Name, Ready: true, Cordoned: r.node.Marks.Cordoned}
	return append(slices.Clone(r.others), model.NewPeer(facts, r.node.Turn))
}

// run lets time go by, a second at a time.
func (r *turnRig) run(d time.Duration) {
	r.Helper()
	for end := r.now.Add(d); ; r.pass(s) {
		for more := true; more; {
			more = r.answerOnce() // each answer may lead to another request
		}
		if !r.now.Before(end) {
			return
		}
	}
}

func (r *turnRig) answerOnce() (answered bool) {
	var events []pass.Event
	for _, write := range take[pass.WriteTurn](r.rig) {
		r.node.Turn = write.To
		r.node.Version++
		events = append(events, pass.TurnWritten{Node: new(r.node)})
	}
	for _, follow := range take[pass.FollowQueue](r.rig) {
		r.following = follow.Rank != 0
	}
	for range take[pass.ListPeers](r.rig) {
		r.lists++
		listed := pass.PeersListed{Peers: r.peers()}
		if r.listFails != "" {
			listed = pass.PeersListed{Problem: r.listFails}
		}
		events = append(events, listed)
	}
	for range take[pass.RunCheckHooks](r.rig) {
		r.checks++
		events = append(events, pass.CheckHooksRan{Refusal: r.hook})
	}
	for _, reboot := range take[pass.Reboot](r.rig) {
		refusal := r.lock
		if !reboot.DryRun {
			r.reboots, refusal = r.reboots+1, cmp.Or(r.refusal, r.lock)
		}
		events = append(events, pass.RebootAnswered{DryRun: reboot.DryRun, Refusal: refusal})
	}
	events = append(events, r.answerAboutWorkloads()...)
	answered = len(events) > 0
	if r.following && r.deny != "" {
		events = append(events, pass.QueueSeen{Denied: r.deny})
	} else if r.following {
		events = append(events, pass.QueueSeen{Peers: r.peers()})
	}
	r.send(events...)
	return answered || slices.ContainsFunc(r.effects, func(e pass.Effect) bool { _, ok := e.(pass.WriteTurn); return ok })
}

func (r *turnRig) answerAboutWorkloads() (events []pass.Event) {
	for _, check := range take[pass.CheckEvictions](r.rig) {
		var checked pass.EvictionsChecked
		if slices.ContainsFunc(check.Pods, func(pod model.Pod) bool { return pod.Name == r.closed }) {
			checked = pass.EvictionsChecked{UID: r.closed, Refusal: "the budget of " + r.closed}
		}
		events = append(events, checked)
	}
	for range take[pass.CountHealthy](r.rig) {
		var counted pass.HealthyCounted
		if r.count.Name != "" {
			counted.Counts = []model.HealthyCount{r.count}
		}
		events = append(events, counted)
	}
	for range take[pass.Recount](r.rig) {
		events = append(events, pass.Recounted{Count: r.count, Gone: r.count.Name == "", Problem: r.listFails})
	}
	for range take[pass.CheckControlPlane](r.rig) {
		events = append(events, pass.ControlPlaneChecked{Refusal: r.peerDown})
	}
	for _, remember := range take[pass.RememberTurn](r.rig) {
		r.lastTurn = remember.LastTurn
	}
	return events
}

func (r *turnRig) need() { r.send(pass.SentinelSeen{Path: sentinel, Modified: r.now}) }

func (r *turnRig) request(now bool) {
	r.changeNode(func(n *model.Node) { n.Turn.Request = model.RebootRequest{Since: r.now, Now: now}.Encode() })
}

func (r *turnRig) wantStep(step model.RebootStep, waiting string) {
	r.Helper()
	state, status := model.ParseRebootState(r.node.Turn.State), r.m.Status().Reboot
	if state.Step != step || status.Step != step || !strings.Contains(status.Waiting, waiting) {
		r.Fatalf("the Node has %s and the status is %+v, want the step %q and a wait for %q", r.node.Turn.State, status, step, waiting)
	}
}

// draining returns a node in its turn, with one pod that does not go.
func draining(t *testing.T) *turnRig {
	t.Helper()
	r := newTurnRig(t, nil, app("web"), daemon("logs"))
	r.need()
	r.run(5 * s)
	r.wantStep(model.StepDraining, "")
	wantEqual(r, "cordoned", r.node.Marks.Cordoned, true)
	wantEqual(r, "out of the load balancers", r.node.Marks.Excluded, true)
	wantEqual(r, "the kind of cause", r.record().Causes[0].Kind, model.Reboot)
	return r
}

func (r *turnRig) finishDrain() {
	stops := r.wantStops("web")
	r.accept(stops)
	r.exit(stops)
	r.run(3 * s)
}

// bootAgain ends the turn's shutdown, and has the kubelet report.
func (r *turnRig) bootAgain(seen pass.SentinelSeen) {
	r.shutDown(time.Minute)
	r.pods = []*model.Pod{with(daemon("logs"), func(p *model.Pod) { p.Ready = false })}
	r.following = false
	r.reboot()
	r.send(seen)
	r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
	r.setCondition("Ready", "True")
	r.run(s)
}

func (r *turnRig) daemonReady(ready bool) {
	r.send(r.changePod("logs", func(p *model.Pod) { p.Ready = ready }))
}

func TestANodeWithNoNeedAsksNothing(t *testing.T) {
	r := newTurnRig(t, nil)
	r.run(10 * s)
	wantEqual(r, "following the queue", r.following, false)
	wantEqual(r, "the number of checks", r.checks, 0)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "asleep", r.wake.IsZero(), true)
}

func TestATurnEndsOnlyOnceTheNodeHasBeenWellForTheSoak(t *testing.T) {
	r := draining(t)
	r.request(false)
	r.run(s)
	r.finishDrain()
	r.wantStep(model.StepRebooting, "")
	wantEqual(r, "the number of reboots", r.reboots, 1)

	r.bootAgain(pass.SentinelSeen{})
	r.run(2 * time.Minute)
	r.wantStep(model.StepReturning, "/logs to be Ready")
	wantEqual(r, "in service", r.inService(), true)
	r.daemonReady(true)
	r.run(50 * s)
	r.daemonReady(false)
	r.daemonReady(true)
	r.run(50 * s)
	r.wantStep(model.StepReturning, "reboot-soak")
	r.run(11 * s)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "having told why", r.told("its turn has ended"), true)
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestANodeThatIsNotBackInTimeIsAHaltUntilItIs(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	r.run(29 * time.Minute)
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, false)
	r.run(2 * time.Minute)
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, true)
	wantEqual(r, "the number of warnings", r.warned(pass.NoteHalt), 1)
	wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
	r.daemonReady(true)
	r.run(61 * s)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, false)
}

func TestANeedThatSurvivesTheBootHaltsAndNeverRebootsAgain(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.daemonReady(true)
	r.run(5 * time.Minute)
	r.wantStep(model.StepFailed, sentinel)
	wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
	wantEqual(r, "the number of warnings", r.warned(pass.NoteHalt), 1)
	wantEqual(r, "in service", r.inService(), true)

	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
	r.run(5 * time.Minute)
	r.wantStep(model.StepFailed, sentinel)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantEqual(r, "the claim", r.node.Turn.Turn, "")
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, false)

	r.request(false)
	r.run(10 * s)
	wantEqual(r, "the number of reboots", r.reboots, 2)
}

func pauseIf(on bool) model.Pause { return map[bool]model.Pause{true: "true"}[on] }

func TestAWindowCountsAsMissedOnlyIfTheNodeWasFreeToUseIt(t *testing.T) {
	r := newTurnRig(t, nil)
	r.hook = "a check hook"
	r.changeNode(func(n *model.Node) { n.Turn.Paused = "true" })
	r.need()
	missedAfter := func(d time.Duration) bool {
		for range d / time.Hour {
			r.run(s)
			r.pass(time.Hour)
		}
		r.run(s)
		return !r.m.Status().Reboot.MissedWindow.IsZero()
	}
	wantEqual(r, "missed while paused", missedAfter(13*time.Hour), false)
	r.changeNode(func(n *model.Node) { n.Turn.Paused = "" })
	wantEqual(r, "missed once resumed", missedAfter(time.Hour), false)
	wantEqual(r, "missed half a day later", missedAfter(12*time.Hour), true)
}

func TestATurnCountsAsProgressOnceItHasEnded(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	wantEqual(r, "finished while it returns", r.m.Status().Reboot.Finished.IsZero(), true)
	r.daemonReady(true)
	r.run(2 * time.Minute)
	wantEqual(r, "finished after its soak", r.m.Status().Reboot.Finished.IsZero(), false)
}

func TestANodeJoinsTheQueueAsItsPauseEnds(t *testing.T) {
	r := newTurnRig(t, nil)
	r.changeNode(func(n *model.Node) { n.Turn.Parking = model.PauseTerms{Until: r.now.Add(50 * s)}.Encode() })
	r.need()
	r.run(49 * s)
	r.wantStep(model.StepWaiting, "unparked")
	r.run(2 * s)
	wantEqual(r, "the step", r.state().Step, model.StepQueued)
}

func TestWhatKeepsANodeOutOfTheQueue(t *testing.T) {
	for waiting, block := range map[string]func(*turnRig, bool){
		"this node to be resumed":   func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Turn.Paused = pauseIf(on) }) },
		"this node to be unparked":  func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Turn.Parking = pauseIf(on) }) },
		"the fleet to be resumed":   func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Turn.FleetPaused = pauseIf(on) }) },
		"bowout.dev/hold":           func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Held = on }) },
		"someone else has cordoned": func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Marks.Cordoned = on }) },
		"its removal":               func(r *turnRig, on bool) { r.changeNode(func(n *model.Node) { n.Peer.Leaving = on }) },
		"etcd on other": func(r *turnRig, on bool) {
			r.peerDown = map[bool]string{true: "etcd on other"}[on]
			r.changeNode(func(n *model.Node) { n.Peer.ControlPlane = true })
		},
		"did not set": func(r *turnRig, on bool) {
			r.changeNode(func(n *model.Node) { n.Turn.Turn = map[bool]string{true: "mine"}[on] })
		},
		"shutdown lock": func(r *turnRig, on bool) {
			seen := host(nil)
			seen.Host.Locked = !on
			r.send(seen)
		},
		"a block lock": func(r *turnRig, on bool) { r.lock = map[bool]string{true: "a block lock"}[on] },
		"a check hook": func(r *turnRig, on bool) { r.hook = map[bool]string{true: "a check hook"}[on] },
		"permission":   func(r *turnRig, on bool) { r.deny = map[bool]string{true: "permission"}[on] },
	} {
		t.Run(waiting, func(t *testing.T) {
			r := newTurnRig(t, nil)
			block(r, true)
			r.need()
			r.run(time.Minute)
			r.wantStep(model.StepWaiting, waiting)
			wantEqual(r, "the place in the queue", r.node.Turn.Queue, "")
			wantEqual(r, "the record", r.node.Marks.Record, "")
			wantEqual(r, "the reason on the Node", strings.Contains(r.node.Turn.State, waiting), true)
			block(r, false)
			r.run(25 * s)
			wantEqual(r, "the number of reboots", r.reboots, 1)
		})
	}
}

func TestOnlyARequestForNowSkipsTheWindow(t *testing.T) {
	at := func(text string) func(*turn.Settings) {
		return func(settings *turn.Settings) { settings.Schedule.Windows, _ = turn.ParseWindows(text) }
	}
	r := newTurnRig(t, at("00:10+5m"))
	r.request(false)
	r.run(8 * time.Minute)
	r.wantStep(model.StepWaiting, "opens Thu 1 Jan 00:10 UTC")
	r.run(70 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)

	r = newTurnRig(t, at("12:00+5m"))
	r.request(true)
	r.run(10 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestARequestIsAnsweredWithRebootsOffAndMetByAnyBoot(t *testing.T) {
	r := newTurnRig(t, func(settings *turn.Settings) { settings.Mode = turn.Off })
	r.request(true)
	r.run(time.Minute)
	r.wantStep(model.StepWaiting, "which is off")
	r.bootAgain(pass.SentinelSeen{})
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "the number of reboots", r.reboots, 0)
}

func TestAQueuedNodeChecksAgainBeforeItClaimsAndRenewsItsPlace(t *testing.T) {
	r := newTurnRig(t, nil)
	r.others[0].Ready = false
	r.need()
	r.run(20 * time.Minute)
	r.wantStep(model.StepQueued, "other (NotReady)")
	wantEqual(r, "the number of checks", r.checks, 1)
	wantEqual(r, "in the queue", r.peers()[1].InQueue(r.now.Add(5*time.Minute)), true)
	r.others[0].Ready, r.hook = true, "an alert"
	r.run(5 * s)
	r.wantStep(model.StepWaiting, "an alert")
}

func TestADrainIsUndoneAndTriedAgainLater(t *testing.T) {
	for why, interrupt := range map[string]func(*turnRig){
		"within 30m0s":           func(r *turnRig) { r.run(30 * time.Minute) },
		"put back into service":  func(r *turnRig) { r.changeNode(uncordon) },
		"was put back":           func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Marks = model.Marks{} }) },
		"its turn was removed":   func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() }) },
		"shutdown was cancelled": func(r *turnRig) { r.finishDrain(); r.shutDown(time.Minute); r.send(host(nil)) },
		"waiting for a lock":     func(r *turnRig) { r.lock = "a lock"; r.finishDrain(); r.run(30 * time.Minute); r.lock = "" },
	} {
		t.Run(why, func(t *testing.T) {
			r := draining(t)
			interrupt(r)
			r.run(s)
			r.connect()
			r.setCondition("Ready", "True")
			r.run(4 * time.Minute)
			r.wantStep(model.StepWaiting, why)
			wantEqual(r, "in service", r.inService(), true)
			wantEqual(r, "the claim", r.node.Turn.Turn, "")
			wantEqual(r, "the number of warnings", r.warned(pass.NoteReboot), 1)
			r.run(70 * s)
			wantEqual(r, "cordoned", r.node.Marks.Cordoned, true)
		})
	}
}

func TestARebootIsCalledOff(t *testing.T) {
	for waiting, interrupt := range map[string]func(*turnRig){
		"no longer needs it": func(r *turnRig) { r.send(pass.SentinelSeen{}) },
		"to be resumed":      func(r *turnRig) { r.changeNode(func(n *model.Node) { n.Turn.Paused = "true" }) },
		"other (NotReady)":   func(r *turnRig) { r.others[0].Ready = false; r.finishDrain() },
	} {
		t.Run(waiting, func(t *testing.T) {
			r := draining(t)
			interrupt(r)
			r.run(time.Minute)
			wantEqual(r, "in service", r.inService(), true)
			wantEqual(r, "the claim", r.node.Turn.Turn, "")
			wantEqual(r, "the number of reboots", r.reboots, 0)
			wantEqual(r, "having told why", r.told(waiting), true)
		})
	}
}

func TestAnotherNodesUnverifiedClaimDoesNotCallOffAReboot(t *testing.T) {
	r := draining(t)
	r.others[0].Token, r.others[0].Step = "racer", model.StepClaimed
	r.finishDrain()
	wantEqual(r, "the number of reboots", r.reboots, 1)
}

func TestAClustersOnlyNodeRebootsWithNoDrain(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.others = nil
	r.need()
	r.run(10 * s)
	r.wantStops("")
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantEqual(r, "in service", r.inService(), true)
}

func TestAnAgentLeavesTheTurnOfANodeThatIsNotOfThisBootAlone(t *testing.T) {
	r := newTurnRig(t, nil)
	r.reboot()
	r.need()
	r.run(time.Minute)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
}

func TestATurnThatEndsLeavesTheClaimOfACondition(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.options.Conditions = watching(0).Conditions
	r.restart(nil)
	r.need()
	r.run(5 * s)
	r.setCondition("A", "True")
	r.wantStep(model.StepDraining, "")
	r.wantSlot("admitted")
	slot := r.node.Turn.Slot
	r.send(pass.SentinelSeen{})
	r.run(5 * s)
	if want := (model.TurnMarks{Turn: model.SlotToken, Slot: slot}); r.node.Turn != want {
		t.Errorf("the marks are %+v, want %+v", r.node.Turn, want)
	}
}

func TestACancelledShutdownEndsATurnWithNoFurtherDrain(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.shutDown(time.Minute)
	started := r.noted(pass.NoteStarted)
	r.send(host(nil))
	wantEqual(r, "the number of drains", r.noted(pass.NoteStarted), started)
}

func TestANodeWhoseTurnWasUndoneQueuesBehindThoseThatWaited(t *testing.T) {
	r := draining(t)
	since := model.ParseRebootState(r.node.Turn.State).Since
	r.run(29 * time.Minute)
	r.others[0].Rank, r.others[0].Expires = model.QueueRank(r.now, "other"), r.now.Add(time.Hour)
	r.run(10 * time.Minute)
	r.wantStep(model.StepQueued, "other, which is ahead")
	wantEqual(r, "the need's time", r.m.Status().Reboot.Since, since)
}

func TestAReleasedClaimIsNotWrittenAgain(t *testing.T) {
	for name, hang := range map[string]func(*turnRig){
		"no shutdown follows": func(*turnRig) {},
		"the shutdown hangs":  func(r *turnRig) { r.shutDown(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			r := draining(t)
			r.finishDrain()
			hang(r)
			r.run(31 * time.Minute)
			wantEqual(r, "a halt to others", r.peers()[1].Halts(r.now), true)
			r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
			r.run(time.Minute)
			wantEqual(r, "the claim", r.node.Turn.Turn, "")
			wantEqual(r, "halted", r.m.Status().Reboot.Halted, false)
		})
	}
}

func TestAHostThatDoesNotGoDownIsAHaltUntilItIsReleased(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.run(29 * time.Minute)
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, false)
	r.run(2 * time.Minute)
	wantEqual(r, "halted", r.m.Status().Reboot.Halted, true)
	wantEqual(r, "the number of warnings", r.warned(pass.NoteHalt), 1)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
	r.run(time.Minute)
	r.wantStep(model.StepWaiting, "its turn was removed")
	wantEqual(r, "in service", r.inService(), true)
}

func TestAReleaseJustBeforeTheShutdownLeadsToNoSecondReboot(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
	r.run(s)
	r.bootAgain(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.run(time.Minute)
	r.wantStep(model.StepFailed, sentinel)
}

func TestARequestThatComesAsTheHostGoesDownIsMetByThatBoot(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.shutDown(time.Minute)
	r.request(false)
	r.run(s)
	r.bootAgain(pass.SentinelSeen{})
	r.daemonReady(true)
	r.run(5 * time.Minute)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
}

func TestRemovingASentinelThatSurvivedRaisesNoNewHalt(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{Path: sentinel, Modified: r.now})
	r.daemonReady(true)
	r.run(time.Hour)
	r.send(pass.SentinelSeen{})
	r.run(2 * time.Minute)
	wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
	wantEqual(r, "the number of warnings", r.warned(pass.NoteHalt), 1)
}

func TestTheNodeNamesALockThatHoldsUpADrainedHost(t *testing.T) {
	r := draining(t)
	r.lock = "a backup's lock"
	r.finishDrain()
	wantEqual(r, "what the Node waits for", model.ParseRebootState(r.node.Turn.State).Waiting, r.lock)
	r.lock = ""
	r.run(10 * s)
	wantEqual(r, "the number of reboots", r.reboots, 1)
	wantEqual(r, "what the Node waits for", model.ParseRebootState(r.node.Turn.State).Waiting, "")
}

func TestAClockThatIsSetBackProlongsNoDrainAndNoWait(t *testing.T) {
	const year = 365 * 24 * time.Hour
	r := draining(t)
	writtenAYearAhead := func(field func(*model.RebootState) *time.Time) {
		state := model.ParseRebootState(r.node.Turn.State)
		*field(&state) = field(&state).Add(year)
		r.changeNode(func(n *model.Node) { n.Turn.State = state.Encode() })
	}
	writtenAYearAhead(func(state *model.RebootState) *time.Time { return &state.Due })
	r.run(31 * time.Minute)
	r.wantStep(model.StepWaiting, "another try")
	writtenAYearAhead(func(state *model.RebootState) *time.Time { return &state.Retry })
	r.run(time.Minute)
	r.wantStep(model.StepDraining, "")
}

func TestCancellingARequestRevivesNoNeedThatSurvivedABoot(t *testing.T) {
	for step, ready := range map[model.RebootStep]bool{model.StepQueued: false, model.StepDraining: true} {
		t.Run(string(step), func(t *testing.T) {
			r := draining(t)
			r.finishDrain()
			r.bootAgain(pass.SentinelSeen{Path: sentinel, Modified: r.now})
			r.changeNode(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
			r.run(time.Minute)
			r.arrive(app("db"))
			r.others[0].Ready = ready
			r.request(false)
			r.run(10 * s)
			r.wantStep(step, "")

			r.others[0].Ready = true
			r.changeNode(func(n *model.Node) { n.Turn.Request = "" })
			r.run(time.Minute)
			r.wantStep(model.StepFailed, sentinel)
			wantEqual(r, "in service", r.inService(), true)
			wantEqual(r, "the claim", r.node.Turn.Turn, "")
			r.send(pass.SentinelSeen{})
			r.run(s)
			wantEqual(r, "the marks", r.node.Turn, model.TurnMarks{})
		})
	}
}

func TestARequestStaysUntilItsTurnHasEnded(t *testing.T) {
	r := draining(t)
	r.request(false)
	r.finishDrain()
	r.bootAgain(pass.SentinelSeen{})
	r.wantStep(model.StepReturning, "")
	wantEqual(r, "having a request", r.node.Turn.Request != "", true)
}

func TestAnUncordonDoesNotEndATurnWhoseRebootIsAgreed(t *testing.T) {
	r := draining(t)
	r.finishDrain()
	r.changeNode(uncordon)
	r.run(s)
	wantEqual(r, "in its turn", r.peers()[1].HasTurn(), true)
}

func TestANeedKeepsItsAgeWhenItsFileIsDatedAhead(t *testing.T) {
	r := newTurnRig(t, nil)
	r.others[0].Ready = false
	seen := r.now
	r.send(pass.SentinelSeen{Path: sentinel, Modified: seen.Add(time.Hour)})
	r.run(time.Minute)
	wantEqual(r, "the need's time", r.m.Status().Reboot.Since, seen)
}

func TestANodeClaimsNothingOnAListFromBeforeItQueued(t *testing.T) {
	r := newTurnRig(t, nil)
	stale := r.peers()
	r.need()
	r.run(s)
	r.following = false
	r.send(pass.QueueSeen{Peers: stale})
	r.run(time.Minute)
	r.wantStep(model.StepQueued, "a list of the Nodes")
}

func TestAWriteOfTheTurnThatFailsIsTriedAgainAfterAWait(t *testing.T) {
	r := newTurnRig(t, func(settings *turn.Settings) { settings.Mode = turn.Off })
	r.request(false)
	for range 4 {
		next[pass.WriteTurn](r.rig)
		r.send(pass.TurnWritten{Problem: "denied"})
		wantEqual(r, "the number of writes", len(take[pass.WriteTurn](r.rig)), 0)
	}
	wantEqual(r, "the number of warnings", r.said("cannot write the reboot's state"), 1)
}

func TestATurnFromAnEarlierBootStopsNoPod(t *testing.T) {
	r := draining(t)
	r.reboot()
	take[pass.Stop](r.rig)
	r.arrive(app("new"))
	r.wantStops("")
	wantEqual(r, "draining", r.m.Status().Phase == pass.PhaseDraining, false)
}

func TestAnAgentCarriesOnATurnThatWasStoredAsAManualDrain(t *testing.T) {
	for _, step := range []model.RebootStep{model.StepDraining, model.StepRebooting} {
		t.Run(string(step), func(t *testing.T) {
			r := draining(t)
			if step == model.StepRebooting {
				r.finishDrain()
			}
			record := r.node.Marks.Record
			r.node.Marks.Record = strings.Replace(record, `"kind":"reboot","detail":"`, `"kind":"manual","id":"reboot","deadline":"2026-01-01T00:31:03Z","detail":"reboot: `, 1)
			if r.node.Marks.Record == record {
				t.Fatalf("the record has no reboot: %s", record)
			}
			r.restart(nil)
			r.send(pass.SentinelSeen{Path: sentinel})
			r.run(s)
			r.wantStep(step, "")
			if got := r.node.Marks.Record; got != record {
				t.Errorf("the record is %s, want %s", got, record)
			}
			if step == model.StepDraining {
				r.finishDrain()
			}
			r.wantStep(model.StepRebooting, "")
		})
	}
}

func TestARebootThatLogindKeepsRefusingIsUndone(t *testing.T) {
	r := draining(t)
	r.refusal = "polkit"
	r.finishDrain()
	r.wantStep(model.StepRebooting, "")
	if r.reboots != 1 {
		t.Errorf("logind was asked %d times at once, want once", r.reboots)
	}
	r.run(time.Minute)
	r.wantStep(model.StepWaiting, "held up by polkit")
	if r.reboots != 3 {
		t.Errorf("logind was asked %d times, want 3", r.reboots)
	}
}

func TestAClaimThatCannotBeJudgedDrainsNothingAndSaysWhy(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.listFails = "time-out"
	r.need()
	r.run(time.Minute)
	r.wantStep(model.StepClaimed, "a list of the Nodes: time-out")
	r.wantCordon(false)
	if r.lists > 12 {
		t.Errorf("%d lists in a minute, want a back-off", r.lists)
	}
	r.listFails = ""
	r.run(31 * s)
	r.wantStep(model.StepDraining, "")
}

func TestANodeThatSomeoneElseRebootsInItsTurnGetsAWholeTimeoutToReturn(t *testing.T) {
	r := draining(t)
	r.run(29 * time.Minute)
	r.bootAgain(pass.SentinelSeen{})
	r.wantStep(model.StepReturning, "")
	if got := model.ParseRebootState(r.node.Turn.State).Due.Sub(r.now); got < 29*time.Minute {
		t.Errorf("it has %s to return, want about 30m", got)
	}
}

func TestATurnDoesNotEndWhileTheNodeIsUnwell(t *testing.T) {
	for waiting, fail := range map[string]func(*turnRig){
		"the node to be Ready": func(r *turnRig) { r.setCondition("Ready", "False") },
		"a list of the node's pods": func(r *turnRig) {
			r.holdLists = true
			r.send(pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, "time-out", "")})
		},
	} {
		t.Run(waiting, func(t *testing.T) {
			r := draining(t)
			r.finishDrain()
			r.bootAgain(pass.SentinelSeen{})
			r.daemonReady(true)
			fail(r)
			r.run(2 * time.Minute)
			r.wantStep(model.StepReturning, waiting)
		})
	}
}

func TestTheControlPlaneStaysLongerInTheQueueBeforeItClaims(t *testing.T) {
	r := newTurnRig(t, nil, app("web"))
	r.changeNode(func(n *model.Node) { n.Peer.ControlPlane = true })
	r.need()
	r.run(9 * s)
	r.wantStep(model.StepQueued, "")
	r.run(2 * s)
	r.wantStep(model.StepDraining, "")
}

func TestANodeTellsTheOthersItsLimitAndWhatItParks(t *testing.T) {
	r := newTurnRig(t, func(settings *turn.Settings) {
		settings.Limit, _ = model.ParseLimit("25%")
		settings.Parked = "pool=spare"
	})
	r.need()
	r.run(s)
	state := model.ParseRebootState(r.node.Turn.State)
	wantEqual(r.rig, "the limit", state.Limit, "25%")
	wantEqual(r.rig, "the parked nodes", state.Parked, "pool=spare")
}

func TestOneWriteOfTheTurnIsUnderWayAtATime(t *testing.T) {
	r := newTurnRig(t, func(settings *turn.Settings) { settings.Mode = turn.Off })
	r.request(false)
	one[pass.WriteTurn](r.rig)
	r.pass(time.Minute)
	wantNone[pass.WriteTurn](r.rig)
}
