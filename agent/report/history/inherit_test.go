package history

import (
	"testing"

	"bowout/agent/engine/pass"
)

func TestARestartForgetsNoKill(t *testing.T) {
	r := &Report{Pods: []Pod{{UID: "db", Result: Exited}}}
	r.Inherit(&Report{Pods: []Pod{{UID: "db", Result: Exited, Killed: true, OwnGraceSeconds: 60, ExitCode: new(137)}}})
	if db := r.Pods[0]; !db.Killed || db.OwnGraceSeconds != 60 || db.ExitCode == nil {
		t.Errorf("got %+v", db)
	}
}

func TestAProcessThatSawNoPodReportsNoExit(t *testing.T) {
	r := &Report{Outcome: pass.OutcomeUnreachable}
	r.Inherit(&Report{Pods: []Pod{{UID: "db", Result: Stopping}, {UID: "web", Result: NotAsked}}})
	if r.Count(Unconfirmed) != 1 || r.Count(NotAsked) != 1 {
		t.Errorf("got %+v", r.Pods)
	}
}
