package engine

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func TestEachChangeOfVerdictIsToldOnceByItsCode(t *testing.T) {
	well := pass.View{Heard: true, EverListed: true, Node: &model.Node{}}
	lost := func(text string) pass.View { return pass.View{Lost: problem.Fail(problem.ClusterLost, text, "")} }
	locked := pass.Host{Locked: true}
	h, p := &health{}, pass.New(1, time.Unix(1e9, 0))
	for i, step := range []struct {
		host      pass.Host
		view      pass.View
		protected bool
		told      pass.NoteKind
		code      problem.Code
	}{
		{locked, pass.View{}, false, "", ""},
		{locked, well, true, pass.NoteProtected, ""},
		{locked, lost("refused"), false, pass.NoteUnprotected, problem.ClusterLost},
		{locked, lost("timed out"), false, "", ""},
		{locked, pass.View{Heard: true}, false, pass.NoteUnprotected, problem.NodeMissing},
		{pass.Host{Problems: noLock("no logind")}, well, false, pass.NoteUnprotected, problem.NoLock},
		{locked, well, true, pass.NoteProtected, ""},
		{pass.Host{Locked: true, Problems: []problem.Problem{problem.Warn(problem.LimitShort, "short limit", "")}}, well, true, pass.NoteHealth, problem.LimitShort},
		{pass.Host{Problems: noLock("let go"), Shutdown: &pass.Shutdown{}}, well, true, "", ""},
	} {
		h.Apply(p, pass.HostSeen{Host: step.host})
		h.Judge(p, step.view)
		var status pass.Status
		h.Describe(&status)
		notes := p.End("").Notes
		notes = append(notes, pass.Note{}) // so that there is a first
		if status.Protected != step.protected || len(notes) > 2 || notes[0].Kind != step.told || notes[0].Code != step.code {
			t.Errorf("step %d: protected is %t, with notes %+v", i, status.Protected, notes)
		}
	}
}

func TestADryRunNeedsNoRightToWrite(t *testing.T) {
	h, p := &health{dryRun: true}, pass.New(1, time.Unix(1e9, 0))
	h.Apply(p, pass.HostSeen{Host: pass.Host{Known: true, Locked: true}})
	h.Judge(p, pass.View{Heard: true, EverListed: true, Node: &model.Node{}, Denied: []string{"evict pods"}})
	var status pass.Status
	if h.Describe(&status); !problem.OnlyObserved(status.Problems) {
		t.Errorf("got %q", status.Problems)
	}
}

func noLock(why string) []problem.Problem {
	return []problem.Problem{problem.Fail(problem.NoLock, why, "")}
}

func TestAPodThatSeesAnotherBootIDIsNotProtected(t *testing.T) {
	h, p := &health{podBootID: "mine"}, pass.New(1, time.Unix(1e9, 0))
	h.Apply(p, pass.HostSeen{Host: pass.Host{Known: true, Locked: true}})
	for _, reported := range []string{"other", "mine"} {
		h.Judge(p, pass.View{Heard: true, EverListed: true, Node: &model.Node{BootID: reported}})
		if h.protected != (reported == "mine") {
			t.Errorf("with the Node's boot ID %s: protected is %t, with %q", reported, h.protected, h.problems)
		}
	}
}
