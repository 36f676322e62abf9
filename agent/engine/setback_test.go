package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func TestRetryAfterIsCapped(t *testing.T) {
	overloaded := pass.Answer{Kind: pass.Overloaded, RetryAfter: time.Hour}
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("web"), overloaded)
	_, after := next[pass.Stop](r)
	wantEqual(r, "30 s with no deadline", after, 30*s)

	r.refuse = func(pass.Mark) pass.Answer { return overloaded }
	r.setCondition("B", "True")
	r.refuse = nil
	r.shutDown(time.Minute)
	r.answer(r.wantStops("web"), overloaded)
	_, after = next[pass.Stop](r)
	wantEqual(r, "3 s under a deadline, also for a wait that began before it", after, 3*s)
	r.want(r.node.Marks.Excluded, "3 s under a deadline, also for a wait that began before it")
}

func refuseTheRecord(kind pass.AnswerKind) func(pass.Mark) pass.Answer {
	return func(mark pass.Mark) pass.Answer {
		if mark.To.Record == mark.From.Marks.Record {
			return pass.Answer{}
		}
		return pass.Answer{Kind: kind}
	}
}

func TestARecordThatCannotBeWrittenCostsNeitherTheCordonNorTheRestore(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.Forbidden, pass.ServerError} {
		r := newRig(t, engine.Options{}, app("web"))
		r.refuse = refuseTheRecord(kind)
		r.shutDown(time.Minute)
		r.pass(s)
		wantEqual(r, "the cordon alone", r.node.Marks, model.Marks{Cordoned: true})
		r.want(r.told("no record"), "the cordon alone")
		r.exit(r.wantStops("web"))
		r.reboot()
		r.want(r.node.Marks.Cordoned, "the cordon until the kubelet is back")
		r.changeNode(func(n *model.Node) { n.BootID = "boot-2" })
		r.want(r.inService(), "a restore, and nothing left to remember")
		wantEqual(r, "a restore, and nothing left to remember", r.bareCordon, "")
	}
}

func TestARecordThatCanBeWrittenAgainTakesTheCordonOver(t *testing.T) {
	r := newRig(t, watching(0))
	r.refuse = refuseTheRecord(pass.Forbidden)
	r.setCondition("A", "True")
	r.refuse = nil
	r.pass(5 * s)
	r.want(r.record().Marks.Cordon, "a record that owns the cordon")
	wantEqual(r, "a record that owns the cordon", r.bareCordon, "")
}

func TestACordonWhoseRecordAWebhookStripsIsLiftedAgain(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	r.node.Marks.Cordoned, r.holdWrites = true, false
	r.send(pass.Marked{Mark: take[pass.Mark](r)[0], Node: new(r.node), Answer: accepted()})
	r.setCondition("A", "False")
	r.pass(3 * s)
	r.want(r.inService(), "a restore")
}

func TestACommandSetsNoCordonThatNothingCouldUndo(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.refuse = refuseTheRecord(pass.Forbidden)
	r.command(cause.ManualDrain{})
	r.want(r.inService(), "a refusal")
	r.want(r.m.Status().Refused, "a refusal")
}

func TestAGraceOutlivesACrashWhateverTheClusterSays(t *testing.T) {
	for name, restart := range map[string]func(*rig){
		"a clock that is a minute ahead": func(r *rig) {
			r.changePod("web", func(p *model.Pod) { p.GraceEnds = p.GraceEnds.Add(-time.Minute) })
			r.connect()
		},
		"no API server": func(r *rig) { r.send(clusterLost("refused")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, with(app("web"), func(p *model.Pod) { p.Grace = 30 * s }))
			shutdown := r.shutDown(2 * time.Minute)
			r.accept(r.wantStops("web"))
			r.start()
			r.holdLists = true
			r.send(r.recalled(), host(shutdown))
			restart(r)
			r.pass(29 * s)
			r.want(!r.released(), "the host held for the grace")
			r.pass(11 * s)
			r.want(r.released(), "a release")
		})
	}
}

func TestTheLoadBalancerLabelIsJudgedByItsValue(t *testing.T) {
	r := newRig(t, engine.Options{})
	included := model.Marks{OtherExclude: model.Label{Set: true, Value: "false"}}
	r.changeNode(func(n *model.Node) { n.Marks = included })
	r.shutDown(time.Minute)
	r.want(r.node.Marks.Excluded, "a label that excludes")
	r.want(!r.node.Marks.OtherExclude.Set, "a label that excludes")
	for _, undo := range []func(*model.Node, bool, time.Time) (model.Marks, error){model.Restore, model.Abandon} {
		marks, err := undo(&r.node, true, r.now)
		wantEqual(r, "a command to put the old value back", err, nil)
		wantEqual(r, "a command to put the old value back", marks, included)
	}
	r.send(host(nil))
	wantEqual(r, "the old value back", r.node.Marks, included)

	theirs := model.Marks{Excluded: true, OtherExclude: model.Label{Set: true, Value: "bad-nic"}}
	r.shutDown(time.Minute)
	r.changeNode(func(n *model.Node) { n.Marks.OtherExclude = theirs.OtherExclude })
	r.send(host(nil))
	wantEqual(r, "a value that someone else gave it kept", r.node.Marks, theirs)
}

func TestACommandRenewsASealThatHasLapsed(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	r.node.Marks.Seal = "boot-0"
	r.command(cause.ManualDrain{Daemons: true})
	wantEqual(r, "this boot's seal", r.node.Marks.Seal, "boot-1")
}

func TestAMountOutlivesItsClientsAndThePodNetworkItsUsers(t *testing.T) {
	mount := with(app("fuse"), func(p *model.Pod) { p.Owner, p.SharesMounts = model.Owner{}, true })
	client := with(daemon("backup"), func(p *model.Pod) { p.InlineCSI = true })
	wires := with(daemon("wires", "/etc/cni/net.d"), func(p *model.Pod) { p.HostNetwork = true })
	r := newRig(t, engine.Options{}, mount, client, wires, daemon("mesh", "/etc/cni/net.d"))
	r.command(cause.ManualDrain{Force: true})
	r.want(r.pod("fuse").Remains, "the mount kept for a per-node pod that stays")
	r.restart(nil)
	r.shutDown(time.Minute)
	for _, names := range []string{"backup", "mesh fuse", "wires"} {
		r.exit(r.wantStops(names))
	}
}

func TestADeleteWithNoDisruptionTargetIsWarnedOf(t *testing.T) {
	r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: model.Ignore}}, app("job"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("job"), pass.Answer{Kind: pass.BudgetClosed})
	r.answer(r.wantStops("delete:job"), pass.Answer{Kind: pass.Accepted, Code: problem.DisruptionUnmarked})
	r.want(r.told("no DisruptionTarget"), "a warning, and a pod that is stopping")
	r.want(r.told("job deleted"), "a warning, and a pod that is stopping")
}
