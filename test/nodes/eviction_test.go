//go:build lab

package nodes

import (
	"fmt"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// stopTime is how long most pods take to stop: long enough for a wrong order to show.
const stopTime = time.Second

func logShipper() lab.Workload {
	return lab.Workload{Kind: lab.DaemonSet, Name: "logs", Role: lab.Shipper, Stop: stopTime}
}

func cniAgent() lab.Workload {
	return lab.Workload{Kind: lab.DaemonSet, Name: "cni", Role: lab.Network, Stop: stopTime, EveryNode: true}
}

func overrunningApp() lab.Workload {
	return lab.Workload{Name: "overrun", Stop: lab.Never, Grace: 3 * time.Second}
}

// Promises 2 to 6, with an API server and somewhere to go.
func aRebootMovesTheWorkloadsAndStopsTheRestInOrder(t *testing.T, s *lab.RealScene) {
	s.Boot()
	cni := s.Deploy(cniAgent()).On(s.Node)
	pods := s.DeployAll(
		// A kubelet can take 2 s to begin a stop, and a quicker start would hide a broken budget.
		lab.Workload{Name: "web", Replicas: 2, PreStop: lab.ExecHook(time.Second), Start: 4 * time.Second, Stop: stopTime},
		overrunningApp(),
		lab.Workload{Name: "dns", Stop: stopTime, PriorityClass: "system-cluster-critical"},
		logShipper(),
		lab.Workload{Kind: lab.DaemonSet, Name: "disks", Role: lab.Idle, Stop: stopTime, PriorityClass: "system-node-critical"},
		lab.Workload{Name: "elsewhere", On: s.Spare},
	)
	s.Protect(lab.Budget{Name: "web", App: "web", MaxUnavailable: 1})
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"theirs"}}}`, lab.BalancerLabel))

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 2*lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	seen, spare := s.Witnessed(start).On(s.Node), s.Witnessed(start).On(s.Spare)

	// Promise 2.
	for _, pod := range pods["web"] {
		seen.OfPod(pod).AssertSequence(t, "web prestop", "web prestop-done", "web sigterm", "web exit")
	}
	seen.AssertSequence(t, "web exit", "dns sigterm", "dns exit", "logs sigterm", "logs exit",
		"disks sigterm", "disks exit", "cni sigterm", "cni exit")
	assertShipped(t, seen, pods["web"], pods["dns"])

	// Promise 3.
	if hooks, replacements := seen.Of("web", record.PreStop), spare.Of("web", record.Ready); len(replacements) == 0 || hooks[1].At.Before(replacements[0].At) {
		t.Error("under a budget of one, the second pod began to stop before the first had been replaced")
	}

	// Promise 4.
	if signals := spare.Where(func(r record.Record) bool { return r.Event == record.SIGTERM }); len(signals) > 0 {
		t.Errorf("pods of another node were stopped:\n%s", signals)
	}
	lab.AssertUntouched(t, pods["elsewhere"], cni)

	// Promise 5.
	s.Boot()
	assertBack(t, s, start, cni)
	s.WaitWitnessed(start, "logs", record.Ready)
	lab.Wait(t, "the record and the cordon to go", func() bool { return !s.Node.Cordoned() && !s.Node.State().Has(lab.RecordAnnotation) })
	if state := s.Node.State(); len(state.Marks()) != 1 || state.Labels[lab.BalancerLabel] != "theirs" {
		t.Errorf("only someone else's label should be left: %v, with the labels %v", state.Marks(), state.Labels)
	}

	// Promise 6.
	r := lastReport(t, s.Host)
	r.assertAgrees(t, seen, "eviction", pods["web"], pods["overrun"], pods["dns"], pods["logs"], pods["disks"])
	r.assertAgrees(t, seen, "in-place", cni)
	lab.AssertFinalStatus(t, pods["web"], pods["overrun"])
}

func assertShipped(t *testing.T, seen lab.Records, groups ...lab.Pods) {
	t.Helper()
	for _, pods := range groups {
		for _, pod := range pods {
			if !lab.HasLine(seen.Of("logs", record.Shipped).String(), record.LastLine(pod.Name)) {
				t.Errorf("the last line of %s was not shipped", pod.Name)
			}
		}
	}
}

// assertBack waits for the very same pods to start again.
func assertBack(t *testing.T, s *lab.RealScene, since time.Time, groups ...lab.Pods) {
	t.Helper()
	for _, pods := range groups {
		for _, pod := range pods {
			lab.WaitUpTo(t, 2*lab.Patience, pod.Name+" to start again", func() bool {
				lab.AssertUntouched(t, lab.Pods{pod})
				return len(s.Witnessed(since).OfPod(pod).Of(pod.App, record.Ready)) > 0
			})
		}
	}
}
