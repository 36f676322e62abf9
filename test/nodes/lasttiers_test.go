//go:build lab

package nodes

import (
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestWithNoSealPolicyNoDaemonSetPodStartsOnTheDyingNode(t *testing.T) {
	s := scene(t, 1)
	if policies := s.Kubectl(t, "get", "validatingadmissionpolicies", "--output=name"); lab.HasLine(policies, "bowout") {
		t.Fatalf("the cluster has a policy of bowout's, so this test shows nothing: %s", policies)
	}
	s.Boot()
	pods := s.DeployAll(
		lab.Workload{Name: "web"},
		lab.Workload{Kind: lab.DaemonSet, Name: "logs", PreStop: lab.ExecHook(time.Second), Stop: 2 * time.Second},
		// While it stops, a kubelet would have the time to start a replacement for the tier before.
		lab.Workload{Kind: lab.DaemonSet, Name: "disks", Stop: 6 * time.Second, PriorityClass: "system-node-critical"},
	)
	daemons := slices.Concat(pods["logs"], pods["disks"])

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	if started := seen.Where(func(r record.Record) bool { return r.Event == record.Ready }); len(started) > 0 {
		t.Fatalf("pods started during the shutdown:\n%s", started)
	}
	seen.AssertSequence(t, "web exit", "logs prestop", "logs prestop-done", "logs sigterm", "logs exit", "disks sigterm", "disks exit")
	assertEvicted(t, daemons)
	for _, pod := range daemons {
		// The host is down, so only a delete that was sent in time can remove it.
		lab.Wait(t, "the object of "+pod.Name+" to go", pod.Gone)
		if history := pod.History(); history.Gone.Before(history.Exited) {
			t.Errorf("the object of %s went %s before its exit", pod.Name, history.Exited.Sub(history.Gone))
		}
	}

	s.Boot()
	s.WaitWitnessed(start, "logs", record.Ready)
	s.WaitWitnessed(start, "disks", record.Ready)
}

func TestWhereTheAPIConnectionDiesWithTheKubeletAShutdownIsNoOutage(t *testing.T) {
	s := scene(t, 1)
	// Whatever is waited for in vain would hold the host for longer than the test waits.
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	s.Host.RunLikeK3s()
	pods := s.DeployAll(
		cniAgent(),
		lab.Workload{Name: "web", PreStop: lab.ExecHook(time.Second), Stop: stopTime},
		lab.Workload{Kind: lab.BarePod, Name: "notebook", Stop: stopTime},
		// It outlasts the 10 s after which a silent API server is lost.
		lab.Workload{Kind: lab.DaemonSet, Name: "logs", Stop: 11 * time.Second},
		lab.Workload{Kind: lab.DaemonSet, Name: "disks", Stop: stopTime, PriorityClass: "system-node-critical"},
	)

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 11*time.Second+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	seen := s.Witnessed(start)
	for _, outage := range []string{"API server is lost", "API server is unreachable", "API server does not answer"} {
		if lab.HasLine(s.Host.JournalSince(start, "bowout"), outage) {
			t.Errorf("the log of the shutdown says %q", outage)
		}
	}
	assertEvicted(t, pods["web"])
	lab.AssertUntouched(t, pods["notebook"], pods["cni"])
	seen.AssertSequence(t, "web prestop-done", "web sigterm", "web exit", "notebook sigterm", "notebook exit",
		"logs sigterm", "logs exit", "disks sigterm", "disks exit", "cni sigterm", "cni exit")

	s.Boot()
	r := lastReport(t, s.Host)
	if r.Outcome != "drained" {
		t.Errorf("the outcome is %q", r.Outcome)
	}
	if lab.HasLine(r.InPlace, "lost") {
		t.Errorf("the report says that pods stopped in place because %s", r.InPlace)
	}
	assertBack(t, s, start, pods["notebook"], pods["cni"])
	s.WaitWitnessed(start, "logs", record.Ready)
	lab.Wait(t, "the node to be in service", s.Node.Restored)
}
