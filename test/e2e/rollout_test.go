//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

// These tests run alone, since the rules count every Node of the cluster.

const (
	requestKey = "bowout.dev/reboot-request"
	turnLabel  = "bowout.dev/turn"
)

func annotated(node *lab.Node, key string) bool {
	_, ok := node.State().Annotations[key]
	return ok
}

func TestRebootFollowsANodeThroughItsTurnAndOutlastsTheAPIServer(t *testing.T) {
	s := shared.Scene(t)
	host := s.Node.Host(257)
	host.UseCredentials(s.Node.Operator())
	host.Configure(lab.Settings{"reboots": "on-request", "reboot-soak": "0s"})
	host.Boot()
	s.Spare.StartAgent(nil)
	lab.Wait(t, "the spare's agent to publish", func() bool { return annotated(s.Spare, "bowout.dev/agent") })

	on := lab.Settings{"reboots": "on-request"}
	mustSay(t, s.Node.Command(on, "check", "-o", "json").Wait().Output, "on-request; these credentials may list")
	on["kubeconfig"] = s.Node.KubeconfigFile(s.Node.Kubelet())
	mustSay(t, s.Node.Command(on, "check", "-o", "json").Wait().Output, "never takes a turn")

	// The spare is out, so the node has to wait.
	s.Spare.SetCordon(true)
	first := s.Node.Command(nil, "reboot", "--all")
	first.WaitOutput(s.Spare.Name, "not asked", "reboots is off")
	first.WaitOutput(s.Node.Name, "queued, waiting for "+s.Spare.Name+" (cordoned)")
	mustSay(t, s.Node.Command(nil, "status").Succeed(), "waiting for "+s.Spare.Name)
	first.Signal(os.Interrupt)
	mustFail(t, first.Wait(), "the rollout goes on")
	if annotated(s.Spare, requestKey) {
		t.Error("a node with reboots off got a request, on which it would act some day")
	}

	proxy := s.Proxy()
	watch := s.Node.Command(lab.Settings{"api-server": proxy.URL}, "reboot", "--watch")
	watch.WaitOutput(s.Node.Name, "queued")
	mustSay(t, oneLine(s.Node.Command(nil, "reboot", "--dry-run").Succeed()), "waiting for "+s.Spare.Name+" (cordoned)", "0 of 2 nodes")
	s.Node.Command(nil, "park", s.Spare.Name, "--reason", "new disks").Succeed()
	watch.WaitOutput(s.Node.Name, "rebooting")
	proxy.Down()
	watch.WaitOutput("cannot follow the Nodes")
	host.WaitDown()
	host.Boot()
	proxy.Heal()
	mustSay(t, watch.Succeed(), "1 of 1 node rebooted")
}

func TestRebootStopsAtAHaltWhichCanBeReleasedAndPausesAndCancels(t *testing.T) {
	s := shared.Scene(t)
	lost, next := s.Node, s.Spare
	reboot := func(args ...string) *lab.Process { return lost.Command(nil, append([]string{"reboot"}, args...)...) }
	rebooting := func(due time.Time) {
		state := fmt.Sprintf(`{"step":"rebooting","need":"requested","token":"t1","bootID":%q,"due":%q}`, lost.State().Status.NodeInfo.BootID, due.Format(time.RFC3339))
		lost.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"t1"},"annotations":{"bowout.dev/reboot":%q}},"spec":{"unschedulable":true}}`, turnLabel, state))
	}

	// No agent runs. The test writes what one would.
	rollout := reboot(lost.Name, "node/"+next.Name, "-o", "json")
	rollout.WaitOutput(next.Name + ": requested")
	rebooting(time.Now().Add(time.Hour))
	rollout.WaitOutput(lost.Name + ": rebooting")
	mustFail(t, reboot("--release", lost.Name).Wait(), "not a halt")
	// Only time makes this a halt: nothing is written when it comes.
	rebooting(time.Now().Add(2 * time.Second))
	halted := rollout.Wait()
	mustFail(t, halted, "has halted at "+lost.Name, "has not reported a new boot")
	mustSay(t, halted.Stderr, "--release "+lost.Name)
	var result struct {
		Code    string
		Changed []string
		Halts   []struct{ Node string }
	}
	lab.Must(t, json.Unmarshal([]byte(halted.Stdout), &result))
	if result.Code != "reboot-halted" || len(result.Changed) != 2 || len(result.Halts) != 1 || result.Halts[0].Node != lost.Name {
		t.Errorf("got %+v", result)
	}
	mustSay(t, lost.Command(nil, "status", "--all").Succeed(), "HALTED at "+lost.Name)

	mustSay(t, reboot("--release", "--all").Succeed(), "still count", lost.Name)
	lab.Wait(t, "the release", func() bool { return lost.State().Labels[turnLabel] == "" && !annotated(lost, requestKey) })

	reboot("--pause").Succeed()
	reboot("--pause", next.Name).Succeed()
	lab.Wait(t, "the pauses", func() bool {
		return annotated(lost, "bowout.dev/fleet-paused") && annotated(next, "bowout.dev/fleet-paused") && annotated(next, "bowout.dev/reboot-paused")
	})
	mustSay(t, reboot("--resume").Succeed(), "Still paused by name", next.Name)
	reboot("--resume", next.Name).Succeed()
	mustSay(t, reboot("--cancel", "--all").Succeed(), "Cancelled the request on "+next.Name+".")
	lab.Wait(t, "the pauses and the request to go", func() bool {
		return !annotated(lost, "bowout.dev/fleet-paused") && !annotated(next, "bowout.dev/fleet-paused") &&
			!annotated(next, "bowout.dev/reboot-paused") && !annotated(next, requestKey)
	})

	mustSay(t, reboot("--watch").Succeed(), "No reboot is due")

	mustSay(t, reboot(next.Name, "--no-wait").Succeed(), "--watch")
	mustFail(t, reboot(next.Name, "--timeout", "1ms").Wait(), "stopped waiting", "the rollout goes on")
	rollout = reboot(next.Name, "--now")
	rollout.WaitOutput(next.Name + ": requested")
	next.Delete()
	mustFail(t, rollout.Wait(), "deleted")
}

func TestPlanFlagsAJobThatAnEvictionWouldFail(t *testing.T) {
	s := scene(t)
	s.Deploy(lab.Workload{Kind: lab.Job, Name: "import"})
	plan := func() lab.Result {
		return s.Node.Command(nil, "plan", "-l", "kubernetes.io/hostname="+s.Node.Name, "--fail-on=loses-data").Wait()
	}
	if done := plan(); done.Code != 0 {
		t.Errorf("with retries left: %+v", done)
	}
	s.Kubectl(t, "-n", s.Namespace, "patch", "job", "import", "-p", `{"spec":{"backoffLimit":0}}`)
	mustSay(t, oneLine(plan().Output), "Job "+s.Namespace+"/import", "fail the Job for good")
}

// The mark pauses every node, so this test runs alone.
func TestAnUninstallTakesThePausesOffItsNode(t *testing.T) {
	s := shared.Scene(t)
	s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/fleet-paused":"true","bowout.dev/reboot-paused":"","bowout.dev/parked":"{}","bowout.dev/reboot-request":"{}"}}}`)
	s.Node.Command(lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet())}, "restore", "--uninstall").Succeed()
	if left := s.Kubectl(t, "get", "node", s.Node.Name, "-o=jsonpath={.metadata.annotations}"); strings.Contains(left, "bowout.dev/") {
		t.Errorf("the Node still has %s", left)
	}
}
