//go:build lab

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

func listenOnAnyPort(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// awaitPage waits until an agent's page holds every one of the lines.
func awaitPage(t *testing.T, address, path string, lines ...string) {
	t.Helper()
	lab.Wait(t, fmt.Sprintf("%s to say %q", path, lines), func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains("\n"+string(body), "\n"+line) })
	})
}

func awaitEvent(t *testing.T, s *lab.Scene, object, reason string, words ...string) {
	t.Helper()
	lab.Wait(t, "the Event "+reason+" on "+object, func() bool {
		events, err := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + object + ",reason=" + reason})
		return err == nil && len(events.Items) == 1 && lab.HasLine(events.Items[0].Message, words...)
	})
}

func TestARebootLeavesATraceEverywhereThatAnOperatorLooks(t *testing.T) {
	s := scene(t)
	db, web, shipper := deployDBWithClosedBudget(s), s.Deploy(webApp(2)), s.Deploy(logShipper())
	stuck := s.Deploy(lab.Workload{Name: "stuck", Stop: lab.Never, Grace: time.Hour})
	var mu sync.Mutex
	var calls string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		calls += string(body) + "\n"
	}))
	defer hook.Close()
	port := listenOnAnyPort(t)
	address := port.Addr().String()
	h := bootNode(s, lab.Settings{"window": "14s", "metrics-address": address, "webhook-url": hook.URL + "/s3cret"})

	h.WaitJournal("address already in use")
	port.Close()
	awaitPage(t, address, "/readyz", "ok")
	awaitPage(t, address, "/metrics", "bowout_protected 1", "bowout_lock_held 1", "bowout_effective_window_seconds 14")
	lab.Wait(t, "the condition", func() bool { return s.Node.State().Condition("ShutdownProtected").Status == corev1.ConditionTrue })

	h.Reboot()
	awaitPage(t, address, "/metrics", `bowout_phase{phase="draining"} 1`, `bowout_pods_refused_total{answer="budget-closed"} 1`, "bowout_cordoned_since_timestamp_seconds 1")
	lab.Wait(t, "the condition", func() bool { return s.Node.State().Condition("DrainInProgress").Status == corev1.ConditionTrue })
	mustSay(t, oneLine(s.Node.CLI("status").Stdout), "draining since", "Deadline")
	h.WaitDown()
	lab.AssertClean(t, shipper)
	if grace := stuck[0].History().Grace; grace < time.Second || grace > 14*time.Second {
		t.Errorf("the first eviction carried a grace of %s in a window of 14s", grace)
	}
	mustSay(t, h.Journal(), stuck[0].Name, "unconfirmed")
	lab.Wait(t, "the last conditions", func() bool { return s.Node.State().Condition("Drained").Reason == "DeadlineReached" })
	awaitEvent(t, s, s.Node.Name, "DrainStarted", "shutdown")
	awaitEvent(t, s, db[0].Name, "BudgetOverridden", "db-budget")
	awaitEvent(t, s, s.Node.Name, "DrainFinished", stuck[0].Name)

	h.Boot()
	awaitRestore(t, s.Node)
	awaitEvent(t, s, s.Node.Name, "NodeRestored")
	awaitPage(t, address, "/metrics", `bowout_last_drain_outcome{outcome="deadline"} 1`, "bowout_last_drain_overridden_pods 1", "bowout_previous_shutdown_missed 0")
	lab.Wait(t, "the report of the restore", func() bool { return strings.Contains(h.Must("bowout", "report"), "Restored") })
	report := h.Must("bowout", "report")
	for _, pod := range slices.Concat(db, web, shipper, stuck) {
		mustSay(t, report, pod.Name)
	}
	mustSay(t, oneLine(report), "ran out of time", "overridden:", "db-budget", "unconfirmed:")
	lab.Wait(t, "three calls to the webhook", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return lab.HasLine(calls, `"started"`, s.Node.Name) && lab.HasLine(calls, `"finished"`, `"deadline"`) && lab.HasLine(calls, `"restored"`)
	})
	mustNotSay(t, h.Journal(), "s3cret")
	mustSay(t, h.Must("journalctl", "--no-pager", "BOWOUT_EVENT=restored"), "back in service")
}

func TestAPowerCutIsReportedAsMissedInEveryWay(t *testing.T) {
	s := scene(t)
	port := listenOnAnyPort(t)
	port.Close()
	h := bootNode(s, lab.Settings{"metrics-address": port.Addr().String()})
	lab.Wait(t, "the boot marker", func() bool { return h.Run("test", "-e", "/var/lib/bowout/boot.json").Code == 0 })
	h.CutPower()
	h.Boot()
	h.WaitJournal("missed")
	awaitEvent(t, s, s.Node.Name, "ShutdownMissed")
	awaitPage(t, port.Addr().String(), "/metrics", "bowout_previous_shutdown_missed 1")
	lines, _ := findings(t, h)
	mustSay(t, lines, "warning last-shutdown")
}

func TestAnAgentWithNoLockIsNotReadyAndItsLogCannotBeForged(t *testing.T) {
	s := scene(t)
	port := listenOnAnyPort(t)
	port.Close()
	web := s.Deploy(webApp(1))
	proxy := s.Proxy()
	refusal := proxy.Answer(lab.Evictions(web[0].Name), lab.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "no\x1b[2J\nforged line"))
	agent := s.Node.StartAgent(lab.Settings{"metrics-address": port.Addr().String(), "api-server": proxy.URL, "conditions": "Broken", "condition-slots": "50"})
	awaitPage(t, port.Addr().String(), "/readyz", "not protected: ")
	awaitPage(t, port.Addr().String(), "/metrics", "bowout_lock_held 0", "bowout_api_server_reachable 1")
	lab.Wait(t, "the condition", func() bool { return s.Node.State().Condition("ShutdownProtected").Reason == "NoLock" })

	s.Node.SetCondition("Broken", corev1.ConditionTrue)
	agent.WaitOutput(`no\x1b[2J\nforged line`)
	refusal.Remove()
	s.Node.SetCondition("Broken", corev1.ConditionFalse)
	awaitRestore(t, s.Node)
}
