package engine

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func start(command bool) (*cluster, *pass.Pass) {
	now := time.Unix(1e9, 0)
	return newCluster(clusterOptions{BootID: "boot", Command: command}, now), pass.New(1, now)
}

func TestWhatFollowsFromEachEvent(t *testing.T) {
	const record = `{"version":1}`
	seen := func(uid string, version uint64, record string) pass.NodeSeen {
		return pass.NodeSeen{Node: &model.Node{UID: uid, Version: version, Marks: model.Marks{Record: record}}}
	}
	c, p := start(false)
	for i, step := range []struct{ event, follows pass.Event }{
		{seen("a", 5, record), pass.RecordInherited{Record: &model.Record{Version: 1}}},
		{seen("a", 4, ""), nil}, // stale
		{seen("a", 6, ""), pass.RecordRemoved{Record: &model.Record{Version: 1}}},
		{seen("b", 7, record), pass.NodeReplaced{}},
		{pass.NodeSeen{}, pass.NodeReplaced{}},
		{pass.PodsListed{}, nil},
		{pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, "refused", "")}, nil},
		{pass.PodsListed{}, pass.ClusterRegained{}},
	} {
		if got := c.Apply(p, step.event); !reflect.DeepEqual(got, step.follows) {
			t.Errorf("step %d: got %#v, want %#v", i, got, step.follows)
		}
	}
}

func TestANodeIsForeignOnceAnotherBootsHeartbeatAdvances(t *testing.T) {
	for _, command := range []bool{false, true} {
		c, p := start(command)
		for i, step := range []struct {
			boot      string
			heartbeat int64
			foreign   bool
		}{{"other", 1, false}, {"other", 1, false}, {"other", 2, true}, {"other", 2, true}, {"boot", 3, false}} {
			ready := model.StatusCondition{Type: "Ready", Status: "True", Heartbeat: time.Unix(step.heartbeat, 0)}
			c.Apply(p, pass.NodeSeen{Node: &model.Node{BootID: step.boot, Conditions: []model.StatusCondition{ready}}})
			if got := c.View().Foreign; got != (step.foreign && !command) {
				t.Errorf("command %t, step %d: foreign is %t", command, i, got)
			}
		}
	}
}

func TestAFreshDrainDistrustsThePodsUntilARelist(t *testing.T) {
	c, p := start(false)
	c.Apply(p, pass.PodsListed{})
	c.Reconnect(p, pass.Demand{}, pass.Progress{HasDrain: true, Fresh: true}, pass.Marks{})
	if view := c.View(); view.Listed || !view.SilentSince.Equal(p.Now) {
		t.Errorf("the view is %+v", view)
	}
	c.Reconnect(p, pass.Demand{}, pass.Progress{HasDrain: true}, pass.Marks{})
	c.Reconnect(p, pass.Demand{}, pass.Progress{}, pass.Marks{})
	if got := p.End("").Effects; !slices.Equal(got, []pass.Effect{pass.Reconnect{On: true}, pass.Reconnect{}}) {
		t.Errorf("the client was told %+v", got)
	}
}
