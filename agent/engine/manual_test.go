package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func TestTheAgentUndoesAManualDrainWhoseCommandDied(t *testing.T) {
	r := newRig(t, engine.Options{}, app("db"))
	r.options.Manual = &cause.ManualDrain{Deadline: r.now.Add(time.Minute)}
	r.restart(nil)
	r.wantStops("db")
	r.options.Manual = nil
	r.restart(nil)
	r.pass(time.Minute)
	r.wantStops("")
	r.want(r.node.Marks.Cordoned, "the drain left to its command")
	r.pass(10 * s)
	r.want(r.inService(), "the drain undone")
}

func TestAFailedManualDrainLeavesAnEarlierOneStanding(t *testing.T) {
	r := newRig(t, engine.Options{Manual: &cause.ManualDrain{}}, daemon("logs"))
	drained := r.node.Marks
	r.options.Manual = &cause.ManualDrain{Daemons: true, Remove: true}
	r.restart(nil)
	r.wantStops("logs")
	r.send(pass.Withdrawn{})
	wantEqual(r, "the first drain's marks", r.node.Marks.Cordoned, drained.Cordoned)
	r.want(drained.Cordoned, "the first drain's marks")
	r.want(!r.node.Marks.Tainted, "the first drain's marks")
	r.want(!r.node.Marks.Excluded, "the first drain's marks")
}

func TestAManualDrainLeavesTheMarksOfAShutdownToTheAgent(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.send(pass.Identified{Node: "worker-1", Kubelet: true})
	r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	tryByHand := func() {
		r.options.Manual = &cause.ManualDrain{}
		r.restart(nil)
		r.send(pass.Withdrawn{})
		r.options.Manual = nil
	}
	tryByHand()
	r.want(!r.node.Marks.Tainted, "no taint, which the kubelet's credentials could not lift")
	r.options.BootID = "boot-2"
	r.restart(nil)
	tryByHand()
	r.want(r.node.Marks.Cordoned, "the cordon kept until the node is Ready")
}

func TestAManualDrainWaitsForAHeldPodWhateverItWouldLose(t *testing.T) {
	job := app("job")
	job.EmptyDirs, job.Labels = []string{"scratch"}, map[string]string{"bowout.dev/tier": "wait"}
	r := newRig(t, engine.Options{Policy: plan.Policy{EmptyDir: plan.SkipPods}, Manual: &cause.ManualDrain{Daemons: true, Remove: true}}, job)
	r.wantStops("")
	wantEqual(r, "the drain still under way", r.m.Status().Phase, pass.PhaseDraining)
}

func TestAManualDrainFailsOnAnEvictionThatStaysForbidden(t *testing.T) {
	r := newRig(t, engine.Options{Manual: &cause.ManualDrain{}}, app("web"))
	for second := range 20 {
		r.want(second > 5 || !r.m.Status().Refused, "patience with a passing refusal")
		r.answer(take[pass.Stop](r), pass.Answer{Kind: pass.Forbidden})
		r.pass(s)
	}
	r.want(r.m.Status().Refused, "a failure")
}

func TestAManualDrainStandsOnceItHasSucceeded(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.notes = nil
	r.command(cause.ManualDrain{Deadline: r.now.Add(time.Minute)})
	r.want(!r.m.AtRest(), "a drain under way, for one cause")
	wantEqual(r, "a drain under way, for one cause", len(r.m.Status().Causes), 1)
	r.exit(r.wantStops("web"))
	r.wantStops("")
	r.want(r.m.AtRest(), "a record of success")
	r.want(r.record().Causes[0].Done, "a record of success")
	r.wantTime("a record of success", r.record().Ended, r.now)
	r.want(!r.node.Marks.Excluded, "a record of success")
	wantEqual(r, "none of the agent's work", r.noted(pass.NoteCause), 0)
	wantEqual(r, "none of the agent's work", len(r.reconnects), 0)

	r.restart(nil)
	r.pass(time.Hour)
	r.wantPhase(pass.PhaseCordoned, "")
	wantEqual(r, "the agent to show the cause, and be in no reconnect", len(r.m.Status().Causes), 1)
	wantEqual(r, "the agent to show the cause, and be in no reconnect", len(r.reconnects), 0)
	r.changeNode(uncordon)
	wantEqual(r, "the record removed with the cordon", r.node.Marks, model.Marks{})
}

func TestAManualDrainWithNoTimeOutIsNeverUndoneByTheAgent(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.command(cause.ManualDrain{})
	r.restart(nil)
	r.pass(time.Hour)
	r.want(r.node.Marks.Cordoned, "the cordon kept")
}

func TestAManualDrainEndsWhenSomeoneUndoesIt(t *testing.T) {
	for name, undo := range map[string]func(*rig){
		"Ctrl-C":         func(r *rig) { r.send(pass.Withdrawn{}) },
		"an uncordon":    func(r *rig) { r.changeNode(uncordon) },
		"a lost record":  func(r *rig) { r.changeNode(func(n *model.Node) { n.Marks.Record = "" }) },
		"a deleted Node": func(r *rig) { r.node.Marks = model.Marks{}; r.send(pass.NodeSeen{}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"))
			r.command(cause.ManualDrain{})
			undo(r)
			wantEqual(r, "a cancelled drain", r.drain().Outcome, pass.OutcomeCancelled)
			wantEqual(r, "a cancelled drain", r.node.Marks.Record, "")
			wantEqual(r, "none of the agent's notes", r.noted(pass.NoteCause)+r.noted(pass.NoteRestored), 0)
		})
	}
}

func TestAManualDrainWritesNothingUntilItKnowsThePods(t *testing.T) {
	r := wentDown(t)
	r.reboot()
	marks := r.node.Marks
	r.options.Manual, r.options.BootID = &cause.ManualDrain{}, r.node.BootID
	r.start()
	r.send(pass.PodsListed{})
	r.send(clusterLost("time-out"), pass.NodeSeen{Node: new(r.node)})
	r.send(pass.Withdrawn{}, pass.PodsListed{})
	wantEqual(r, "no drain", r.node.Marks, marks)
	r.want(r.m.Status().Drain == nil, "no drain")
}

func TestAManualDrainEvictsOnlyUnderACordonOfItsOwn(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.node.Marks.Cordoned, r.holdWrites = true, true
	r.command(cause.ManualDrain{})
	r.wantStops("")
	r.finishWrite()
	r.wantStops("web")
}

func TestAManualDrainOfDaemonSetsWaitsForItsSeal(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.command(cause.ManualDrain{Daemons: true})
	r.holdWrites = true
	r.exit(r.wantStops("web"))
	r.pass(time.Minute)
	r.wantStops("")
	r.finishWrite()
	r.exit(r.wantStops("logs"))
	r.want(r.node.Marks.Tainted, "the taint and the seal")
	wantEqual(r, "the taint and the seal", r.node.Marks.Seal, "boot-1")
	r.reboot()
	r.want(r.node.Marks.Tainted, "the agent to keep them")
	wantEqual(r, "the agent to keep them", r.node.Marks.Seal, "boot-1")
}

func TestASuccessfulManualDrainReplacesAnEarlierOneThatDidNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		first, second bool
		causes        int
	}{"alike": {false, false, 1}, "both of daemons": {true, true, 1}, "the first did more": {true, false, 2}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{})
			for _, daemons := range []bool{c.first, c.second} {
				r.pass(s)
				r.pods = []*model.Pod{daemon("logs")}
				r.command(cause.ManualDrain{Daemons: daemons})
				r.exit(take[pass.Stop](r))
			}
			wantEqual(r, fmt.Sprint(c.causes, " causes"), len(r.record().Causes), c.causes)
			wantEqual(r, fmt.Sprint(c.causes, " causes"), r.node.Marks.Tainted, c.first)
		})
	}
}

func TestAManualDrainLeavesTheAgentsCausesAndTimesAlone(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.changeNode(uncordon)
	r.shutDown(time.Minute)
	before, handled := r.record(), r.node.Marks.Handled
	r.pass(s)
	r.options.Conditions, r.options.BootID = nil, "laptop"
	r.command(cause.ManualDrain{})
	after := r.record()
	wantEqual(r, "the shutdown's record, with one more cause", len(after.Causes), 2)
	r.wantTime("the shutdown's record, with one more cause", after.Deadline, before.Deadline)
	r.wantTime("the shutdown's record, with one more cause", after.Ended, before.Ended)
	wantEqual(r, "the shutdown's record, with one more cause", after.BootID, "boot-1")
	wantEqual(r, "the dismissal kept", r.node.Marks.Handled, handled)
	wantEqual(r, "the dismissal kept", len(r.m.Status().Causes), 1)
	r.setCondition("Ready", "True")
	r.want(!r.m.Status().Foreign, "no doubt about whose Node it is")
	r.changeNode(uncordon)
	r.want(r.node.Marks.Cordoned, "the shutdown to outlast an uncordon")
	wantEqual(r, "the shutdown to outlast an uncordon", len(r.record().Causes), 1)
}

func TestAManualDrainTakesOverANodeWhoseCordonWasLifted(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.node.Marks.Cordoned, r.options.Conditions = false, nil
	r.command(cause.ManualDrain{})
	wantEqual(r, "the dismissed cause not revived", len(r.record().Causes), 1)
	wantEqual(r, "the dismissed cause not revived", r.record().Causes[0].Kind, model.Manual)
}

func TestAManualDrainOutlastsAnUncordonDuringAShutdown(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.command(cause.ManualDrain{})
	r.restart(nil)
	r.shutDown(time.Minute)
	r.changeNode(uncordon)
	r.send(host(nil))
	r.wantPhase(pass.PhaseCordoned, "")
}

func TestARemovalLeavesLoadBalancersAndIsNeverRecordedAsDone(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.command(cause.ManualDrain{Remove: true})
	cause := r.record().Causes[0]
	r.want(r.m.AtRest(), "a cause that the agent can still undo")
	r.want(r.node.Marks.Excluded, "a cause that the agent can still undo")
	r.want(!cause.Done, "a cause that the agent can still undo")
	r.wantPhrase("a cause that the agent can still undo", cause.Detail, "--remove")
}

func TestOnlyAForcedRemovalOfADeadNodeWaitsForNoKubelet(t *testing.T) {
	for name, c := range map[string]struct {
		drain cause.ManualDrain
		ready string
		done  bool
	}{
		"forced":        {cause.ManualDrain{Remove: true, Force: true, Daemons: true}, "Unknown", true},
		"a live node":   {cause.ManualDrain{Remove: true, Force: true}, "True", false},
		"not a removal": {cause.ManualDrain{Force: true}, "Unknown", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, claiming(app("db")))
			r.setCondition("Ready", c.ready)
			r.node.VolumesInUse = []string{"db"}
			r.command(c.drain)
			r.accept(r.wantStops("db"))
			wantEqual(r, fmt.Sprint("done: ", c.done), r.m.AtRest(), c.done)
		})
	}
}

func TestAManualDrainOutlastsRefusalsThatPass(t *testing.T) {
	r := newRig(t, engine.Options{Manual: &cause.ManualDrain{}}, app("web"))
	for range 10 {
		for _, kind := range []pass.AnswerKind{pass.Forbidden, pass.BudgetClosed} {
			stops, _ := next[pass.Stop](r)
			r.answer(stops, pass.Answer{Kind: kind})
		}
	}
	r.want(!r.m.Status().Refused, "no failure")
}

func TestAManualDrainTellsOfAnOutageButNotOfProtection(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.command(cause.ManualDrain{})
	r.send(clusterLost("connection refused"))
	r.send()
	r.connect()
	wantEqual(r, "a warning, and word of its end", r.warned(pass.NoteHealth), 1)
	wantEqual(r, "a warning, and word of its end", r.noted(pass.NoteHealth), 2)
	wantEqual(r, "a warning, and word of its end", r.noted(pass.NoteUnprotected), 0)
}

func TestAManualDrainObjectsToWhatCannotBeUndone(t *testing.T) {
	bare := with(app("bare"), func(p *model.Pod) { p.Owner = model.Owner{} })
	cache := with(app("cache"), func(p *model.Pod) { p.EmptyDirs = []string{"tmp"} })
	skips := plan.Policy{Unmanaged: plan.SkipPods, EmptyDir: plan.SkipPods}
	for name, c := range map[string]struct {
		drain       cause.ManualDrain
		policy      plan.Policy
		pod         *model.Pod
		ready, want string
	}{
		"nothing is lost":         {pod: app("web")},
		"no controller":           {pod: bare, want: "default/bare"},
		"emptyDir data":           {pod: cache, want: "default/cache"},
		"forced":                  {drain: cause.ManualDrain{Force: true}, pod: bare},
		"skipped":                 {policy: skips, pod: bare},
		"skipped, but removed":    {drain: cause.ManualDrain{Remove: true}, policy: skips, pod: cache, ready: "True", want: "default/cache"},
		"removed while not Ready": {drain: cause.ManualDrain{Remove: true}, pod: app("web"), want: "not Ready"},
	} {
		node := &model.Node{Name: "worker-1", Conditions: []model.StatusCondition{{Type: "Ready", Status: c.ready}}}
		err := c.drain.Objection(node, []*model.Pod{c.pod}, c.policy, time.Unix(1e9, 0))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAManualDrainWaitsForTheNodeIfThePodsComeFirst(t *testing.T) {
	r := newRig(t, engine.Options{Manual: &cause.ManualDrain{}}, app("web"))
	r.start()
	r.send(pass.PodsListed{Pods: r.pods})
	r.connect()
	r.wantStops("web")
}

func TestAManualDrainDoesNotTakeALiftedCordonForTheEndOfAShutdown(t *testing.T) {
	r := wentDown(t)
	r.node.Marks.Cordoned = false
	r.command(cause.ManualDrain{})
	wantEqual(r, "the shutdown kept", len(r.record().Causes), 2)
	r.want(r.node.Marks.Excluded, "the shutdown kept")
}

func TestAManualDrainThatSawAShutdownLeavesTheUncordonToTheAgent(t *testing.T) {
	r := wentDown(t)
	agent := r.m
	r.pods = apps(1)
	r.command(cause.ManualDrain{})
	command := r.m
	r.m = agent
	r.send(pass.NodeSeen{Node: new(r.node)}, host(nil))
	r.m = command
	r.send(pass.NodeSeen{Node: new(r.node)}, pass.Withdrawn{})
	r.want(r.node.Marks.Cordoned, "the cordon kept")
	wantEqual(r, "the cordon kept", len(r.record().Causes), 0)
	r.want(!r.told("restore waits"), "the cordon kept")
}

func TestAManualDrainsTaintIsItsOwn(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.send(pass.Identified{Node: "worker-1", Kubelet: true})
	r.shutDown(time.Minute)
	r.command(cause.ManualDrain{Daemons: true})
	r.want(r.node.Marks.Tainted, "the taint")
	r.send(pass.Withdrawn{})
	r.want(!r.node.Marks.Tainted, "none left for a shutdown, whose credentials could not lift it")
}

func TestAManualDrainLeavesTheTaintOfAShutdownOn(t *testing.T) {
	r := wentDown(t)
	r.command(cause.ManualDrain{})
	r.want(r.node.Marks.Tainted, "the taint")
}

func TestAManualDrainsSealLapsesAtTheNextBootWhateverElseArises(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.command(cause.ManualDrain{Daemons: true})
	r.exit(r.wantStops("logs"))
	r.reboot()
	r.list(pass.Notice{ID: "rebalance", Advice: true})
	wantEqual(r, "the seal not renewed", r.node.Marks.Seal, "boot-1")
}

func TestAnUncordonEndsAManualDrainOnAHostThatOutlivedANotice(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.command(cause.ManualDrain{})
	r.restart(nil)
	r.list(pass.Notice{ID: "spot"})
	r.pass(10 * time.Minute)
	r.changeNode(uncordon)
	r.want(r.inService(), "the operator's decision to stand")
}

func TestAManualDrainFailsOnAForbiddenCordon(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.failWrites(pass.Forbidden)
	r.command(cause.ManualDrain{})
	r.wantStops("")
	r.want(r.m.Status().Refused, "a failure")
}

func TestARemovalLetsLoadBalancersSettle(t *testing.T) {
	r := newRig(t, engine.Options{Policy: plan.Policy{Settle: 10 * s}}, app("web"))
	r.command(cause.ManualDrain{Remove: true})
	_, after := next[pass.Stop](r)
	wantEqual(r, "the first eviction after 10 s", after, 10*s)
}

func TestASuccessfulManualDrainLeavesOneThatIsStillUnderWay(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.command(cause.ManualDrain{})
	r.pass(s)
	r.command(cause.ManualDrain{})
	r.exit(r.wantStops("web"))
	wantEqual(r, "both causes", len(r.record().Causes), 2)
}

func TestADrainObjectsOnlyToWhatItsFlagsDoNotAllow(t *testing.T) {
	ready := &model.Node{Name: "worker-1", Conditions: []model.StatusCondition{{Type: "Ready", Status: "True"}}}
	cache := []*model.Pod{with(app("cache"), func(p *model.Pod) { p.EmptyDirs = []string{"data"} })}
	for name, c := range map[string]struct {
		drain cause.ManualDrain
		node  *model.Node
		ends  string
	}{
		"data":                  {cause.ManualDrain{}, ready, "--emptydir-pods=skip"},
		"data, in a removal":    {cause.ManualDrain{Remove: true}, ready, "to go ahead"},
		"data, with its flag":   {cause.ManualDrain{DeleteEmptyDirs: true}, ready, ""},
		"a dead node, by force": {cause.ManualDrain{Remove: true, Force: true}, &model.Node{Name: "worker-1"}, ""},
	} {
		err := c.drain.Objection(c.node, cache, plan.Policy{}, time.Now())
		if (err == nil) != (c.ends == "") || err != nil && !strings.HasSuffix(err.Error(), c.ends) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestADrainOfSomePodsSaysSoInItsCause(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.command(cause.ManualDrain{Partial: true})
	r.wantPhrase("the cause", r.record().Causes[0].Detail, "--pod-selector")
}
