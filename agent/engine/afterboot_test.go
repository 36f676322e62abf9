package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// drainAndBoot takes an empty node through a shutdown. The new boot's agent finds the given pods.
func drainAndBoot(t *testing.T, pods ...*model.Pod) *rig {
	r := newRig(t, engine.Options{})
	r.shutDown(time.Minute)
	r.pass(time.Minute)
	r.pods, r.node.BootID = pods, "boot-2"
	r.reboot()
	return r
}

func TestWhichPodsARestoreWaitsForAfterABoot(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.Pod)
		waits  bool
	}{
		"a network pod":  {func(*model.Pod) {}, true},
		"that is ready":  {func(p *model.Pod) { p.Ready = true }, false},
		"finished":       {func(p *model.Pod) { p.Finished = true }, false},
		"terminating":    {func(p *model.Pod) { p.GraceEnds = time.Unix(1, 0) }, false},
		"a DaemonSet":    {func(p *model.Pod) { p.HostPaths = nil }, false},
		"bowout's own":   {func(p *model.Pod) { p.Labels = map[string]string{"app.kubernetes.io/name": "bowout"} }, false},
		"a mount server": {func(p *model.Pod) { p.Owner.Kind, p.SharesMounts = "ReplicaSet", true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := drainAndBoot(t, with(cni(), func(p *model.Pod) { p.Ready = false; c.change(p) }))
			r.want(r.inService() != c.waits, "a wait only for what traffic needs")
			r.pass(2 * time.Minute)
			r.want(r.inService(), "a restore, with one warning if it waited")
			wantEqual(r, "a restore, with one warning if it waited", r.said("a minute after the boot"), map[bool]int{true: 1}[c.waits])
		})
	}
}

func TestARestoreWaitsForThePodsToBeListedButOnlyForAMinute(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.shutDown(time.Minute)
	r.node.BootID, r.options.BootID, r.holdLists = "boot-2", "boot-2", true
	r.start()
	r.send(host(nil), pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node), Listed: true})
	r.pass(time.Minute - ms)
	r.want(r.node.Marks.Cordoned, "no restore before the pods are known")
	r.pass(ms)
	r.want(r.inService(), "a restore that blames no pod")
	r.want(!r.told("a minute after the boot"), "a restore that blames no pod")
}

func TestARestoreWithNoBootWaitsForNoNetwork(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.shutDown(time.Minute)
	r.pass(2 * s)
	r.setCondition("Ready", "True")
	r.pods = []*model.Pod{with(cni(), func(p *model.Pod) { p.Ready = false })}
	r.restart(nil)
	r.want(r.inService(), "a restore")
}

func TestAnOperatorsRestoreEndsTheWaitForTheNetwork(t *testing.T) {
	r := drainAndBoot(t, with(cni(), func(p *model.Pod) { p.Ready = false }))
	r.changeNode(func(n *model.Node) { n.Marks = model.Marks{} })
	r.pass(2 * time.Minute)
	r.want(!r.told("a minute after the boot"), "no warning")
}

func TestAnOrphanOfASurgeIsAskedOnceAtATimeAndWithABackoff(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.arrive(with(app("elsewhere"), func(p *model.Pod) { p.Surging, p.Node = true, "worker-2" }))
	r.arrive(with(surging(), func(p *model.Pod) { p.Surging = true }))
	stops := r.wantStops("solo")
	for _, kind := range []pass.AnswerKind{pass.Unreachable, pass.Overloaded, pass.ServerError} {
		r.answer(stops, pass.Answer{Kind: kind})
		r.wantStops("")
		stops, _ = next[pass.Stop](r)
	}
	// These answer requests of the drain that has ended.
	r.answer([]pass.Stop{{UID: "solo", DryRun: true}, {UID: "solo", Confirm: true}}, accepted())
	r.send(pass.Surged{Surge: pass.Surge{UID: "solo"}, Answer: accepted()})
	wantEqual(r, "no claim of success", r.noted(pass.NoteCleared), 0)
	for range 2 {
		r.answer(stops, pass.Answer{Kind: pass.BudgetClosed})
		r.answer(stops, pass.Answer{Kind: pass.BudgetClosed})
		undos := take[pass.Surge](r)
		wantEqual(r, "one undo", len(undos), 1)
		r.send(pass.Surged{Surge: undos[0], Answer: pass.Answer{Kind: pass.ServerError}})
		r.wantStops("")
		stops, _ = next[pass.Stop](r)
	}
	wantEqual(r, "one warning", r.said("cannot give default/solo back"), 1)
	r.answer(stops, pass.Answer{Kind: pass.BudgetClosed})
	r.send(pass.Surged{Surge: take[pass.Surge](r)[0], Answer: accepted()})
	r.want(r.told("gave default/solo back"), "word of the undo")
}

func TestANetworkPodThatStartedBeforeTheLastCauseIsOfTheLastBoot(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.pass(time.Hour)
	started := r.now.Add(-time.Minute)
	r.shutDown(time.Minute)
	r.pods, r.node.BootID = []*model.Pod{with(cni(), func(p *model.Pod) { p.Started = started })}, "boot-2"
	r.reboot()
	r.setCondition("A", "False")
	r.wantPhase(pass.PhaseRestoring, "the network")
}
