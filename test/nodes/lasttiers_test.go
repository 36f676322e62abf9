//go:build lab

package nodes

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func TestAVolumeThatStaysMountedKeepsItsPodsObjectAndIsNamed(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"window": "20s"})
	s.Boot()
	s.Deploy(cniAgent())
	deployWithVolume(t, s, lab.Workload{Kind: lab.DaemonSet, Name: "archive", Grace: 4 * time.Second})
	archive := s.Pods("archive")[0]
	// A process of the host's keeps the mount busy.
	mount := fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~local-volume/%s", archive.UID, s.Namespace)
	s.Host.Must("systemd-run", "--service-type=exec", "sh", "-c", "cd "+mount+" && exec sleep infinity")

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 20*time.Second+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	s.Witnessed(start).OfPod(archive).AssertSequence(t, "archive sigterm", "archive exit")
	if archive.Gone() {
		t.Error("the pod's object was removed while its volume was mounted")
	}

	s.Host.PowerOn()
	if outcome := lastReport(t, s.Host).Outcome; outcome == "drained" || outcome == "" {
		t.Errorf("the outcome is %q", outcome)
	}
	if text := s.Host.Must("bowout", "report"); !lab.HasLine(text, "Volume", "data", archive.Name) {
		t.Errorf("the report does not name the claim and its pod:\n%s", text)
	}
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

func TestPoweroffCordonsAndDoesNotWaitForTheCordon(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	s.DeployAll(lab.Workload{Name: "web"}, endlessDaemon())
	var asked atomic.Bool
	allowed, allow := context.WithCancel(t.Context())
	defer allow()
	s.Admit(lab.Admission{
		Resource: "nodes", Operation: "UPDATE",
		Match: fmt.Sprintf("request.name == '%s' && has(object.spec.unschedulable) && object.spec.unschedulable", s.Node.Name),
		Review: func(context.Context, string) *metav1.Status {
			asked.Store(true)
			<-allowed.Done()
			return nil
		},
	})

	start := time.Now()
	s.Host.Start("bowout", "poweroff")
	lab.Wait(t, "the request for the cordon", asked.Load)
	s.WaitWitnessed(start, "web", record.Exit)
	s.WaitWitnessed(start, "endless", record.SIGTERM)
	if s.Node.Cordoned() {
		t.Fatal("the cordon got past the webhook, so this test shows nothing")
	}
	allow()
	lab.Wait(t, "the cordon", s.Node.Cordoned)
}
