package machine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
)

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

// wentDown returns a rig whose node has been drained for a shutdown, and so has every mark.
func wentDown(t *testing.T, pods ...*plan.Pod) *rig {
	t.Helper()
	r := newRig(t, machine.Options{}, append(pods, daemon("logs"))...)
	r.shutDown(time.Minute)
	r.exit(take[machine.Stop](r))
	r.want(r.released() && r.record().Marks == machine.Owned{Cordon: true, Exclude: true, Taint: true, Seal: true}, "every mark")
	return r
}

func TestTheCordonGoesOnlyOnAReadyStatusFromThisBoot(t *testing.T) {
	r := wentDown(t)
	r.reboot()
	r.wantPhase(machine.PhaseRestoring, "this boot")
	r.want(r.record().Marks == machine.Owned{Cordon: true} && r.record().After == machine.Shutdown, "only the cordon")
	r.want(r.record().BootID == "boot-1", "the record to name the boot that was drained")
	r.node.BootID = "boot-2"
	r.setCondition("Ready", "False")
	r.send()
	r.wantPhase(machine.PhaseRestoring, "Ready")
	r.want(r.said("restore waits") == 2 && r.noted(machine.NoteRestored) == 0, "each wait told once")
	r.setCondition("Ready", "True")
	r.wantPhase(machine.PhaseInService, "")
	r.want(r.node.Marks == machine.Marks{} && r.said("back in service") == 1 && r.said("restore waits") == 2, "a restore")
	r.want(slices.Equal(r.hurries, []bool{true, false}), "haste for just as long as the restore took")
}

func TestEachChangeOfAMarkIsToldOnce(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	for _, words := range []string{"uncordoned", "excluded the node", "let load balancers", "set the taint", "lifted the taint", "set the seal", "lifted the seal"} {
		r.want(r.said(words) == 1, "one note of "+words)
	}
	r.want(r.noted(machine.NoteMarks) == 2 && !r.told("old record"), "no note of a write that changed only the record")
}

func TestAHeldNodeKeepsItsCordon(t *testing.T) {
	for name, end := range map[string]func(*machine.Node){
		"until the hold is removed": func(n *machine.Node) { n.Held = false },
		"or someone lifts it":       uncordon,
	} {
		t.Run(name, func(t *testing.T) {
			r := wentDown(t)
			r.changeNode(func(n *machine.Node) { n.Held = true })
			r.send(host(nil))
			r.want(r.node.Marks.Cordoned && r.record().Marks == machine.Owned{Cordon: true}, "only the cordon")
			r.wantPhase(machine.PhaseCordoned, "bowout.dev/hold")
			r.changeNode(end)
			r.want(r.inService(), "a restore")
		})
	}
}

func TestMarksThatWereThereBeforeTheDrainStay(t *testing.T) {
	for _, theirs := range []machine.Marks{{Cordoned: true}, {Excluded: true}} {
		r := newRig(t, machine.Options{}, app("web"))
		r.changeNode(func(n *machine.Node) { n.Marks = theirs })
		r.shutDown(time.Minute)
		r.exit(r.wantStops("web"))
		r.send(host(nil))
		r.want(r.node.Marks == theirs && r.told("someone else") == theirs.Cordoned, fmt.Sprintf("%+v", theirs))
	}
}

func TestARecordDeletedDuringADrainIsWrittenAgainWithItsMarks(t *testing.T) {
	r := wentDown(t)
	r.changeNode(func(n *machine.Node) { n.Marks.Record = "" })
	r.want(r.record().Marks.Cordon && r.noted(machine.NoteRestored) == 0, "the record back, and no word of a restore")
	r.send(host(nil))
	r.want(r.node.Marks == machine.Marks{}, "every mark removed")
}

func TestMarksThatSomeoneRemovesAndSetsAgainAreTheirs(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	theirs := machine.Marks{Cordoned: true, Excluded: true}
	r.changeNode(func(n *machine.Node) { n.Marks = theirs })
	r.shutDown(time.Minute)
	r.send(host(nil))
	r.want(r.node.Marks == theirs, "their marks kept")
}

func TestANodeThatRegistersAgainOwesNothingToTheOldOne(t *testing.T) {
	r := wentDown(t)
	theirs := machine.Marks{Cordoned: true, Excluded: true}
	r.changeNode(func(n *machine.Node) { n.UID, n.Marks = "again", theirs })
	r.send(host(nil))
	r.want(r.node.Marks == theirs, "the marks that it came with")
}

func TestAFailedWriteIsRetriedWithBackoffAndWarnedOfOnce(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.failWrites(machine.ServerError)
	r.setCondition("A", "True")
	r.pass(30 * s)
	r.wantStops("")
	r.wantPhase(machine.PhaseDraining, "the cordon")
	r.want(r.writes > 10 && r.writes < 35 && r.warned(machine.NoteMarks) == 1, "a backoff and one warning")
	r.want(!r.m.Status().Settled && !r.m.Status().Refused, "marks that are neither settled nor refused")
	r.refuse = nil
	r.pass(3 * s)
	r.wantStops("web")
	r.want(r.m.Status().Settled, "settled marks")
	r.failWrites(machine.ServerError)
	r.writes = 0
	r.setCondition("B", "True")
	r.pass(s / 2)
	r.want(r.writes > 2 && r.warned(machine.NoteMarks) == 2, "a later failure taken as a new one")
	r.wantPhase(machine.PhaseDraining, "")
}

func TestAWriteObeysRetryAfterButNotPastTheEndOfAnOutage(t *testing.T) {
	r := newRig(t, watching(0))
	r.refuse = func(machine.Mark) machine.Answer { return machine.Answer{Kind: machine.Overloaded, RetryAfter: 3 * s} }
	r.setCondition("A", "True")
	r.refuse = nil
	r.pass(2 * s)
	r.connect()
	r.want(r.inService(), "no retry yet")
	r.send(machine.ClusterLost{Problem: "connection refused"})
	r.connect()
	r.want(r.node.Marks.Cordoned, "a retry at once")
}

func TestAWriteThatLosesARaceIsRetriedAtOnceButNotForEver(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	r.node.Marks.Cordoned = true
	r.finishWrite()
	r.want(!r.record().Marks.Cordon && r.noted(machine.NoteMarks) == 0, "a record that leaves the cordon to its owner, and no warning")

	r.failWrites(machine.Replaced)
	r.writes = 0
	r.setCondition("B", "True")
	r.want(r.writes > 1 && r.writes < 6 && r.warned(machine.NoteMarks) == 1, "a few tries, then a warning")
}

func TestAWebhookThatChangesTheMarksIsNamedAndNotFought(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	for range 2 { // all the marks, then the cordon alone
		r.send(machine.Marked{Mark: take[machine.Mark](r)[0], Node: new(r.node), Answer: machine.Answer{Kind: machine.Accepted}})
	}
	_, after := next[machine.Mark](r)
	r.want(after >= s && r.told("webhook"), "a warning and a pause")
}

func TestAMarkThatTheCredentialsMayNotSetIsLeftOutForAWhile(t *testing.T) {
	for name, has := range map[string]func(machine.Marks) bool{
		"taint": func(m machine.Marks) bool { return m.Tainted },
		"seal":  func(m machine.Marks) bool { return m.Seal != "" },
		"label": func(m machine.Marks) bool { return m.Excluded },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, machine.Options{}, app("web"), daemon("logs"))
			r.refuse = func(mark machine.Mark) machine.Answer {
				if has(mark.To) {
					return machine.Answer{Kind: machine.Forbidden}
				}
				return machine.Answer{}
			}
			r.shutDown(10 * time.Minute)
			r.exit(r.wantStops("web"))
			r.wantStops("logs")
			r.want(r.node.Marks.Cordoned && r.warned(machine.NoteMarks) > 0 && !r.m.Status().Refused, "the cordon and a warning")
			r.want(name != "taint" || r.node.Marks.Seal != "", "the seal, which the credentials may set")
			r.refuse = nil
			r.pass(30 * s)
			r.want(has(r.node.Marks), "another try")
		})
	}
}

func TestAMarkThatTheCredentialsMayNotRemoveIsLeftToAnAdministrator(t *testing.T) {
	for _, left := range []machine.Marks{{Tainted: true}, {Seal: "boot-1"}, {Excluded: true}} {
		r := wentDown(t)
		r.node.Marks.Tainted, r.node.Marks.Seal, r.node.Marks.Excluded = left.Tainted, left.Seal, left.Excluded
		r.refuse = func(mark machine.Mark) machine.Answer {
			if (machine.Marks{Tainted: mark.To.Tainted, Seal: mark.To.Seal, Excluded: mark.To.Excluded}) != left {
				return machine.Answer{Kind: machine.Forbidden}
			}
			return machine.Answer{}
		}
		r.node.BootID = "boot-2"
		r.reboot()
		r.wantPhase(machine.PhaseRestoring, "administrator")
		r.want(!r.node.Marks.Cordoned && !r.record().Marks.Cordon, "the cordon lifted")
	}
}

func TestAKubeletsCredentialsAreNeverAskedToTaint(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("logs"))
	r.send(machine.Identified{Node: "worker-1", Kubelet: true})
	r.shutDown(time.Minute)
	r.want(!r.node.Marks.Tainted && r.node.Marks.Seal == "boot-1", "the seal alone")
}

func TestTheSealAndTheRecordNameTheBootThatGoesDown(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("logs"))
	r.reboot()
	shutdown := r.shutDown(time.Minute)
	r.pass(3 * s)
	r.exit(r.wantStops("logs"))
	record := r.record()
	r.want(r.node.Marks.Seal == "boot-2" && record.BootID == "boot-2", "this boot, although the kubelet has not reported it")
	r.want(record.Deadline.Equal(shutdown.Deadline) && record.Ended.Equal(r.now) && r.m.Status().CordonedSince.Equal(shutdown.Since), "the drain's times")
}

func TestAnOlderNodeIsBelievedOnlyAfterEtcdIsRestored(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.setCondition("Ready", "True")
	backup := r.node
	r.shutDown(time.Minute)
	writes := r.writes
	r.send(machine.NodeSeen{Node: new(backup)})
	r.send(machine.NodeSeen{Node: new(backup), Listed: true})
	r.setCondition("Ready", "True")
	r.want(r.writes == writes, "no write for a watch or a list that lags")
	r.node = backup
	r.connect()
	r.want(r.node.Marks.Cordoned, "the cordon put back")
}
