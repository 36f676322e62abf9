//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

// findings runs bowout check on a host, and returns one line for each finding and the exit code.
func findings(t *testing.T, h *lab.Host, args ...string) (lines string, code int) {
	t.Helper()
	result := h.Run(append([]string{"bowout", "check", "--cloud=none", "-o", "json"}, args...)...)
	var parsed struct {
		Findings []struct{ Check, Level, Text, Fix string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &parsed); err != nil {
		t.Fatalf("check printed no JSON: %v\n%s", err, result.Output)
	}
	var text strings.Builder
	for _, f := range parsed.Findings {
		fmt.Fprintf(&text, "%s %s: %s => %s\n", f.Level, f.Check, f.Text, f.Fix)
	}
	return text.String(), result.Code
}

// oneLine is a command's output as one line.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestCheckPassesWithNoSettingsAndFailsOnceTheAgentIsStopped(t *testing.T) {
	s := scene(t)
	s.Deploy(webApp(1))
	h := s.Node.Host(257)
	h.Boot()

	lines, code := findings(t, h)
	if code != 0 || strings.Contains(lines, "warning ") {
		t.Errorf("exit %d on a healthy host:\n%s", code, lines)
	}
	mustSay(t, lines, "ok limit", "zz-bowout.conf")
	mustSay(t, lines, "ok node", s.Node.Name, lab.KubeletKubeconfig)
	mustSay(t, lines, "ok bypass", "systemd 257")
	mustSay(t, lines, "note seal", "bowout manifest")
	mustSay(t, lines, "note permissions", "poddisruptionbudgets")
	mustSay(t, h.Must("bowout", "check", "--cloud=none"), "This host is protected.")
	lines, _ = findings(t, h, "--conditions=KernelDeadlock")
	mustSay(t, lines, "warning permissions", "all nodes", "never cause a drain")

	h.Must("systemctl", "stop", "bowout")
	if lines, code = findings(t, h); code != 1 {
		t.Errorf("exit %d with the agent stopped", code)
	}
	mustSay(t, lines, "failed agent", "systemctl enable --now bowout")
	lab.Wait(t, "the Node to say so", func() bool { return s.Node.State().Condition("ShutdownProtected").Reason == "AgentStopped" })
	mustSay(t, oneLine(s.Node.CLI("status").Stdout), "unprotected since", "bowout was stopped")
}

func TestCheckFailsWhenTheAgentHoldsItsLockAndCannotDrain(t *testing.T) {
	s := scene(t)
	h := hostFor(s.Node, lab.Settings{"kubeconfig": "/etc/no-such.conf"})
	h.PowerOn()
	h.WaitJournal("unprotected")
	lines, code := findings(t, h)
	if code != 1 {
		t.Errorf("exit %d, although only check itself can reach the cluster", code)
	}
	mustSay(t, lines, "failed agent", "/etc/no-such.conf")
	mustSay(t, lines, "ok permissions")
	mustSay(t, lines, "warning node", "another boot ID")
}

func TestCheckAndPlanKnowWhatWeakensTheHost(t *testing.T) {
	s := scene(t)
	const vendor = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"
	s.Deploy(lab.Workload{Name: "slow", Grace: time.Minute})
	h := s.Node.Host(247)
	h.Write(vendor, limitSetting("30"))
	h.Write("/etc/systemd/logind.conf.d/99-mine.conf", limitSetting("180"))
	h.Configure(lab.Settings{"manage-logind": "false", "window": "3m"})
	h.Boot()
	holdDelayLock(t, h, "kubelet")

	lines, code := findings(t, h)
	if code != 0 {
		t.Errorf("exit %d for warnings", code)
	}
	mustSay(t, lines, "warning limit", "30s", vendor, "window is 3m")
	mustSay(t, lines, "warning kubelet", "shutdownGracePeriod")
	mustSay(t, lines, "warning pods", "grace", "slow-")
	mustSay(t, lines, "bypass", "root's reboot")

	lab.Wait(t, "the Node to tell of the kubelet", func() bool {
		return s.Node.State().Condition("ShutdownProtected").Reason == "LockSharedWithKubelet"
	})
	mustSay(t, oneLine(s.Node.CLI("plan").Stdout), "for 29s at most", "order cannot be promised")
}

func TestCheckAndPlanNameBudgetsAndLossesAndWriteNothing(t *testing.T) {
	s := scene(t)
	db := deployDBWithClosedBudget(s)
	both := s.Deploy(lab.Workload{Name: "both"})
	s.Protect(lab.Budget{Name: "first", App: "both", MaxUnavailable: 1})
	s.Protect(lab.Budget{Name: "second", App: "both", MaxUnavailable: 1})
	s.Deploy(lab.Workload{Name: "crashing", Replicas: 2, Unready: true})
	s.Protect(lab.Budget{Name: "crashing", App: "crashing", MaxUnavailable: 1})
	bare, scratch := s.Deploy(barePod()), s.Deploy(emptyDirApp())
	mirror := s.Deploy(lab.Workload{Kind: lab.BarePod, Name: "static", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "1"}})
	pods := slices.Concat(db, both, bare, scratch, mirror, s.Deploy(logShipper()))

	plan := s.Node.Command(nil, "plan").Succeed()
	for _, pod := range pods {
		mustSay(t, plan, pod.Name)
	}
	mustSay(t, oneLine(plan), "db-budget can never open", "mirror of a static pod", "no agent reports this node as protected")
	kubelet := lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet())}
	mustSay(t, oneLine(s.Node.Command(kubelet, "plan").Succeed()), db[0].Name, "Blockers are not known")

	warnings := oneLine(s.Node.CLI("check").Stdout)
	for _, words := range [][]string{
		{"db-budget can never open"}, {"/first and", "/second select the same pods"}, {"unhealthyPodEvictionPolicy"},
		{"as in every rollout (" + s.Namespace + "/" + scratch[0].Name},
		{"the seal policy is not installed"}, {"system bus"},
	} {
		mustSay(t, warnings, words...)
	}
	mustNotSay(t, warnings, bare[0].Name)
	mustSay(t, oneLine(s.Node.CLI("plan", "--unmanaged-pods=evict").Stdout), "nothing recreates them ("+s.Namespace+"/"+bare[0].Name)
	for _, r := range s.Node.Requests() {
		if r.IsWrite() && !strings.HasSuffix(r.Resource, "reviews") {
			t.Errorf("a dry run wrote: %+v", r)
		}
	}
	lab.AssertUntouched(t, pods)
}

func TestPlanAgreesWithTheAPIServerThatNoBudgetProtectsAPendingPod(t *testing.T) {
	s := scene(t)
	s.Create(lab.Workload{Name: "db", Pinned: true, Start: time.Hour})
	var db lab.Pods
	lab.Wait(t, "the pod to be bound", func() bool {
		db = s.Pods("db").On(s.Node)
		return len(db) == 1
	})
	s.Protect(lab.Budget{Name: "db-budget", App: "db", MinAvailable: 1})

	plan := s.Node.Command(nil, "plan").Succeed()
	mustSay(t, plan, db[0].Name)
	mustNotSay(t, plan, "db-budget")
	s.Node.Command(nil, "drain").Succeed()
	if writes := writesTo(s.Node, db[0].Name); len(writes) != 1 || writes[0].Subresource != "eviction" {
		t.Errorf("one eviction should have done, but the pod got %+v", writes)
	}
}

func TestStatusFollowsAManualDrainAndShowsClusterTextAsText(t *testing.T) {
	s := scene(t)
	s.Deploy(webApp(1))
	s.Node.StartAgent(nil)
	s.Node.Command(nil, "drain").Succeed()
	lab.Wait(t, "the Drained condition", func() bool { return s.Node.State().Condition("Drained").Status == corev1.ConditionTrue })
	mustSay(t, oneLine(s.Node.CLI("status").Stdout), "drained since", "bowout drain", "Marks cordon")

	s.Spare.Patch(`{"status":{"conditions":[{"type":"ShutdownProtected","status":"False","message":"a\u001b[2J\nforged\u009b\u202e"}]}}`, "status")
	for _, format := range []string{"text", "json"} {
		all := s.Node.Command(nil, "status", "--all", "-o", format).Succeed()
		mustSay(t, all, s.Node.Name)
		mustSay(t, all, `[2J\nforged\u009b\u202e`)
	}
}
