package recovery_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/recovery"
	"bowout/agent/model"
)

func TestADeadPodIsDeletedOnceAndOnlyWithNoDrain(t *testing.T) {
	r, p := recovery.Recovery{ClearDeadPods: true}, pass.New(1, time.Unix(1e9, 0))
	pods := []*model.Pod{
		{UID: "dead", Node: "n", Finished: true, KilledByShutdown: true, Owner: model.Owner{Kind: "ReplicaSet"}},
		{UID: "history", Node: "n", Finished: true, KilledByShutdown: true, Owner: model.Owner{Kind: "Job"}},
		{UID: "running", Node: "n", KilledByShutdown: true, Owner: model.Owner{Kind: "ReplicaSet"}},
	}
	for i, step := range []struct {
		drain, listed bool
		deletes       int
	}{{true, true, 0}, {false, false, 0}, {false, true, 1}, {false, true, 0}} {
		r.Check(p, pass.Progress{HasDrain: step.drain, Pods: pods}, pass.Marks{}, pass.View{Name: "n", Listed: step.listed})
		if got := p.End("n").Effects; len(got) != step.deletes || len(got) > 0 && got[0].(pass.Stop).UID != "dead" {
			t.Errorf("step %d: %+v", i, got)
		}
	}
}

func TestTheSurveyComesSoonerIfAllAreBack(t *testing.T) {
	record := &model.Record{PerNode: []model.Workload{{Kind: "DaemonSet", Name: "cni", Extra: `{"newer":1}`}}}
	for ready, want := range map[bool]time.Duration{true: 5 * time.Second, false: 30 * time.Second} {
		var r recovery.Recovery
		began := time.Unix(1e9, 0)
		p := pass.New(1, began)
		progress := pass.Progress{Pods: []*model.Pod{{Ready: ready, Owner: model.Owner{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "cni"}}}}
		r.Check(p, progress, pass.Marks{Restored: record}, pass.View{Listed: true})
		d := p.End("")
		for ; !d.Wake.IsZero(); d = p.End("") {
			p.Now = d.Wake
			r.Check(p, progress, pass.Marks{}, pass.View{Listed: true})
		}
		if p.Now.Sub(began) != want || len(d.Effects) != 1 || len(d.Notes) != 1 || d.Notes[0].Warning == ready {
			t.Errorf("ready %t: after %s, %+v", ready, p.Now.Sub(began), d)
		}
	}
}
