//go:build lab

package e2e

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// stopTime is how long most pods take to stop: long enough for a wrong order to show.
const stopTime = 500 * time.Millisecond

// quietPeriod is how long a test watches for something that must not happen.
const quietPeriod = 2 * time.Second

func webApp(replicas int) lab.Workload {
	return lab.Workload{Name: "web", Replicas: replicas, Stop: stopTime}
}

func logShipper() lab.Workload {
	return lab.Workload{Kind: lab.DaemonSet, Name: "shipper", Stop: stopTime}
}

func csiPlugin() lab.Workload {
	return lab.Workload{
		Kind: lab.DaemonSet, Name: "disks", Stop: stopTime,
		PriorityClass: "system-node-critical", HostNetwork: true, HostPath: "/var/lib/kubelet/plugins_registry",
	}
}

func cniPlugin() lab.Workload {
	return lab.Workload{
		Kind: lab.DaemonSet, Name: "wires", Stop: stopTime,
		PriorityClass: "system-node-critical", HostNetwork: true, HostPath: "/etc/cni/net.d",
	}
}

// deployDBWithClosedBudget deploys one pod under the budget "db-budget", which lets it go only if it is deleted.
func deployDBWithClosedBudget(s *lab.Scene) lab.Pods {
	db := s.Deploy(lab.Workload{Name: "db", Stop: stopTime, Grace: 4 * time.Second})
	s.Protect(lab.Budget{Name: "db-budget", App: "db", MinAvailable: 1})
	return db
}

// hostFor returns the node's host, switched off. Its logind would wait for longer
// than any test does, so a host that goes down was released by bowout.
func hostFor(node *lab.Node, settings lab.Settings) *lab.Host {
	h := node.Host(257)
	h.Write("/etc/systemd/logind.conf.d/10-long.conf", "[Login]\nInhibitDelayMaxSec=600\n")
	h.Configure(settings)
	return h
}

// bootNode boots the scene's host, where bowout has only the kubelet's credentials.
func bootNode(s *lab.Scene, settings lab.Settings) *lab.Host {
	h := hostFor(s.Node, settings)
	h.Boot()
	h.WaitJournal("is protected")
	return h
}

// bootNodeAsOperator is bootNode with credentials that may do anything, such as taint.
func bootNodeAsOperator(s *lab.Scene, settings lab.Settings) *lab.Host {
	h := hostFor(s.Node, settings)
	h.UseCredentials(s.Node.Operator())
	h.Boot()
	h.WaitJournal("is protected")
	return h
}

// rebootNode waits for a reboot to take the host down, and returns when it was asked for.
func rebootNode(h *lab.Host) time.Time {
	start := h.Reboot()
	h.WaitDown()
	return start
}

func awaitRestore(t *testing.T, node *lab.Node) {
	t.Helper()
	lab.Wait(t, node.Name+" to be uncordoned and unmarked", node.Restored)
}

func mustSay(t *testing.T, text string, words ...string) {
	t.Helper()
	if !lab.HasLine(text, words...) {
		t.Errorf("no line has %q in:\n%s", words, text)
	}
}

func mustNotSay(t *testing.T, text string, words ...string) {
	t.Helper()
	if lab.HasLine(text, words...) {
		t.Errorf("a line has %q in:\n%s", words, text)
	}
}

// writesTo returns bowout's evictions and deletes of pods whose names start with a prefix.
func writesTo(node *lab.Node, prefix string) (writes []lab.Request) {
	for _, r := range node.Requests() {
		if r.IsWrite() && r.Resource == "pods" && strings.HasPrefix(r.Name, prefix) {
			writes = append(writes, r)
		}
	}
	return writes
}

func awaitRefusal(t *testing.T, node *lab.Node, pod *lab.Pod) {
	t.Helper()
	lab.Wait(t, "an eviction of "+pod.Name, func() bool { return len(writesTo(node, pod.Name)) > 0 })
	lab.AssertUntouched(t, lab.Pods{pod})
}

// mustBeOverridden checks that a pod was stopped cleanly by a delete, after an eviction had been tried.
func mustBeOverridden(t *testing.T, node *lab.Node, pod *lab.Pod) {
	t.Helper()
	lab.AssertClean(t, lab.Pods{pod})
	writes := writesTo(node, pod.Name)
	if pod.History().Evicted || len(writes) < 2 || writes[0].Subresource != "eviction" {
		t.Errorf("%s should have been deleted after a refused eviction, but got %+v", pod.Name, writes)
	}
}

func mustBeEvicted(t *testing.T, groups ...lab.Pods) {
	t.Helper()
	lab.AssertClean(t, groups...)
	for _, pods := range groups {
		for _, pod := range pods {
			if !pod.History().Evicted {
				t.Errorf("%s was deleted, although it could be evicted", pod.Name)
			}
		}
	}
}

// removePod deletes a pod's object at once, as `kubectl delete --force` does.
func removePod(t *testing.T, s *lab.Scene, pod *lab.Pod) {
	t.Helper()
	lab.Must(t, s.Client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
}
