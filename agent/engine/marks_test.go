package engine_test

import (
	"fmt"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestASoftRebootRestoresOnlyOnANewHeartbeat(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	r.pass(3 * s)
	r.restart(nil)
	r.want(r.node.Marks.Cordoned, "the taint and the seal lifted first")
	r.want(!r.node.Marks.Tainted, "the taint and the seal lifted first")
	wantEqual(r, "the taint and the seal lifted first", r.node.Marks.Seal, "")
	r.setCondition("Ready", "True")
	r.want(r.inService(), "a restore")
}

// wentDown returns a rig whose node has been drained for a shutdown, and so has every mark.
func wentDown(t *testing.T, pods ...*model.Pod) *rig {
	t.Helper()
	r := newRig(t, engine.Options{}, append(pods, daemon("logs"))...)
	r.shutDown(time.Minute)
	r.exit(take[pass.Stop](r))
	r.want(r.released(), "every mark")
	wantEqual(r, "every mark", r.record().Marks, model.OwnedMarks{Cordon: true, Exclude: true, Taint: true, Seal: true})
	return r
}

func TestTheCordonGoesOnlyOnAReadyStatusFromThisBoot(t *testing.T) {
	r := wentDown(t)
	r.reboot()
	r.wantPhase(pass.PhaseRestoring, "this boot")
	wantEqual(r, "only the cordon", r.record().Marks, model.OwnedMarks{Cordon: true})
	wantEqual(r, "only the cordon", r.record().After, model.Shutdown)
	wantEqual(r, "the record to name the boot that was drained", r.record().BootID, "boot-1")
	r.node.BootID = "boot-2"
	r.setCondition("Ready", "False")
	r.send()
	r.wantPhase(pass.PhaseRestoring, "Ready")
	wantEqual(r, "each wait told once", r.said("restore waits"), 2)
	wantEqual(r, "each wait told once", r.noted(pass.NoteRestored), 0)
	r.setCondition("Ready", "True")
	r.wantPhase(pass.PhaseInService, "")
	wantEqual(r, "a restore", r.node.Marks, model.Marks{})
	wantEqual(r, "a restore", r.said("back in service"), 1)
	wantEqual(r, "a restore", r.said("restore waits"), 2)
	wantList(r, "haste for just as long as the restore took", r.reconnects, []bool{true, false})
}

func TestEachChangeOfAMarkIsToldOnce(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	for _, words := range []string{"uncordoned", "excluded the node", "let load balancers", "set the taint", "lifted the taint", "set the seal", "lifted the seal"} {
		wantEqual(r, "one note of "+words, r.said(words), 1)
	}
	wantEqual(r, "no note of a write that changed only the record", r.noted(pass.NoteMarks), 2)
	r.want(!r.told("old record"), "no note of a write that changed only the record")
}

func TestAHeldNodeKeepsItsCordon(t *testing.T) {
	for name, end := range map[string]func(*model.Node){
		"until the hold is removed": func(n *model.Node) { n.Held = false },
		"or someone lifts it":       uncordon,
	} {
		t.Run(name, func(t *testing.T) {
			r := wentDown(t)
			r.changeNode(func(n *model.Node) { n.Held = true })
			r.send(host(nil))
			r.want(r.node.Marks.Cordoned, "only the cordon")
			wantEqual(r, "only the cordon", r.record().Marks, model.OwnedMarks{Cordon: true})
			r.wantPhase(pass.PhaseCordoned, "bowout.dev/hold")
			r.changeNode(end)
			r.want(r.inService(), "a restore")
		})
	}
}

func TestMarksThatWereThereBeforeTheDrainStay(t *testing.T) {
	for _, theirs := range []model.Marks{{Cordoned: true}, {Excluded: true}} {
		r := newRig(t, engine.Options{}, app("web"))
		r.changeNode(func(n *model.Node) { n.Marks = theirs })
		r.shutDown(time.Minute)
		r.exit(r.wantStops("web"))
		r.send(host(nil))
		wantEqual(r, fmt.Sprintf("%+v", theirs), r.node.Marks, theirs)
		wantEqual(r, fmt.Sprintf("%+v", theirs), r.told("someone else"), theirs.Cordoned)
	}
}

func TestARecordDeletedDuringADrainIsWrittenAgainWithItsMarks(t *testing.T) {
	r := wentDown(t)
	r.changeNode(func(n *model.Node) { n.Marks.Record = "" })
	r.want(r.record().Marks.Cordon, "the record back, and no word of a restore")
	wantEqual(r, "the record back, and no word of a restore", r.noted(pass.NoteRestored), 0)
	r.send(host(nil))
	wantEqual(r, "every mark removed", r.node.Marks, model.Marks{})
}

func TestMarksThatSomeoneRemovesAndSetsAgainAreTheirs(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	theirs := model.Marks{Cordoned: true, Excluded: true}
	r.changeNode(func(n *model.Node) { n.Marks = theirs })
	r.shutDown(time.Minute)
	r.send(host(nil))
	wantEqual(r, "their marks kept", r.node.Marks, theirs)
}

func TestANodeThatRegistersAgainOwesNothingToTheOldOne(t *testing.T) {
	r := wentDown(t)
	theirs := model.Marks{Cordoned: true, Excluded: true}
	r.changeNode(func(n *model.Node) { n.UID, n.Marks = "again", theirs })
	r.send(host(nil))
	wantEqual(r, "the marks that it came with", r.node.Marks, theirs)
}

func TestAFailedWriteIsRetriedWithBackoffAndWarnedOfOnce(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.failWrites(pass.ServerError)
	r.setCondition("A", "True")
	r.pass(30 * s)
	r.wantStops("")
	r.wantPhase(pass.PhaseDraining, "the cordon")
	wantOrder(r, "a backoff and one warning", r.writes, ">", 10)
	wantOrder(r, "a backoff and one warning", r.writes, "<", 35)
	wantEqual(r, "a backoff and one warning", r.warned(pass.NoteMarks), 1)
	r.want(!r.m.Status().Settled, "marks that are neither settled nor refused")
	r.want(!r.m.Status().Refused, "marks that are neither settled nor refused")
	r.refuse = nil
	r.pass(3 * s)
	r.wantStops("web")
	r.want(r.m.Status().Settled, "settled marks")
	r.failWrites(pass.ServerError)
	r.writes = 0
	r.setCondition("B", "True")
	r.pass(s / 2)
	wantOrder(r, "a later failure taken as a new one", r.writes, ">", 2)
	wantEqual(r, "a later failure taken as a new one", r.warned(pass.NoteMarks), 2)
	r.wantPhase(pass.PhaseDraining, "")
}

func TestAWriteObeysRetryAfterButNotPastTheEndOfAnOutage(t *testing.T) {
	r := newRig(t, watching(0))
	r.refuse = func(pass.Mark) pass.Answer { return pass.Answer{Kind: pass.Overloaded, RetryAfter: 3 * s} }
	r.setCondition("A", "True")
	r.refuse = nil
	r.pass(2 * s)
	r.connect()
	r.want(r.inService(), "no retry yet")
	r.send(clusterLost("connection refused"))
	r.connect()
	r.want(r.node.Marks.Cordoned, "a retry at once")
}

func TestAWriteThatLosesARaceIsRetriedAtOnceButNotForEver(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	r.node.Marks.Cordoned = true
	r.finishWrite()
	r.want(!r.record().Marks.Cordon, "a record that leaves the cordon to its owner, and no warning")
	wantEqual(r, "a record that leaves the cordon to its owner, and no warning", r.noted(pass.NoteMarks), 0)

	r.failWrites(pass.Replaced)
	r.writes = 0
	r.setCondition("B", "True")
	wantOrder(r, "a few tries, then a warning", r.writes, ">", 1)
	wantOrder(r, "a few tries, then a warning", r.writes, "<", 6)
	wantEqual(r, "a few tries, then a warning", r.warned(pass.NoteMarks), 1)
}

func TestAWebhookThatChangesTheMarksIsNamedAndNotFought(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	for range 2 { // all the marks, then the cordon alone
		r.send(pass.Marked{Mark: take[pass.Mark](r)[0], Node: new(r.node), Answer: pass.Answer{Kind: pass.Accepted}})
	}
	_, after := next[pass.Mark](r)
	wantOrder(r, "a warning and a pause", after, ">=", s)
	r.want(r.told("webhook"), "a warning and a pause")
}

func TestAMarkThatTheCredentialsMayNotSetIsLeftOutForAWhile(t *testing.T) {
	for name, has := range map[string]func(model.Marks) bool{
		"taint": func(m model.Marks) bool { return m.Tainted },
		"seal":  func(m model.Marks) bool { return m.Seal != "" },
		"label": func(m model.Marks) bool { return m.Excluded },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
			r.refuse = func(mark pass.Mark) pass.Answer {
				if has(mark.To) {
					return pass.Answer{Kind: pass.Forbidden}
				}
				return pass.Answer{}
			}
			r.shutDown(10 * time.Minute)
			r.exit(r.wantStops("web"))
			r.wantStops("logs")
			r.want(r.node.Marks.Cordoned, "the cordon and a warning")
			wantOrder(r, "the cordon and a warning", r.warned(pass.NoteMarks), ">", 0)
			r.want(!r.m.Status().Refused, "the cordon and a warning")
			r.want(name != "taint" || r.node.Marks.Seal != "", "the seal, which the credentials may set")
			r.refuse = nil
			r.pass(30 * s)
			r.want(has(r.node.Marks), "another try")
		})
	}
}

func TestAMarkThatTheCredentialsMayNotRemoveIsLeftToAnAdministrator(t *testing.T) {
	for _, left := range []model.Marks{{Tainted: true}, {Seal: "boot-1"}, {Excluded: true}} {
		r := wentDown(t)
		r.node.Marks.Tainted, r.node.Marks.Seal, r.node.Marks.Excluded = left.Tainted, left.Seal, left.Excluded
		r.refuse = func(mark pass.Mark) pass.Answer {
			if (model.Marks{Tainted: mark.To.Tainted, Seal: mark.To.Seal, Excluded: mark.To.Excluded}) != left {
				return pass.Answer{Kind: pass.Forbidden}
			}
			return pass.Answer{}
		}
		r.node.BootID = "boot-2"
		r.reboot()
		r.wantPhase(pass.PhaseRestoring, "administrator")
		r.want(!r.node.Marks.Cordoned, "the cordon lifted")
		r.want(!r.record().Marks.Cordon, "the cordon lifted")
	}
}

func TestAKubeletsCredentialsAreNeverAskedToTaint(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.send(pass.Identified{Node: "worker-1", Kubelet: true})
	r.shutDown(time.Minute)
	r.want(!r.node.Marks.Tainted, "the seal alone")
	wantEqual(r, "the seal alone", r.node.Marks.Seal, "boot-1")
}

func TestTheSealAndTheRecordNameTheBootThatGoesDown(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.reboot()
	shutdown := r.shutDown(time.Minute)
	r.pass(3 * s)
	r.exit(r.wantStops("logs"))
	record := r.record()
	wantEqual(r, "this boot, although the kubelet has not reported it", r.node.Marks.Seal, "boot-2")
	wantEqual(r, "this boot, although the kubelet has not reported it", record.BootID, "boot-2")
	r.wantTime("the drain's times", record.Deadline, shutdown.Deadline)
	r.wantTime("the drain's times", record.Ended, r.now)
	r.wantTime("the drain's times", r.m.Status().CordonedSince, shutdown.Since)
}

func TestAnOlderNodeIsBelievedOnlyAfterEtcdIsRestored(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.setCondition("Ready", "True")
	backup := r.node
	r.shutDown(time.Minute)
	writes := r.writes
	r.send(pass.NodeSeen{Node: new(backup)})
	r.send(pass.NodeSeen{Node: new(backup), Listed: true})
	r.setCondition("Ready", "True")
	wantEqual(r, "no write for a watch or a list that lags", r.writes, writes)
	r.node = backup
	r.connect()
	r.want(r.node.Marks.Cordoned, "the cordon put back")
}

func TestAnAnswerThatTheWatchHasOvertakenDoesNotBringBackAnOldNode(t *testing.T) {
	r := newRig(t, watching(0))
	old := r.node
	old.Version = 1
	r.node.Version = 1
	r.setCondition("A", "True")
	writes := r.writes
	r.send(pass.TurnWritten{Node: &old})
	r.send(pass.Marked{Node: &old, Answer: pass.Answer{Kind: pass.Replaced}})
	wantEqual(r, "the number of writes", r.writes, writes)
	r.wantPhase(pass.PhaseDrained, "")
}
