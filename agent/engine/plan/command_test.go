package plan

import (
	"testing"
	"time"

	"bowout/agent/model"
)

func TestACommandsFlagsPickThePodsAndTheirGrace(t *testing.T) {
	now, owner := time.Unix(1e9, 0), model.Owner{Kind: "ReplicaSet"}
	pods := []*model.Pod{
		{Name: "web", Owner: owner, Grace: 30 * time.Second, Labels: map[string]string{"app": "web"}},
		{Name: "db", Owner: owner, Grace: 30 * time.Second},
	}
	for _, grace := range []time.Duration{7 * time.Second, 15 * time.Minute} {
		command := Command{Selects: func(labels map[string]string) bool { return labels["app"] == "web" }, Grace: grace, Delete: true}
		entries := Make(pods, Policy{Command: command}, Drain{}, now).Entries
		if web, db := entries[0], entries[1]; web.Verdict != model.Evict || web.Grace != grace || web.Method != model.Deletion || db.Verdict != model.Leave || !db.Remains {
			t.Errorf("with %s of grace: %+v", grace, entries)
		}
	}
}

func TestTheWaitForAStuckPodEndsOnlyIfTheCommandSaysWhen(t *testing.T) {
	graceEnds := time.Unix(1e9, 0)
	stuck := []*model.Pod{{Name: "stuck", Owner: model.Owner{Kind: "ReplicaSet"}, GraceEnds: graceEnds}}
	if Make(stuck, Policy{}, Drain{}, graceEnds.Add(time.Hour)).Drained {
		t.Error("drained with no flag")
	}
	// One ends before the pod counts as unconfirmed, and one after.
	for _, after := range []time.Duration{2 * time.Second, time.Minute} {
		policy, ends := Policy{Command: Command{SkipWaitAfter: after}}, graceEnds.Add(after)
		if before := Make(stuck, policy, Drain{}, ends.Add(-time.Second)); before.Drained || !before.Next.Equal(ends) {
			t.Errorf("a second before %s: drained %t, next at %s", after, before.Drained, before.Next)
		}
		if !Make(stuck, policy, Drain{}, ends).Drained {
			t.Errorf("still waiting after %s", after)
		}
	}
}
