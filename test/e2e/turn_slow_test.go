//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/model"
	"bowout/test/lab"
	"bowout/test/swarm"
)

// The rules count every Node of the cluster, so this test runs alone.
func TestATurnWaitsForItsGrantABlockLockAndAScheduledShutdownAndHaltsIfItsNeedSurvives(t *testing.T) {
	s := shared.Scene(t)
	app, h := s.Deploy(lab.Workload{Name: "app"}), s.Node.Host(252)
	marks := func() model.TurnMarks { return model.TurnMarksOf(s.Node.State().Labels, s.Node.State().Annotations) }
	await := func(step model.RebootStep, waiting string) {
		t.Helper()
		lab.Wait(t, "the step "+string(step)+" and a wait for "+waiting, func() bool {
			state := model.ParseRebootState(marks().State)
			return state.Step == step && strings.Contains(state.Waiting, waiting)
		})
	}
	h.Configure(lab.Settings{
		"reboots": "when-needed", "reboot-sentinel": "/etc/needs-reboot", "reboot-soak": "0s",
		"parked-nodes": "kubernetes.io/hostname notin (" + s.Node.Name + ")",
	})
	h.Boot()
	waitHostProtected(t, h)

	// This logind would let root past the lock.
	holdBlockLock(t, h)
	h.Must("touch", "/etc/needs-reboot")
	await(model.StepWaiting, `the block lock of "upgrade"`)
	h.Must("shutdown", "-h", "+60")
	h.Must("systemctl", "stop", "upgrade")
	await(model.StepWaiting, "the poweroff that is scheduled")
	h.Must("shutdown", "-c")
	await(model.StepWaiting, "bowout manifest")
	swarm.Grant(t, s.Cluster)
	assertEndedBy(t, h, "reboot", "poweroff")
	lab.AssertClean(t, app)

	h.Boot()
	await(model.StepFailed, "/etc/needs-reboot")
	lab.Wait(t, "the restore", s.Node.Restored)
	if marks().Turn == "" {
		t.Fatal("the turn ended although the need is still there")
	}
	if done := s.Node.CLI("restore", s.Node.Name); done.Code != 0 {
		t.Fatalf("restore: %+v", done)
	}
	h.WaitJournal("an operator has ended this node's turn")
	lab.Consistently(t, 5*time.Second, "no second turn", func() bool { return marks().Turn == "" && marks().Queue == "" })
	h.Must("rm", "/etc/needs-reboot")
	lab.Wait(t, "the last mark to go", func() bool { return marks() == model.TurnMarks{} })
}
