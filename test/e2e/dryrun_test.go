//go:build lab

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/cloudmock"
	"bowout/test/lab"
)

const logindDropIn = "/run/systemd/logind.conf.d/zz-bowout.conf"

// bootObserved boots a host whose agent has dry-run on, and so takes no lock to wait for.
func bootObserved(t *testing.T, h *lab.Host) {
	t.Helper()
	h.PowerOn()
	h.Node.ReportReady(h.BootID)
	waitUnitStatus(t, h, "observed, not protected")
}

func assertHostUntouched(t *testing.T, h *lab.Host) {
	t.Helper()
	lab.Wait(t, "the host to have no lock, no raised limit and no order", func() bool {
		return !h.Locked() && h.InhibitDelay() == 5*time.Second && h.Run("test", "-e", logindDropIn).Code != 0 &&
			h.Must("systemctl", "list-units", "--no-legend", "bowout-order-*") == ""
	})
}

// assertOnlyReported fails if bowout wrote anything but the Node's status and Events.
func assertOnlyReported(t *testing.T, node *lab.Node) {
	t.Helper()
	for _, r := range node.Requests() {
		question := strings.HasSuffix(r.Resource, "reviews") // it is created, but never stored
		if r.IsWrite() && r.Resource+"/"+r.Subresource != "nodes/status" && r.Resource != "events" && !question {
			t.Errorf("a dry run sent %s %s", r.Verb, r.URI)
		}
	}
}

func TestADryRunChangesNothingAndLeavesAReportOfEachKindOfShutdown(t *testing.T) {
	onSystemd(t, []int{247, 257}, func(t *testing.T, s *lab.Scene, h *lab.Host) {
		pods := slices.Concat(s.Deploy(webApp(2)), s.Deploy(logShipper()))
		h.Configure(lab.Settings{"dry-run": "true"})
		bootObserved(t, h)
		assertHostUntouched(t, h)
		for says, command := range map[string][]string{
			"evict with 30s of grace":      {"systemctl", "reboot"},
			"shutdown (bypassing logind)":  {"systemctl", "start", "reboot.target"},
			"bowout poweroff asked for it": {"bowout", "poweroff"},
		} {
			h.Run(command...)
			h.WaitDown()
			bootObserved(t, h)
			mustSay(t, oneLine(h.Must("bowout", "report")), "DRY RUN", says, pods[0].Name, pods[1].Name, pods[2].Name)
		}
		mustSay(t, h.Journal(), "dry run", pods[2].Name, "would evict it")
		mustNotSay(t, h.Journal(), "missed")
		lab.AssertUntouched(t, pods)
		assertOnlyReported(t, s.Node)
	})
}

func TestEveryViewCallsADryRunObservedAndItsCausesDrainNothing(t *testing.T) {
	s := scene(t)
	db := deployDBWithClosedBudget(s)
	port := listenOnAnyPort(t)
	port.Close()
	address := port.Addr().String()
	mock, settings := metadata(t, "azure")
	h := s.Node.Host(257)
	h.UseCredentials(s.Node.Operator())
	h.Configure(settings)
	h.Configure(lab.Settings{"dry-run": "true", "metrics-address": address, "conditions": deadlock, "reboots": "when-needed", "window": "50s"})
	bootObserved(t, h)

	awaitPage(t, address, "/readyz", "ok")
	awaitPage(t, address, "/metrics", "bowout_observed 1", "bowout_protected 0")
	lab.Wait(t, "the condition", func() bool { return s.Node.State().Condition("ShutdownProtected").Reason == "DryRun" })
	mustSay(t, s.Node.CLI("status").Stdout, "Protection", "observed")
	mustSay(t, s.Node.CLI("status", "--all").Stdout, s.Node.Name, "observed")
	mustSay(t, oneLine(s.Node.CLI("plan").Stdout), "observed, not protected", "49s at most", "the node's agent")
	if check := h.Run("bowout", "check"); check.Code != 1 || !lab.HasLine(check.Stdout, "observed, NOT protected: dry-run is on.") {
		t.Errorf("check exited with %d:\n%s", check.Code, check.Output)
	}

	awaitReport := func(cause string) {
		lab.Wait(t, "a report for "+cause, func() bool {
			return lab.HasLine(oneLine(h.Run("bowout", "report").Stdout), "DRY RUN", cause, db[0].Name, "db-budget can never open")
		})
	}
	s.Node.SetCondition(deadlock, corev1.ConditionTrue)
	awaitReport(deadlock)
	awaitEvent(t, s, s.Node.Name, "DryRun", deadlock, "would stop 1 pod")
	mock.Set(cloudmock.AzureEvents, cloudmock.AzureList(cloudmock.AzureEvent("e", "Redeploy", time.Now().Add(10*time.Minute), cloudmock.VM)))
	awaitReport("Redeploy")
	h.Must("touch", "/run/reboot-required")
	awaitReport("/run/reboot-required")

	if told := mock.Acknowledged(); len(told) > 0 {
		t.Errorf("it told the cloud to go ahead with %q", told)
	}
	assertOnlyReported(t, s.Node)
}

func TestAFleetPlanFindsWhatThePlanOfEachNodeDoes(t *testing.T) {
	s := scene(t)
	deployDBWithClosedBudget(s)
	s.DeployAll(webApp(2), barePod(), lab.Workload{Name: "slow", Grace: time.Hour, On: s.Spare})
	s.Apply(t, `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web","namespace":"`+s.Namespace+`"},"spec":{"selector":{"app":"web"},"ports":[{"port":80}]}}`)
	for _, node := range []*lab.Node{s.Node, s.Spare} {
		node.Patch(`{"metadata":{"labels":{"fleet":"` + s.Namespace + `"}}}`)
	}
	// From afar a plan cannot tell that these hosts have no kubelet to pause.
	result := s.Node.Command(lab.Settings{"handover": "0s"}, "plan", "-l", "fleet="+s.Namespace, "--fail-on=any", "-o", "json").Wait()
	var fleet struct {
		Workloads []struct {
			Kind, Name string
			Findings   []struct{ Code, Text string }
		}
	}
	lab.Must(t, json.Unmarshal([]byte(result.Stdout), &fleet))
	var found, texts []string
	for _, w := range fleet.Workloads {
		for _, f := range w.Findings {
			found, texts = append(found, w.Kind+" "+w.Name+" "+f.Code), append(texts, f.Text)
		}
	}
	want := []string{"Deployment db budget-never-opens", "Deployment slow grace-cut", "Deployment web no-other-replica"}
	if !slices.Equal(found, want) || result.Code != 4 {
		t.Errorf("exit %d with %q, want 4 with %q", result.Code, found, want)
	}
	lab.Wait(t, "the nodes' own plans to say the same", func() bool {
		return lab.HasLine(oneLine(s.Node.CLI("plan").Stdout+s.Spare.CLI("plan").Stdout), texts...)
	})
	if none := s.Node.CLI("plan", "-l", "fleet=none"); none.Code != 1 || !lab.HasLine(none.Stderr, "no Node matches") {
		t.Errorf("exit %d: %s", none.Code, none.Output)
	}
}
