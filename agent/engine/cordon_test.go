package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func TestEvictionsWaitForTheCordon(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.holdWrites = true
	r.setCondition("A", "True")
	r.pass(time.Hour)
	r.wantStops("")
	r.wantPhase(pass.PhaseDraining, "")
	r.finishWrite()
	r.wantStops("web")
}

func TestAnEmptyNodeIsDrainedOnlyOnceItIsCordonedAndListed(t *testing.T) {
	r := newRig(t, watching(0))
	r.holdWrites = true
	r.setCondition("A", "True")
	wantEqual(r, "a wait for the cordon", r.drain().Outcome, "")
	r.want(!r.m.AtRest(), "a wait for the cordon")
	r.send(clusterLost("connection refused"))
	r.finishWrite()
	wantEqual(r, "a wait for the list", r.drain().Outcome, "")
	r.want(!r.m.AtRest(), "a wait for the list")
	r.connect()
	r.send(clusterLost("connection refused"))
	wantEqual(r, "a drain that stays done", r.drain().Outcome, pass.OutcomeDrained)
	r.want(r.m.AtRest(), "a drain that stays done")
}

func TestAShutdownGoesOnWithoutItsCordon(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*rig)
		wait  time.Duration
	}{
		"that is slow": {func(r *rig) { r.holdWrites = true }, 2 * s},
		"that fails":   {func(r *rig) { r.failWrites(pass.Unreachable) }, 2 * s},
		"on a busy server": {func(r *rig) {
			r.holdWrites, r.holdLists = true, true
			r.send(pass.ClusterLost{Problem: problem.Fail(problem.APIOverloaded, "too many requests", ""), Busy: true})
		}, 2 * s},
		"that is forbidden": {func(r *rig) { r.failWrites(pass.Forbidden) }, 0},
		"with no Node":      {func(r *rig) { r.send(pass.NodeSeen{Listed: true}) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
			c.spoil(r)
			r.shutDown(time.Minute)
			stops, after := next[pass.Stop](r)
			wantEqual(r, "an eviction after "+c.wait.String(), after, c.wait)
			r.exit(stops)
			stops, after = next[pass.Stop](r)
			wantEqual(r, "half of that for the seal", after, c.wait/2)
			r.exit(stops)
			r.send(pass.PodsListed{})
			r.pass(c.wait)
			wantEqual(r, "a drained node", r.drain().Outcome, pass.OutcomeDrained)
		})
	}
}

func TestTheCordonGetsItsHeadStartAgainAfterAnOutage(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.holdLists = true
	r.failWrites(pass.Unreachable)
	r.send(clusterLost("connection refused"))
	r.shutDown(time.Minute)
	r.pass(5 * s)
	r.wantStops("")
	r.holdWrites = true
	r.connect()
	_, after := next[pass.Stop](r)
	wantEqual(r, "an eviction after 2 s", after, 2*s)
}

func TestASlowCordonIsWaitedForOnlyOnce(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.holdWrites = true
	r.shutDown(time.Minute)
	r.pass(2 * s)
	r.wantStops("web")
	r.send(pass.ClusterLost{Problem: problem.Fail(problem.APIOverloaded, "too many requests", ""), Busy: true})
	r.connect()
	r.arrive(app("late"))
	r.wantStops("late")
}

func TestACordonThatIsBeingLiftedIsNotReliedOn(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.holdWrites = true
	r.setCondition("A", "False")
	r.arrive(app("web"))
	r.shutDown(time.Minute)
	r.wantStops("")
	r.send(pass.Marked{Mark: take[pass.Mark](r)[0], Answer: pass.Answer{Kind: pass.Unreachable}})
	r.pass(s)
	r.wantStops("")
	r.finishWrite()
	r.wantStops("web")
}

func TestPerNodePodsWaitForTheSealAndNoLongerThanThat(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"), daemon("wires", "/etc/cni/net.d"))
	r.shutDown(time.Minute)
	r.want(!r.node.Marks.Tainted, "no seal while workloads stop")
	wantEqual(r, "no seal while workloads stop", r.node.Marks.Seal, "")
	r.holdWrites = true
	r.exit(r.wantStops("web"))
	r.wantStops("")
	r.finishWrite()
	r.holdWrites = true
	r.list(pass.Notice{ID: "spot"})
	r.exit(r.wantStops("logs"))
	r.wantStops("wires")
}

func TestNothingIsEvictedBeforeTheNodeHasBeenRead(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.start()
	r.send(pass.Identified{Node: "worker-1"})
	r.shutDown(time.Minute)
	r.wantStops("")
	r.connect()
	r.wantStops("web")
}

func TestASecondShutdownSealsOnlyWhenItComesToPerNodePods(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	r.arrive(app("web"))
	r.shutDown(time.Minute)
	r.want(!r.node.Marks.Tainted, "no seal yet")
	wantEqual(r, "no seal yet", r.node.Marks.Seal, "")
}
