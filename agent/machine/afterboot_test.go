package machine_test

import (
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/internal/pass"
)

// drainAndBoot takes an empty node through a shutdown. The new boot's agent finds the given pods.
func drainAndBoot(t *testing.T, pods ...*plan.Pod) *rig {
	r := newRig(t, machine.Options{})
	r.shutDown(time.Minute)
	r.pass(time.Minute)
	r.pods, r.node.BootID = pods, "boot-2"
	r.reboot()
	return r
}

func TestWhichPodsARestoreWaitsForAfterABoot(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*plan.Pod)
		waits  bool
	}{
		"a network pod":  {func(*plan.Pod) {}, true},
		"that is ready":  {func(p *plan.Pod) { p.Ready = true }, false},
		"finished":       {func(p *plan.Pod) { p.Finished = true }, false},
		"terminating":    {func(p *plan.Pod) { p.GraceEnds = time.Unix(1, 0) }, false},
		"a DaemonSet":    {func(p *plan.Pod) { p.HostPaths = nil }, false},
		"bowout's own":   {func(p *plan.Pod) { p.Labels = map[string]string{"app.kubernetes.io/name": "bowout"} }, false},
		"a mount server": {func(p *plan.Pod) { p.Owner.Kind, p.SharesMounts = "ReplicaSet", true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := drainAndBoot(t, with(cni(), func(p *plan.Pod) { p.Ready = false; c.change(p) }))
			r.want(r.inService() != c.waits, "a wait only for what traffic needs")
			r.pass(2 * time.Minute)
			r.want(r.inService() && r.said("a minute after the boot") == map[bool]int{true: 1}[c.waits], "a restore, with one warning if it waited")
		})
	}
}

func TestARestoreWaitsForThePodsToBeListedButOnlyForAMinute(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.shutDown(time.Minute)
	r.node.BootID, r.options.BootID, r.holdLists = "boot-2", "boot-2", true
	r.start()
	r.send(host(nil), machine.Identified{Node: "worker-1"}, machine.NodeSeen{Node: new(r.node), Listed: true})
	r.pass(time.Minute - ms)
	r.want(r.node.Marks.Cordoned, "no restore before the pods are known")
	r.pass(ms)
	r.want(r.inService() && !r.told("a minute after the boot"), "a restore that blames no pod")
}

func TestARestoreWithNoBootWaitsForNoNetwork(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.shutDown(time.Minute)
	r.pass(2 * s)
	r.setCondition("Ready", "True")
	r.pods = []*plan.Pod{with(cni(), func(p *plan.Pod) { p.Ready = false })}
	r.restart(nil)
	r.want(r.inService(), "a restore")
}

func TestAnOperatorsRestoreEndsTheWaitForTheNetwork(t *testing.T) {
	r := drainAndBoot(t, with(cni(), func(p *plan.Pod) { p.Ready = false }))
	r.changeNode(func(n *machine.Node) { n.Marks = machine.Marks{} })
	r.pass(2 * time.Minute)
	r.want(!r.told("a minute after the boot"), "no warning")
}

func TestAnOrphanOfASurgeIsAskedOnceAtATimeAndWithABackoff(t *testing.T) {
	r := newRig(t, machine.Options{})
	r.arrive(with(app("elsewhere"), func(p *plan.Pod) { p.Surging, p.Node = true, "worker-2" }))
	r.arrive(with(surging(), func(p *plan.Pod) { p.Surging = true }))
	stops := r.wantStops("solo")
	for _, kind := range []machine.AnswerKind{machine.Unreachable, machine.Overloaded, machine.ServerError} {
		r.answer(stops, machine.Answer{Kind: kind})
		r.wantStops("")
		stops, _ = next[machine.Stop](r)
	}
	// These answer requests of the drain that has ended.
	r.answer([]machine.Stop{{UID: "solo", DryRun: true}, {UID: "solo", Confirm: true}}, accepted())
	r.send(pass.Surged{Surge: pass.Surge{UID: "solo"}, Answer: accepted()})
	r.want(r.noted(machine.NoteCleared) == 0, "no claim of success")
	for range 2 {
		r.answer(stops, machine.Answer{Kind: machine.BudgetClosed})
		r.answer(stops, machine.Answer{Kind: machine.BudgetClosed})
		undos := take[pass.Surge](r)
		r.want(len(undos) == 1, "one undo")
		r.send(pass.Surged{Surge: undos[0], Answer: machine.Answer{Kind: machine.ServerError}})
		r.wantStops("")
		stops, _ = next[machine.Stop](r)
	}
	r.want(r.said("cannot give default/solo back") == 1, "one warning")
	r.answer(stops, machine.Answer{Kind: machine.BudgetClosed})
	r.send(pass.Surged{Surge: take[pass.Surge](r)[0], Answer: accepted()})
	r.want(r.told("gave default/solo back"), "word of the undo")
}
