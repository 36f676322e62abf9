package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func TestALockIsNoProtectionUntilTheHostHasStarted(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.m, r.notes = engine.New(r.options, r.now), nil
	r.send(pass.HostSeen{Host: pass.Host{Locked: true, Known: true, Starting: true}},
		pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node), Listed: true}, pass.PodsListed{})
	r.want(!r.m.Status().Protected, "no word either way")
	r.want(!r.told("protected"), "no word either way")
	r.send(pass.HostSeen{Host: pass.Host{Locked: true, Known: true}})
	r.want(r.m.Status().Protected, "protection")
	r.want(r.told("is protected"), "protection")
}

func TestANodeThatAnotherMachinesKubeletReportsOnIsNoProtection(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.node.BootID = "boot-0"
	r.restart(nil)
	r.want(!r.told("unprotected"), "no complaint about a status left by the last boot")
	r.setCondition("Ready", "True")
	r.want(r.told("is another machine's"), "a complaint once that status is renewed")
	r.want(r.m.Status().Foreign, "word of that for the reporter")
	r.notes = nil
	r.changeNode(func(n *model.Node) { n.BootID = "boot-1" })
	r.want(r.told("is protected"), "protection once the kubelet reports this boot")
}

func TestAShutdownLeavesAnotherMachinesNodeAlone(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.node.BootID = "theirs"
	r.restart(nil)
	r.setCondition("Ready", "True")
	r.shutDown(time.Minute)
	r.wantStops("")
	r.send()
	r.want(r.inService(), "a release and no mark")
	wantEqual(r, "a release and no mark", len(take[pass.Release](r)), 1)
}

func TestWhatLeavesTheNodeUnprotectedIsWarnedOfOnce(t *testing.T) {
	for phrase, event := range map[string]pass.Event{
		"no logind":          pass.HostSeen{Host: pass.Host{Known: true, Problems: noLock("no logind")}},
		"connection refused": clusterLost("connection refused"),
		"no Node named":      pass.NodeSeen{},
		"evict pods":         pass.RightsSeen{Missing: []string{"evict pods"}},
	} {
		t.Run(phrase, func(t *testing.T) {
			r := newRig(t, engine.Options{})
			r.send(event)
			r.send(event)
			status := r.m.Status()
			r.want(!status.Protected, "the problem in the status")
			wantEqual(r, "the problem in the status", len(status.Problems), 1)
			r.wantPhrase("the problem in the status", status.Problems[0].Text, phrase)
			wantEqual(r, "the API server blamed only for its own fault", status.Reachable, (phrase != "connection refused"))
			wantEqual(r, "one warning", r.warned(pass.NoteUnprotected), 1)
			r.want(r.told(phrase), "one warning")
			r.send(host(nil), pass.RightsSeen{})
			r.connect()
			r.want(r.m.Status().Protected, "protection again")
			wantEqual(r, "protection again", r.noted(pass.NoteProtected), 2)
			wantEqual(r, "protection again", r.noted(pass.NoteHealth), 0)
		})
	}
}

func TestProtectionIsUnknownUntilTheClusterHasAnswered(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.start()
	r.send(host(nil))
	status := r.m.Status()
	r.want(!status.Protected, "no word either way")
	r.want(!status.Reachable, "no word either way")
	wantEqual(r, "no word either way", len(status.Problems), 0)
}

func TestALockThatIsLetGoForAShutdownHasDoneItsJob(t *testing.T) {
	r := newRig(t, engine.Options{})
	unlocked := pass.HostSeen{Host: pass.Host{Known: true, Problems: noLock("no lock"), Shutdown: r.shutDown(time.Minute)}}
	r.send(unlocked)
	r.want(r.m.Status().Protected, "no complaint")
	wantEqual(r, "no complaint", r.noted(pass.NoteUnprotected), 0)
	r.start()
	r.send(unlocked)
	r.connect()
	r.want(!r.m.Status().Protected, "no claim of protection from an agent that never had the lock")
}

func TestALockThatIsNotHeldYetIsNoProblem(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.send(pass.HostSeen{Host: pass.Host{Known: true, Problems: noLock("no logind")}})
	r.send(pass.HostSeen{Host: pass.Host{Known: true}})
	wantEqual(r, "no word either way", r.noted(pass.NoteHealth), 0)
	r.want(!r.m.Status().Protected, "no word either way")
	wantEqual(r, "no word either way", len(r.m.Status().Problems), 0)
}

func TestEachWarningAboutTheHostIsToldOnce(t *testing.T) {
	r := newRig(t, engine.Options{})
	for range 2 {
		r.send(pass.HostSeen{Host: pass.Host{Locked: true, Known: true, Problems: []problem.Problem{problem.Warn(problem.LimitShort, "a short limit", "")}}})
	}
	wantEqual(r, "one warning, and protection", r.warned(pass.NoteHealth), 1)
	r.want(r.m.Status().Protected, "one warning, and protection")
}

func TestOnlyAnAdvancingReadyHeartbeatMakesANodeAnotherMachines(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, ready, uid string
		beat                      time.Duration
	}{
		"an old status":            {"boot-0", "boot-0", "True", "node", 0},
		"a node that is not Ready": {"boot-0", "boot-0", "Unknown", "node", s},
		"no boot ID":               {"", "", "True", "node", s},
		"a change of boot":         {"boot-0", "other", "True", "node", s},
		"a new Node":               {"boot-0", "boot-0", "True", "again", s},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{})
			r.node.BootID = c.before
			r.restart(nil)
			r.changeNode(func(n *model.Node) {
				n.BootID, n.UID = c.after, c.uid
				n.Conditions = []model.StatusCondition{{Type: "Ready", Status: c.ready, Heartbeat: n.Conditions[0].Heartbeat.Add(c.beat)}}
			})
			r.want(!r.m.Status().Foreign, "the Node taken for this host's")
		})
	}
}

func clusterLost(why string) pass.ClusterLost {
	return pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, why, "")}
}

func noLock(why string) []problem.Problem {
	return []problem.Problem{problem.Fail(problem.NoLock, why, "")}
}
