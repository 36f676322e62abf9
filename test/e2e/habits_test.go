//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

const agentAnnotation = "bowout.dev/agent"

func TestADrainFromAnywhereGoesByWhatTheNodesAgentPublishes(t *testing.T) {
	s := scene(t)
	web, db := s.Deploy(webApp(1)), s.Deploy(lab.Workload{Name: "db"})
	p := s.Proxy()
	agent := s.Node.StartAgent(lab.Settings{
		"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet()), "tier-rules": "skip:*:app=db", "webhook-url": p.URL + "/s3cret",
	})
	state := s.Node.First("the settings", func(n lab.NodeState) bool { return n.Annotations[agentAnnotation] != "" })
	mustNotSay(t, state.Annotations[agentAnnotation], "s3cret", "kubeconfig")

	mustSay(t, s.Node.Command(nil, "drain").Succeed(), "that the node's agent")
	mustBeEvicted(t, web)
	lab.AssertUntouched(t, db)

	// A Node that registers anew has no annotations.
	s.Node.Delete()
	s.Node.Register()
	s.Node.First("the settings on the new Node", func(n lab.NodeState) bool { return n.UID != state.UID && n.Annotations[agentAnnotation] != "" })

	agent.Kill()
	s.Node.Command(nil, "restore", "--uninstall").Succeed()
	lab.Wait(t, "the annotation to go", func() bool { return s.Node.State().Annotations[agentAnnotation] == "" })
}

func TestTheChartsPolicyLetsAPodsTokenPublishTheSettings(t *testing.T) {
	s := scene(t)
	installChart(t, s)
	_, token := podAndToken(t, s, agentPod(t, s, s.Namespace))
	id := lab.Identity{Token: token}
	lab.Wait(t, "the policy to take effect", func() bool {
		return lab.HasLine(fmt.Sprint(callAs(t, s, id).patch(s.Spare, `{"spec":{"unschedulable":true}}`)), "own Node")
	})

	s.Node.StartAgent(lab.Settings{"kubeconfig": s.WriteFile("pod.conf", s.Kubeconfig(t, s.Server, id))})
	s.Node.First("the settings", func(n lab.NodeState) bool { return n.Annotations[agentAnnotation] != "" })
}

func TestANodeThatHasNoRoomForTheSettingsStillGetsItsConditions(t *testing.T) {
	s := scene(t)
	s.Node.Patch(`{"metadata":{"annotations":{"padding":"` + strings.Repeat("x", 256<<10-200) + `"}}}`)

	s.Node.StartAgent(nil).WaitOutput("could not publish the settings")
	s.Node.First("the conditions", func(n lab.NodeState) bool { return n.Condition("ShutdownProtected").Status != "" })
	mustSay(t, s.Node.Command(nil, "drain", "--dry-run").Succeed(), "own settings")
}

func TestNodesThatASelectorPicksAreDrainedInTurnUntilOneFails(t *testing.T) {
	s := scene(t)
	nodes := []*lab.Node{s.AddNode("a." + s.Node.Name), s.AddNode("b." + s.Node.Name), s.AddNode("c." + s.Node.Name)}
	for _, n := range nodes {
		n.Patch(`{"metadata":{"labels":{"pool":"` + s.Node.Name + `"}}}`)
	}
	bare := barePod()
	bare.On = nodes[1]
	web, kept := s.Deploy(lab.Workload{Name: "web", On: nodes[0], Pinned: true}), s.Deploy(bare)

	result := s.Node.CLI("drain", "-l", "pool="+s.Node.Name, "--chunk-size=2", "--ignore-daemonsets", "--grace-period=7")
	mustFail(t, result, "still out of service: "+nodes[0].Name)
	mustSay(t, result.Output, "Not touched: "+nodes[2].Name)
	mustBeEvicted(t, web)
	lab.AssertUntouched(t, kept)
	lab.Wait(t, "the first node's cordon", nodes[0].Cordoned)
	if grace := web[0].History().Grace; grace != 7*time.Second || nodes[1].Cordoned() || nodes[2].Cordoned() || s.Node.Cordoned() {
		t.Errorf("the grace was %s, or another node is cordoned", grace)
	}
}

func TestADryRunOnTheServerFindsAClosedBudgetAndChangesNothing(t *testing.T) {
	s := scene(t)
	db, web := deployDBWithClosedBudget(s), s.Deploy(webApp(1))

	mustFail(t, s.Node.CLI("drain", "--dry-run=server"), db[0].Name, "db-budget")
	mustSay(t, s.Node.Command(nil, "drain", "--dry-run=server", "--disable-eviction", "--remove").Succeed(), "would delete", web[0].Name)
	disrupted := func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }
	lab.Consistently(t, quietPeriod, "nothing changes", func() bool {
		return db.Untouched() && web.Untouched() && s.Node.Restored() && !s.Node.State().Deleted &&
			!slices.ContainsFunc(web[0].History().Status.Conditions, disrupted)
	})
}

func TestADrainThatSkipsTheWaitNamesThePodsThatItDidNotSeeStop(t *testing.T) {
	s := scene(t)
	web, other := s.Deploy(webApp(1)), s.Deploy(lab.Workload{Name: "other"})
	s.Node.SetPower(false)

	output := s.Node.Command(nil, "drain", "--pod-selector=app=web", "--grace-period=0", "--skip-wait-for-delete-timeout=1").Succeed()
	_, unconfirmed, _ := strings.Cut(output, "not seen to stop")
	mustSay(t, unconfirmed, web[0].Name)
	lab.AssertUntouched(t, other)
}

func TestKubectlCompletesNodeNamesForThePlugin(t *testing.T) {
	s := scene(t)
	kubeconfig := s.WriteFile("operator.conf", s.Kubeconfig(t, s.Server, s.Node.Operator()))
	dir := filepath.Dir(kubeconfig)
	for _, name := range []string{"kubectl-bowout", "kubectl_complete-bowout"} {
		lab.Must(t, os.Symlink(s.Env.Binary, filepath.Join(dir, name)))
	}
	env := []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + kubeconfig}
	mustSay(t, lab.Spawn(t, env, filepath.Join(s.Env.Kube, "kubectl"), "__complete", "bowout", "drain", "").Succeed(), s.Node.Name)
}
