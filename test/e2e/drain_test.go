//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// withAndWithoutAgent runs a test twice, since the commands must not depend on an agent or fight one.
func withAndWithoutAgent(t *testing.T, test func(t *testing.T, s *lab.Scene)) {
	t.Parallel()
	t.Run("no agent", func(t *testing.T) { test(t, scene(t)) })
	t.Run("agent", func(t *testing.T) {
		s := scene(t)
		s.Node.StartAgent(nil)
		test(t, s)
	})
}

func mustFail(t *testing.T, result lab.Result, words ...string) {
	t.Helper()
	if result.Code <= 0 {
		t.Errorf("the exit code is %d, want a failure:\n%s", result.Code, result.Output)
	}
	mustSay(t, result.Output, words...)
}

func TestDrainEmptiesTheNodeOfWorkloadsAndRestoreUndoesIt(t *testing.T) {
	withAndWithoutAgent(t, func(t *testing.T, s *lab.Scene) {
		web, shipper := s.Deploy(webApp(3)), s.Deploy(logShipper())

		drain := s.Node.Command(nil, "drain")
		drain.Succeed()
		mustBeEvicted(t, web)
		mustNotSay(t, drain.Output(), "\x1b")
		lab.Wait(t, "the cordon", s.Node.Cordoned)
		lab.Consistently(t, quietPeriod, "the drain stands", func() bool { return s.Node.Cordoned() && shipper.Untouched() })

		// Both commands can be repeated.
		for _, command := range []string{"drain", "restore", "restore"} {
			s.Node.Command(nil, command).Succeed()
		}
		awaitRestore(t, s.Node)
	})
}

func TestDrainWithDaemonSetsKeepsThemDownUntilTheRestore(t *testing.T) {
	withAndWithoutAgent(t, func(t *testing.T, s *lab.Scene) {
		web, shipper, wires := s.Deploy(webApp(1)), s.Deploy(logShipper()), s.Deploy(cniPlugin())

		s.Node.Command(nil, "drain", "--daemonsets").Succeed()
		lab.AssertOrder(t, web, shipper, wires)
		lab.Consistently(t, quietPeriod, "the DaemonSet stays down", func() bool { return len(s.Pods("shipper")) == 1 })
		s.Node.Command(nil, "restore").Succeed()
		awaitReturn(t, s, "shipper", "wires")
	})
}

func TestADrainThatTimesOutNamesTheBudgetAndIsUndone(t *testing.T) {
	withAndWithoutAgent(t, func(t *testing.T, s *lab.Scene) {
		db, shipper := deployDBWithClosedBudget(s), s.Deploy(logShipper())

		mustFail(t, s.Node.CLI("drain", "--remove", "--timeout", "5s"), "db-budget")
		s.Node.First("the cordon", func(n lab.NodeState) bool { return n.Spec.Unschedulable })
		awaitRestore(t, s.Node)
		lab.AssertUntouched(t, db, shipper)
	})
}

func TestAnInterruptedDrainIsUndone(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*lab.Node, *lab.Process){
		"Ctrl-C":     func(_ *lab.Node, p *lab.Process) { p.Signal(os.Interrupt) },
		"SIGTERM":    func(_ *lab.Node, p *lab.Process) { p.Signal(syscall.SIGTERM) },
		"uncordoned": func(n *lab.Node, _ *lab.Process) { n.SetCordon(false) },
		"restored":   func(n *lab.Node, _ *lab.Process) { n.Command(nil, "restore").Succeed() },
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			db := deployDBWithClosedBudget(s)
			drain := s.Node.Command(nil, "drain")
			drain.WaitOutput(db[0].Name, "db-budget")
			lab.Wait(t, "the cordon", s.Node.Cordoned)

			interrupt(s.Node, drain)
			mustFail(t, drain.Wait(), "db-budget")
			awaitRestore(t, s.Node)
			lab.AssertUntouched(t, db)
		})
	}
}

func TestTheAgentUndoesADrainWhoseCommandWasKilled(t *testing.T) {
	s := scene(t)
	deployDBWithClosedBudget(s)
	s.Node.StartAgent(nil)
	drain := s.Node.Command(nil, "drain", "--timeout", "5s")
	lab.Wait(t, "the cordon", s.Node.Cordoned)

	drain.Kill()
	awaitRestore(t, s.Node)
}

func TestDrainRefusesToDestroyWhatCannotBeRecreatedUnlessForced(t *testing.T) {
	s := scene(t)
	bare, scratch, web := s.Deploy(barePod()), s.Deploy(emptyDirApp()), s.Deploy(webApp(1))

	refusal := s.Node.CLI("drain")
	for _, word := range []string{"--force", bare[0].Name, scratch[0].Name} {
		mustFail(t, refusal, word)
	}
	lab.AssertUntouched(t, bare, scratch, web)
	awaitRestore(t, s.Node)

	s.Node.Command(nil, "drain", "--force").Succeed()
	mustBeEvicted(t, bare, scratch, web)
}

func TestDrainNamesThePodsThatItSkipsAndRemoveCannotSkipThem(t *testing.T) {
	s := scene(t)
	scratch := s.Deploy(emptyDirApp())

	mustFail(t, s.Node.CLI("drain", "--remove", "--emptydir-pods=skip"), "emptyDir", scratch[0].Name)
	drain := s.Node.Command(nil, "drain", "--emptydir-pods=skip")
	drain.Succeed()
	mustSay(t, drain.Output(), scratch[0].Name, "emptydir-pods is skip")
	lab.AssertUntouched(t, scratch)
}

func TestRemoveDeletesTheNodeOnlyAfterItsDaemonSetsAndVolumes(t *testing.T) {
	withAndWithoutAgent(t, func(t *testing.T, s *lab.Scene) {
		db, disks := deployWithVolume(t, s), s.Deploy(csiPlugin())

		drain := s.Node.Command(nil, "drain", "--remove")
		lab.Wait(t, "the pod to go", db.Gone)
		lab.Consistently(t, quietPeriod, "the CSI plugin waits for the volume", disks.Untouched)
		reportVolumesInUse(t, s.Node)
		drain.Succeed()
		mustBeEvicted(t, db, disks)
		lab.Wait(t, "the Node to go", func() bool { return s.Node.State().Deleted })
		mustSay(t, drain.Output(), "kubelet", "register")
	})
}

func TestANodeThatCannotBeDeletedGoesBackIntoService(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
	p := s.Proxy()
	p.Answer(func(r *http.Request) bool { return r.Method == http.MethodDelete },
		lab.Failure(403, metav1.StatusReasonForbidden, "a webhook protects this node"))

	mustFail(t, s.Node.Command(lab.Settings{"api-server": p.URL}, "drain", "--remove").Wait(), "a webhook protects this node")
	mustBeEvicted(t, web, shipper)
	awaitRestore(t, s.Node)
	awaitReturn(t, s, "shipper")
}

func TestRemoveWithAKubeletsCredentialsFailsBeforeItEvictsAnything(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))

	settings := lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet())}
	mustFail(t, s.Node.Command(settings, "drain", "--remove").Wait(), "may not delete", "--kubeconfig")
	lab.AssertUntouched(t, web)
}

func TestRemovingANodeThatIsNotReadyNeedsForce(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	s.Node.SetPower(false)
	s.Node.SetCondition("Ready", corev1.ConditionUnknown)

	mustFail(t, s.Node.CLI("drain", "--remove"), "--force")
	lab.AssertUntouched(t, web)
	s.Node.Command(nil, "drain", "--remove", "--force").Succeed()
	lab.Wait(t, "the Node to go", func() bool { return s.Node.State().Deleted })
}

func TestForceDoesNotCallANodeDrainedThatCannotConfirmIt(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	s.Node.SetPower(false)
	s.Node.SetCondition("Ready", corev1.ConditionUnknown)

	mustFail(t, s.Node.CLI("drain", "--force", "--timeout", "5s"), "still stopping", web[0].Name)
}

func TestAnUninstallKeepsARecordThatItCannotReadUnlessForced(t *testing.T) {
	s := scene(t)
	s.Node.Command(nil, "drain").Succeed()
	s.Kubectl(t, "annotate", "--overwrite", "node", s.Node.Name, `bowout.dev/drain={"version":9}`)

	mustFail(t, s.Node.CLI("restore", "--uninstall"), "cannot tell which marks", "--force")
	s.Node.Command(nil, "restore", "--uninstall", "--force").Succeed()
	lab.Wait(t, "the restore", s.Node.Restored)
}

func TestRestoreWithAKubeletsCredentialsLiftsAllButTheTaintAndSaysSo(t *testing.T) {
	s := scene(t)
	s.Deploy(logShipper())
	s.Node.Command(nil, "drain", "--daemonsets").Succeed()

	settings := lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet())}
	mustFail(t, s.Node.Command(settings, "restore").Wait(), "taint", "administrator")
	lab.Wait(t, "the uncordon", func() bool { return !s.Node.Cordoned() })
	mustSay(t, s.Node.CLI("status").Output, "taint")
	s.Node.Command(nil, "restore").Succeed()
	awaitRestore(t, s.Node)
}

func TestRestoreLeavesACordonThatIsNotBowouts(t *testing.T) {
	s := scene(t)
	s.Node.SetCordon(true)

	s.Node.Command(nil, "drain").Succeed()
	s.Node.First("the record", func(n lab.NodeState) bool { return n.Has(lab.RecordAnnotation) })
	s.Node.Command(nil, "restore").Succeed()
	lab.Wait(t, "the record to go", func() bool { return len(s.Node.State().Marks()) == 0 })
	if !s.Node.Cordoned() {
		t.Error("someone else's cordon was lifted")
	}
}

func TestRestoreNeedsForceForARecordThatItCannotRead(t *testing.T) {
	s := scene(t)
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:"{"}},"spec":{"unschedulable":true}}`, lab.RecordAnnotation))

	mustFail(t, s.Node.CLI("restore"), "--force")
	if !s.Node.Cordoned() {
		t.Error("the cordon was lifted on a guess")
	}
	s.Node.Command(nil, "restore", "--force").Succeed()
	awaitRestore(t, s.Node)
}

func TestRestoreRefusesANodeThatIsGoingDown(t *testing.T) {
	s := scene(t)
	db := deployDBWithClosedBudget(s)
	h := bootNode(s, nil)
	h.Reboot()
	awaitRefusal(t, s.Node, db[0])

	mustFail(t, s.Node.CLI("restore"), "going down")
	if slices.ContainsFunc(s.Node.Requests(), func(r lab.Request) bool {
		return r.User == s.Node.Operator().User && r.IsWrite() && r.Resource == "nodes"
	}) {
		t.Error("restore wrote to the Node")
	}
}

func TestDrainingANodeThatDoesNotExistFailsAtOnce(t *testing.T) {
	s := scene(t)
	mustFail(t, s.Node.Command(lab.Settings{"node-name": ""}, "drain", "no-such-node").Wait(), "no-such-node")
}

func TestTheBinaryWorksAsAKubectlPluginWithKubectlsConventions(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	// The current context points at no server, so only --context can make this work.
	good := s.Kubeconfig(t, s.Server, s.Node.Operator())
	first := s.WriteFile("first.conf", strings.ReplaceAll(s.Kubeconfig(t, "https://127.0.0.1:1", s.Node.Operator()), ": lab\n", ": other\n"))
	dir := filepath.Dir(first)
	lab.Must(t, os.Symlink(s.Env.Binary, filepath.Join(dir, "kubectl-bowout")))
	env := []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + first + ":" + s.WriteFile("second.conf", good)}
	kubectl := filepath.Join(s.Env.Kube, "kubectl")

	lab.Spawn(t, env, kubectl, "bowout", "drain", s.Node.Name, "--context", "lab").Succeed()
	mustBeEvicted(t, web)
	lab.Wait(t, "the cordon", s.Node.Cordoned)

	s.WriteFile(".kube/config", good)
	lab.Spawn(t, env[:2], kubectl, "bowout", "restore", s.Node.Name).Succeed()
	awaitRestore(t, s.Node)
}
