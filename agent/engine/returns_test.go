package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/recovery"
	"bowout/agent/model"
)

func TestPerNodePodsThatComeBackAreNamedOnce(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	r.arrive(with(daemon("logs"), func(p *model.Pod) { p.UID = "again" }))
	surveys, after := next[pass.Survey](r)
	wantEqual(r, "a survey once controllers have had time to act", after, 5*s)
	wantEqual(r, "a survey once controllers have had time to act", len(surveys[0].Present), 1)
	wantEqual(r, "a survey once controllers have had time to act", len(surveys[0].Absent), 0)
	r.pass(time.Minute)
	r.send()
	wantEqual(r, "one note", r.noted(pass.NoteReturned), 1)
	r.want(r.told("1 of 1 per-node workload came back: default/logs"), "one note")
}

func TestPerNodePodsThatStayAwayAreWarnedOfAfterThirtySeconds(t *testing.T) {
	r := wentDown(t, daemon("metrics"))
	r.send(host(nil))
	r.arrive(with(daemon("logs"), func(p *model.Pod) { p.UID, p.Ready, p.Trouble = "again", false, "ImagePullBackOff" }))
	surveys, after := next[pass.Survey](r)
	wantEqual(r, "a reason for one, and a survey for the other", after, 30*s)
	wantEqual(r, "a reason for one, and a survey for the other", len(surveys[0].Absent), 1)
	r.want(r.told("ImagePullBackOff"), "a reason for one, and a survey for the other")
	r.send(pass.Surveyed{Missing: []pass.MissingWorkload{{Workload: surveys[0].Absent[0], Reason: "a taint"}}})
	wantEqual(r, "two warnings", r.warned(pass.NoteMissing), 2)
	wantEqual(r, "two warnings", r.noted(pass.NoteReturned), 0)
}

func TestReturnsAreNotJudgedOnStaleFacts(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	r.send(clusterLost("connection refused"))
	r.pass(time.Minute)
	r.send()
	wantEqual(r, "no survey during an outage", len(take[pass.Survey](r)), 0)
	r.connect()
	wantEqual(r, "one after it", len(take[pass.Survey](r)), 1)
}

func TestAnotherDrainCallsOffTheRoll(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	r.list(pass.Notice{ID: "rebalance", Advice: true})
	r.changeNode(func(n *model.Node) { n.Held = true })
	r.list()
	r.pass(time.Minute)
	wantEqual(r, "no survey of a node that is out of service", len(take[pass.Survey](r)), 0)
}

func TestTheRollCountsAWorkloadAsBackByItsBestPod(t *testing.T) {
	unready := with(daemon("logs"), func(p *model.Pod) { p.Ready = false })
	finished := func(p *model.Pod) { p.Ready, p.Finished = false, true }
	job := func(change func(*model.Pod)) *model.Pod {
		p := with(daemon("logs"), change)
		p.Owner.APIVersion, p.Owner.Kind = "apps.kruise.io/v1alpha1", "BroadcastJob"
		return p
	}
	for name, c := range map[string]struct {
		pods []*model.Pod
		back bool
	}{
		"a ready pod first":           {[]*model.Pod{daemon("logs"), unready}, true},
		"a ready pod last":            {[]*model.Pod{unready, daemon("logs")}, true},
		"the old pod, still stopping": {[]*model.Pod{with(daemon("logs"), func(p *model.Pod) { p.GraceEnds = time.Unix(1e9, 0) })}, false},
		"a daemon that has ended":     {[]*model.Pod{with(daemon("logs"), finished)}, false},
		"a job that has ended":        {[]*model.Pod{job(finished)}, true},
	} {
		record := &model.Record{PerNode: []model.Workload{{Kind: c.pods[0].Owner.Kind, Namespace: "default", Name: "logs"}}}
		if roll := recovery.CheckDaemonPodsReturned(record, c.pods); roll.Complete() != c.back || (len(roll.Back) == 1) != c.back {
			t.Errorf("%s: got %+v", name, roll)
		}
	}
}

func TestOnlyEvictedPerNodeWorkloadsAreExpectedBack(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"), with(daemon("stays"), func(p *model.Pod) { tier("skip")(p); p.HostNetwork = true }), with(app("web"), tier("daemons")))
	r.shutDown(time.Minute)
	wantList(r, "one workload in the record", r.record().PerNode, []model.Workload{{Kind: "DaemonSet", Namespace: "default", Name: "logs"}})
}
