package machine_test

import (
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/agent/trigger/condition"
)

func (r *rig) inService() bool { return !r.node.Marks.Cordoned && r.node.Marks.Record == "" }

func TestANoticeStartsFifteenMinutesAheadAndKeepsDaemonSetsUntilTheirReserve(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"), daemon("logs"))
	r.list(trigger.Notice{ID: "maintenance", At: r.now.Add(time.Hour)})
	r.pass(45*time.Minute - s)
	r.want(r.inService(), "no drain yet")
	r.pass(s)
	r.exit(r.wantStops("web"))
	r.pass(15*time.Minute - 12*s)
	r.wantStops("")
	r.pass(s)
	r.exit(r.wantStops("logs"))
	r.want(r.node.Marks.Tainted && r.node.Marks.Seal == "boot-1" && r.node.Marks.Excluded, "every mark")

	r.pass(5*time.Minute + 11*s)
	marks := r.node.Marks
	r.want(marks.Cordoned && !marks.Tainted && marks.Seal == "" && !marks.Excluded, "only the cordon once the host has outlived the notice")
	r.list()
	r.want(r.inService(), "a restore on withdrawal")
}

func TestACloudThatWaitsIsToldOnceTheNodeIsEmpty(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"), daemon("logs"))
	r.list(trigger.Notice{ID: "reboot", At: r.now.Add(10 * time.Minute), Acknowledgeable: true})
	r.exit(r.wantStops("web"))
	r.want(len(take[machine.Acknowledge](r)) == 0, "no word to the cloud yet")
	r.exit(r.wantStops("logs"))
	r.want(len(take[machine.Acknowledge](r)) == 1, "an acknowledgement")
	r.send(machine.Acknowledged{ID: "reboot", Problem: "500"})
	r.pass(s)
	r.want(len(take[machine.Acknowledge](r)) == 1, "another after a failure")
}

func TestAFeedThatFailsWithdrawsNothingEvenAcrossARestart(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.list(trigger.Notice{ID: "spot", At: r.now.Add(2 * time.Minute)})
	failure := machine.FeedSeen{Feed: trigger.Feed{Name: "spot", Problem: "time-out"}}
	r.send(failure)
	r.restart(nil)
	r.send(failure)
	r.want(r.node.Marks.Cordoned && r.node.Marks.Excluded, "the node still going down")
}

func TestANoticeStillListedAfterTheBootDrainsAgainOnlyOnceItHasEnded(t *testing.T) {
	r := newRig(t, machine.Options{})
	notice := trigger.Notice{ID: "spot"}
	r.list(notice)
	r.options.BootID, r.node.BootID = "boot-2", "boot-2"
	for range 2 {
		r.restart(nil)
		r.list(notice)
		r.want(r.inService(), "no second drain")
	}
	r.list()
	r.want(r.node.Marks == machine.Marks{}, "no mark at all")
	r.list(notice)
	r.want(r.node.Marks.Cordoned, "a drain for the new event")
}

func TestAShutdownAfterAnOutlivedNoticeGetsAWholeWindow(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.list(trigger.Notice{ID: "spot", At: r.now.Add(30 * s)})
	r.pass(time.Minute)
	r.arrive(app("late"))
	r.shutDown(time.Minute)
	r.want(r.wantStops("late")[0].Grace == 10*s && !r.released(), "a graceful stop")
}

func TestASoftRebootRestoresOnlyOnANewHeartbeat(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("logs"))
	r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	r.pass(3 * s)
	r.restart(nil)
	r.want(r.node.Marks.Cordoned && !r.node.Marks.Tainted && r.node.Marks.Seal == "", "the taint and the seal lifted first")
	r.setCondition("Ready", "True")
	r.want(r.inService(), "a restore")
}

func watching(wait time.Duration) machine.Options {
	return machine.Options{Conditions: []condition.Rule{{Type: "A", Status: "True", For: wait}, {Type: "B", Status: "True"}}}
}

func TestAConditionIsTimedAndRestoresWhenAllHaveCleared(t *testing.T) {
	r := newRig(t, watching(time.Minute))
	r.setCondition("A", "True")
	r.pass(59 * s)
	r.want(r.inService(), "no drain yet")
	r.pass(s)
	r.want(r.node.Marks.Cordoned && !r.node.Marks.Excluded, "a cordon with no update of the Node")
	r.setCondition("B", "True")
	r.setCondition("A", "False")
	r.want(r.node.Marks.Cordoned, "the cordon kept for the other")
	r.setCondition("B", "False")
	r.want(r.inService(), "a restore at once")
}

func TestEachRelapseLengthensTheWaitUntilTheNodeHasBeenWell(t *testing.T) {
	r := newRig(t, watching(0))
	flap := func(wait time.Duration) {
		t.Helper()
		r.setCondition("A", "True")
		r.setCondition("A", "False")
		if wait > 0 {
			r.pass(wait - s)
			r.want(r.node.Marks.Cordoned, "the cordon kept")
			r.pass(s)
		}
		r.want(r.inService(), "a restore after "+wait.String())
	}
	for _, wait := range []time.Duration{0, 30 * s, time.Minute, 2 * time.Minute} {
		flap(wait)
	}
	r.pass(time.Hour)
	flap(0)
}

func TestALiftedCordonDismissesAConditionButNotAShutdown(t *testing.T) {
	r := newRig(t, watching(0))
	lift := func(n *machine.Node) { n.Marks.Cordoned = false }
	r.setCondition("A", "True")
	r.changeNode(lift)
	r.restart(nil)
	r.want(r.inService(), "the operator's decision to stand")
	r.setCondition("A", "False")
	r.setCondition("A", "True")
	r.want(r.node.Marks.Cordoned, "a drain when it next arises")
	r.shutDown(time.Minute)
	r.changeNode(lift)
	r.want(r.node.Marks.Cordoned, "the cordon put back")
}

func TestTheAgentUndoesAManualDrainWhoseCommandDied(t *testing.T) {
	r := newRig(t, machine.Options{}, app("db"))
	r.options.Manual = &machine.ManualDrain{Deadline: r.now.Add(time.Minute)}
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
	r := newRig(t, machine.Options{Manual: &machine.ManualDrain{}}, daemon("logs"))
	drained := r.node.Marks
	r.options.Manual = &machine.ManualDrain{Daemons: true, Remove: true}
	r.restart(nil)
	r.wantStops("logs")
	r.send(machine.Withdrawn{})
	r.want(r.node.Marks.Cordoned == drained.Cordoned && drained.Cordoned && !r.node.Marks.Tainted && !r.node.Marks.Excluded, "the first drain's marks")
}

func TestAManualDrainLeavesTheMarksOfAShutdownToTheAgent(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("logs"))
	r.send(machine.Identified{Node: "worker-1", Kubelet: true})
	r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	tryByHand := func() {
		r.options.Manual = &machine.ManualDrain{}
		r.restart(nil)
		r.send(machine.Withdrawn{})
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
	r := newRig(t, machine.Options{Policy: plan.Policy{SkipEmptyDir: true}, Manual: &machine.ManualDrain{Daemons: true, Remove: true}}, job)
	r.wantStops("")
	r.want(r.m.Status().Phase == machine.PhaseDraining, "the drain still under way")
}

func TestAManualDrainFailsOnAnEvictionThatStaysForbidden(t *testing.T) {
	r := newRig(t, machine.Options{Manual: &machine.ManualDrain{}}, app("web"))
	for second := range 20 {
		r.want(second > 5 || !r.m.Status().Refused, "patience with a passing refusal")
		r.answer(take[machine.Stop](r), machine.Answer{Kind: machine.Forbidden})
		r.pass(s)
	}
	r.want(r.m.Status().Refused, "a failure")
}

func TestALockIsNoProtectionUntilTheHostHasStarted(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.m, r.notes = machine.New(r.options, r.now), nil
	r.send(machine.HostSeen{Host: trigger.Host{Locked: true, Known: true, Starting: true}},
		machine.Identified{Node: "worker-1"}, machine.NodeSeen{Node: new(r.node), Listed: true}, machine.PodsListed{})
	r.want(!r.m.Status().Protected && !r.told("protected"), "no word either way")
	r.send(machine.HostSeen{Host: trigger.Host{Locked: true, Known: true}})
	r.want(r.m.Status().Protected && r.told("is protected"), "protection")
}

func TestANodeThatAnotherMachinesKubeletReportsOnIsNoProtection(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.node.BootID = "boot-0"
	r.restart(nil)
	r.want(!r.told("unprotected"), "no complaint about a status left by the last boot")
	r.setCondition("Ready", "True")
	r.want(r.told("is another machine's"), "a complaint once that status is renewed")
	r.want(r.m.Status().Foreign, "word of that for the reporter")
	r.notes = nil
	r.changeNode(func(n *machine.Node) { n.BootID = "boot-1" })
	r.want(r.told("is protected"), "protection once the kubelet reports this boot")
}

func TestAShutdownLeavesAnotherMachinesNodeAlone(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"))
	r.node.BootID = "theirs"
	r.restart(nil)
	r.setCondition("Ready", "True")
	r.shutDown(time.Minute)
	r.wantStops("")
	r.want(r.inService() && len(take[machine.Release](r)) == 1, "a release and no mark")
}
